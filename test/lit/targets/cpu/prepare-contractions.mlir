// RUN: xtc-opt %s --graph-to-kernel --cpu-prepare-contractions | FileCheck %s

// CHECK-LABEL: func @matrices(
// CHECK-NEXT: kernel.contract
// CHECK-NOT:  kernel.map
func.func @matrices(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = graph.contract %a [0, 1], %a [1, 2] -> [0, 2] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

// CHECK-LABEL: func @batch_supplies_rows(
// CHECK-NEXT: kernel.contract
// CHECK-NEXT: kernel.load %arg0[d0, s1, d1 + s0 - 1]
func.func @batch_supplies_rows(%x: tensor<48x64x4xf32>, %w: tensor<64x64x3xf32>) -> tensor<48x64x4xf32> {
  %0 = graph.conv %x, %w <size[3] stride[1] dilation[1] low[1] high[1]> groups 1
    : (tensor<48x64x4xf32>, tensor<64x64x3xf32>) -> tensor<48x64x4xf32>
  return %0 : tensor<48x64x4xf32>
}

// Only the positions can be rows, so a padded copy removes their bounds.
// CHECK-LABEL: func @one_sample(
// CHECK-NEXT: %0 = kernel.map [64, 98] {
// CHECK-NEXT: kernel.load %arg0[0, d0, d1 - 1]
// CHECK:      } : tensor<1x64x98xf32>
// CHECK-NEXT: kernel.contract
// CHECK-NEXT: kernel.load %0[0, s1, d0 + s0]
func.func @one_sample(%x: tensor<1x64x96xf32>, %w: tensor<16x64x3xf32>) -> tensor<1x16x96xf32> {
  %0 = graph.conv %x, %w <size[3] stride[1] dilation[1] low[1] high[1]> groups 1
    : (tensor<1x64x96xf32>, tensor<16x64x3xf32>) -> tensor<1x16x96xf32>
  return %0 : tensor<1x16x96xf32>
}

// CHECK-LABEL: func @no_reuse(
// CHECK-NEXT: kernel.map [8] over [8] from [0.000000e+00 : f32]
// CHECK-NEXT: ^bb0(%[[TOTAL:.*]]: f32):
// CHECK:      %[[TERM:.*]] = arith.mulf
// CHECK-NEXT: %[[NEXT:.*]] = arith.addf %[[TOTAL]], %[[TERM]]
// CHECK-NEXT: kernel.yield %[[NEXT]]
func.func @no_reuse(%a: tensor<8x8xf32>, %b: tensor<8x8xf32>) -> tensor<8xf32> {
  %0 = graph.contract %a [0, 1], %b [0, 1] -> [0] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
