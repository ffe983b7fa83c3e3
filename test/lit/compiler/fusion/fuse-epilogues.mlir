// RUN: xtc-opt %s --graph-to-kernel --fuse-epilogues | FileCheck %s

// CHECK-LABEL: func @chain(
// CHECK-NEXT: %0 = kernel.contract
// CHECK:      ^bb0(%[[SUM:.*]]: f32):
// CHECK-NEXT: %[[A:.*]] = kernel.load %arg0[d0, d1]
// CHECK-NEXT: %[[ADDED:.*]] = arith.addf %[[SUM]], %[[A]]
// CHECK-NEXT: %[[E:.*]] = math.exp %[[ADDED]]
// CHECK-NEXT: kernel.store %[[E]] to 0[d1, d0]
// CHECK-NEXT: } : tensor<8x8xf32>
// CHECK-NEXT: return %0
func.func @chain(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = graph.contract %a [0, 1], %a [1, 2] -> [0, 2] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = graph.add %0, %a : tensor<8x8xf32>
  %2 = graph.exp %1 : tensor<8x8xf32>
  %3 = graph.transpose %2 [1, 0] : (tensor<8x8xf32>) -> tensor<8x8xf32>
  return %3 : tensor<8x8xf32>
}

// CHECK-LABEL: func @still_stored(
// CHECK-NEXT: %0:2 = kernel.contract
// CHECK:      ^bb0(%[[SUM:.*]]: f32):
// CHECK-NEXT: kernel.store %[[SUM]] to 0
// CHECK-NEXT: %[[E:.*]] = math.exp %[[SUM]]
// CHECK-NEXT: kernel.store %[[E]] to 1
// CHECK:      return %0#0, %0#1
func.func @still_stored(%a: tensor<8x8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  %0 = graph.contract %a [0, 1], %a [1, 2] -> [0, 2] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = graph.exp %0 : tensor<8x8xf32>
  return %0, %1 : tensor<8x8xf32>, tensor<8x8xf32>
}

// CHECK-LABEL: func @unused(
// CHECK-NEXT: return
func.func @unused(%a: tensor<8x8xf32>) {
  %0 = graph.exp %a : tensor<8x8xf32>
  %1 = graph.reduce sum %0 [1] : (tensor<8x8xf32>) -> tensor<8xf32>
  return
}

// CHECK-LABEL: func @latest_producer(
// CHECK-NEXT: %0 = kernel.map [8] over
// CHECK:      %1 = kernel.map [8] over
// CHECK:      arith.maximumf
// CHECK:      kernel.load %0[d0]
// CHECK-NEXT: arith.addf
// CHECK-NOT:  kernel.map
func.func @latest_producer(%a: tensor<8x8xf32>) -> tensor<8xf32> {
  %0 = graph.reduce sum %a [1] : (tensor<8x8xf32>) -> tensor<8xf32>
  %1 = graph.reduce max %a [1] : (tensor<8x8xf32>) -> tensor<8xf32>
  %2 = graph.add %0, %1 : tensor<8xf32>
  return %2 : tensor<8xf32>
}

// The product moves past the sum that its new epilogue reads.
// CHECK-LABEL: func @producer_waits(
// CHECK-NEXT: %0 = kernel.map [8] over
// CHECK:      kernel.contract
// CHECK:      kernel.load %0[d0]
// CHECK-NEXT: arith.divf
// CHECK-NOT:  kernel.map
func.func @producer_waits(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = graph.contract %a [0, 1], %a [1, 2] -> [0, 2] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = graph.reduce sum %a [1] : (tensor<8x8xf32>) -> tensor<8xf32>
  %2 = kernel.map [8, 8] {
    %x = kernel.load %0[d0, d1] : tensor<8x8xf32>
    %y = kernel.load %1[d0] : tensor<8xf32>
    %z = arith.divf %x, %y : f32
    kernel.store %z to 0[d0, d1] : f32
  } : tensor<8x8xf32>
  return %2 : tensor<8x8xf32>
}

// Here the sum needs the product first.
// CHECK-LABEL: func @producer_cannot_wait(
// CHECK-NEXT: %0 = kernel.contract
// CHECK:      %1 = kernel.map [8] over
// CHECK:      kernel.map [8, 8] {
// CHECK:      arith.divf
func.func @producer_cannot_wait(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = graph.contract %a [0, 1], %a [1, 2] -> [0, 2] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = graph.reduce sum %0 [1] : (tensor<8x8xf32>) -> tensor<8xf32>
  %2 = kernel.map [8, 8] {
    %x = kernel.load %0[d0, d1] : tensor<8x8xf32>
    %y = kernel.load %1[d0] : tensor<8xf32>
    %z = arith.divf %x, %y : f32
    kernel.store %z to 0[d0, d1] : f32
  } : tensor<8x8xf32>
  return %2 : tensor<8x8xf32>
}

