// RUN: xtc-opt %s --graph-to-kernel --cpu-assign-layouts --cpu-form-slices=threads=2 | FileCheck %s

graph.variable output @large : tensor<65536x64xf32>
graph.variable output @sums : tensor<16xf32>

// The exponentials last for one slice, and the product fetches the next slice's input.
// CHECK-LABEL: func @chain(
// CHECK:      math.exp
// CHECK:      kernel.slices = #kernel.slices<group = 0, counts = {{\[}}[[#SLICES:]]], parts = 4>
// CHECK-SAME: : tensor<[[#div(65536, SLICES)]]x64xf32
// CHECK:      kernel.contract
// CHECK:      kernel.fetch {{.*}} from %arg0
// CHECK:      group = 0
// CHECK-SAME: : tensor<65536x64xf32
func.func @chain(%a: tensor<65536x64xf32>, %w: tensor<64x64xf32>) {
  %0 = graph.exp %a : tensor<65536x64xf32>
  %1 = graph.contract %0 [0, 1], %w [1, 2] -> [0, 2] : (tensor<65536x64xf32>, tensor<64x64xf32>) -> tensor<65536x64xf32>
  graph.write @large, %1 : tensor<65536x64xf32>
  return
}

// Each part keeps a sum of its own, and what needs the total waits for it.
// CHECK-LABEL: func @sum_over_slices(
// CHECK:      math.exp
// CHECK:      group = 0
// CHECK:      kernel.store adds
// CHECK-NEXT: group = 0{{.*}} : tensor<4x64xf32
// CHECK-NEXT: kernel.map [64] over [4]
// CHECK-NOT:  group = 0
// CHECK:      arith.divf
func.func @sum_over_slices(%a: tensor<65536x64xf32>) {
  %0 = graph.exp %a : tensor<65536x64xf32>
  %1 = graph.reduce sum %0 [0] : (tensor<65536x64xf32>) -> tensor<64xf32>
  %2 = graph.broadcast %1 [1] : (tensor<64xf32>) -> tensor<65536x64xf32>
  %3 = graph.div %0, %2 : tensor<65536x64xf32>
  graph.write @large, %3 : tensor<65536x64xf32>
  return
}

// CHECK-LABEL: func @small(
// CHECK-NOT:  kernel.slices
func.func @small(%a: tensor<16x64xf32>) {
  %0 = graph.exp %a : tensor<16x64xf32>
  %1 = graph.reduce sum %0 [1] : (tensor<16x64xf32>) -> tensor<16xf32>
  graph.write @sums, %1 : tensor<16xf32>
  return
}
