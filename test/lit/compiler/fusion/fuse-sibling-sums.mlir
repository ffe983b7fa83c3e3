// RUN: xtc-opt %s --graph-to-kernel --inline-producers --fuse-sibling-sums | FileCheck %s

// CHECK-LABEL: func @siblings(
// CHECK-NEXT: %0:2 = kernel.map [8] over [32] from [0.0{{.*}}, 0.0
// CHECK-NOT:  kernel.map
// CHECK:      return %0#0, %0#1
func.func @siblings(%a: tensor<8x32xf32>, %b: tensor<8x32xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %0 = graph.reduce sum %a [1] : (tensor<8x32xf32>) -> tensor<8xf32>
  %1 = graph.mul %a, %b : tensor<8x32xf32>
  %2 = graph.reduce sum %1 [1] : (tensor<8x32xf32>) -> tensor<8xf32>
  return %0, %2 : tensor<8xf32>, tensor<8xf32>
}

// CHECK-LABEL: func @second_needs_first(
// CHECK-COUNT-2: kernel.map [8] over [32]
func.func @second_needs_first(%a: tensor<8x32xf32>) -> tensor<8xf32> {
  %0 = graph.reduce sum %a [1] : (tensor<8x32xf32>) -> tensor<8xf32>
  %1 = graph.broadcast %0 [0] : (tensor<8xf32>) -> tensor<8x32xf32>
  %2 = graph.mul %a, %1 : tensor<8x32xf32>
  %3 = graph.reduce sum %2 [1] : (tensor<8x32xf32>) -> tensor<8xf32>
  return %3 : tensor<8xf32>
}

// CHECK-LABEL: func @other_axis(
// CHECK-COUNT-2: kernel.map [8] over [8]
func.func @other_axis(%a: tensor<8x8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %0 = graph.reduce sum %a [0] : (tensor<8x8xf32>) -> tensor<8xf32>
  %1 = graph.reduce sum %a [1] : (tensor<8x8xf32>) -> tensor<8xf32>
  return %0, %1 : tensor<8xf32>, tensor<8xf32>
}