// A fold, a broadcast and a slice do not read element by element.
// CHECK-LABEL: func @not_elementwise(
// CHECK-NEXT: %0 = kernel.contract
// CHECK:      kernel.map [8] over [8]
// CHECK:      kernel.map [4, 8] {
// CHECK-NEXT: kernel.load %1[d1]
// CHECK:      kernel.map [2, 8] {
// CHECK-NEXT: kernel.load %2[d0, d1]
func.func @not_elementwise(%a: tensor<8x8xf32>) -> tensor<2x8xf32> {
  %0 = graph.contract %a [0, 1], %a [1, 2] -> [0, 2] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = graph.reduce sum %0 [1] : (tensor<8x8xf32>) -> tensor<8xf32>
  %2 = graph.broadcast %1 [1] : (tensor<8xf32>) -> tensor<4x8xf32>
  %3 = graph.slice %2 start [0, 0] step [1, 1] : (tensor<4x8xf32>) -> tensor<2x8xf32>
  return %3 : tensor<2x8xf32>
}

// CHECK-LABEL: func @two_indices(
// CHECK-NEXT: %0 = kernel.contract
// CHECK:      kernel.map [8, 8] {
func.func @two_indices(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = graph.contract %a [0, 1], %a [1, 2] -> [0, 2] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = kernel.map [8, 8] {
    %x = kernel.load %0[d0, d1] : tensor<8x8xf32>
    %y = kernel.load %0[d1, d0] : tensor<8x8xf32>
    %z = arith.addf %x, %y : f32
    kernel.store %z to 0[d0, d1] : f32
  } : tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}

// The consumer runs once for each store.
// CHECK-LABEL: func @two_stores(
// CHECK-NEXT: kernel.map [4] {
// CHECK:      math.exp
// CHECK-NEXT: to 0[d0 * 2]
// CHECK-NEXT: math.exp
// CHECK-NEXT: to 0[d0 * 2 + 1]
// CHECK-NOT:  kernel.map
func.func @two_stores(%a: tensor<4xf32>) -> tensor<8xf32> {
  %0 = kernel.map [4] {
    %x = kernel.load %a[d0] : tensor<4xf32>
    %y = arith.negf %x : f32
    kernel.store %x to 0[d0 * 2] : f32
    kernel.store %y to 0[d0 * 2 + 1] : f32
  } : tensor<8xf32>
  %1 = graph.exp %0 : tensor<8xf32>
  return %1 : tensor<8xf32>
}

// Column -1 is outside the matrix, but once flattened it would be the end of the row before.
// CHECK-LABEL: func @dropped_stores(
// CHECK-NEXT: kernel.map [2, 4, 2] {
// CHECK:      math.exp
// CHECK-NEXT: to 0[d0, d1 * 2 + d2 - 1]
// CHECK:      kernel.map [2, 7] {
// CHECK-NEXT: kernel.load %0[d0, d1]
func.func @dropped_stores(%a: tensor<2x3xf32>) -> tensor<14xf32> {
  %0 = graph.unslice %a start [0, 1] step [1, 2] : (tensor<2x3xf32>) -> tensor<2x7xf32>
  %1 = graph.exp %0 : tensor<2x7xf32>
  %2 = graph.reshape %1 : (tensor<2x7xf32>) -> tensor<14xf32>
  return %2 : tensor<14xf32>
}

// The consumer would store the dropped row too, over the only real one.
// CHECK-LABEL: func @dropped_along_unit_axis(
// CHECK:      to 0[d0, d1]
// CHECK:      kernel.load %0[0, d0]
// CHECK-NEXT: math.exp
func.func @dropped_along_unit_axis(%a: tensor<1x3xf32>) -> tensor<1x3xf32> {
  %0 = graph.unslice %a start [0, 0] step [2, 1] : (tensor<1x3xf32>) -> tensor<1x3xf32>
  %1 = graph.exp %0 : tensor<1x3xf32>
  return %1 : tensor<1x3xf32>
}

// Fusion stops at `maxFusedOps`.
// CHECK-LABEL: func @size_limit(
// CHECK-NEXT: kernel.map
// CHECK:      kernel.map
func.func @size_limit(%a: tensor<8xi32>) -> tensor<8xi32> {
  %0 = graph.philox %a, %a, %a : tensor<8xi32>
  %1 = graph.philox %a, %a, %0 : tensor<8xi32>
  %2 = graph.philox %a, %a, %1 : tensor<8xi32>
  %3 = graph.philox %a, %a, %2 : tensor<8xi32>
  %4 = graph.philox %a, %a, %3 : tensor<8xi32>
  %5 = graph.philox %a, %a, %4 : tensor<8xi32>
  %6 = graph.philox %a, %a, %5 : tensor<8xi32>
  %7 = graph.philox %a, %a, %6 : tensor<8xi32>
  %8 = graph.philox %a, %a, %7 : tensor<8xi32>
  %9 = graph.philox %a, %a, %8 : tensor<8xi32>
  %10 = graph.philox %a, %a, %9 : tensor<8xi32>
  %11 = graph.philox %a, %a, %10 : tensor<8xi32>
  return %11 : tensor<8xi32>
}
