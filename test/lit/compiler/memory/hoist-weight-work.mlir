// RUN: xtc-opt %s --graph-to-kernel --hoist-weight-work | FileCheck %s

graph.variable parameter @w : tensor<8x8xf32>
graph.variable frozen @f : tensor<8x8xf32>
graph.variable buffer @b : tensor<8x8xf32>
graph.variable input @x : tensor<8x8xf32>

// A chain moves whole, and only its end is kept.
// CHECK-LABEL: func @prepare(
// CHECK-NEXT: %[[W:.*]] = graph.read @w
// CHECK-NEXT: graph.read @f
// CHECK-NEXT: %[[EXP:.*]] = kernel.map
// CHECK-NEXT: kernel.load %[[W]]
// CHECK-NEXT: math.exp
// CHECK:      %[[SUM:.*]] = kernel.map
// CHECK-NEXT: kernel.load %[[EXP]]
// CHECK:      arith.addf
// CHECK-NOT:  kernel.map
// CHECK:      graph.write @derived.0, %[[SUM]]
// CHECK-NEXT: return
func.func @prepare() {
  return
}

// What stays: work on data or on a buffer, a written result, and one that dwarfs its input.
// CHECK-LABEL: func @grad(
// CHECK-NEXT: %[[SUM:.*]] = graph.read @derived.0
// CHECK-NOT:  math.exp
// CHECK:      kernel.load %[[SUM]]
// CHECK:      arith.mulf
// CHECK:      math.tanh
// CHECK:      math.erf
// CHECK:      kernel.map [64, 8, 8]
// CHECK:      graph.write @b
func.func @grad() -> tensor<64x8x8xf32> {
  %w = graph.read @w : tensor<8x8xf32>
  %f = graph.read @f : tensor<8x8xf32>
  %b = graph.read @b : tensor<8x8xf32>
  %x = graph.read @x : tensor<8x8xf32>
  %0 = graph.exp %w : tensor<8x8xf32>
  %1 = graph.add %0, %f : tensor<8x8xf32>
  %2 = graph.mul %1, %x : tensor<8x8xf32>
  %3 = graph.tanh %b : tensor<8x8xf32>
  %4 = graph.erf %w : tensor<8x8xf32>
  graph.write @b, %4 : tensor<8x8xf32>
  %5 = graph.broadcast %w [1, 2] : (tensor<8x8xf32>) -> tensor<64x8x8xf32>
  return %5 : tensor<64x8x8xf32>
}

// Evaluation reuses the sum, but adds nothing to `prepare`.
// CHECK-LABEL: func @eval(
// CHECK-NEXT: %[[SUM:.*]] = graph.read @derived.0
// CHECK-NOT:  math.exp
// CHECK:      kernel.load %[[SUM]]
// CHECK-NEXT: math.sqrt
func.func @eval() -> tensor<8x8xf32> {
  %w = graph.read @w : tensor<8x8xf32>
  %f = graph.read @f : tensor<8x8xf32>
  %0 = graph.exp %w : tensor<8x8xf32>
  %1 = graph.add %0, %f : tensor<8x8xf32>
  %2 = graph.sqrt %1 : tensor<8x8xf32>
  return %2 : tensor<8x8xf32>
}

// CHECK:     graph.variable derived @derived.0 : tensor<8x8xf32>
// CHECK-NOT: graph.variable
