// RUN: xtc-opt %s --graph-to-kernel --recompute=cache-bytes=1024 | FileCheck %s
// RUN: xtc-opt %s --graph-to-kernel --recompute | FileCheck %s --check-prefix=CACHED
// CACHED-NOT: kernel.recomputed

// The broadcast stands for the layers that run in between.
// CHECK-LABEL: func @cheap(
// CHECK:      arith.negf
// CHECK:      } : tensor<64x64xf32>
// CHECK:      %[[AGAIN:[0-9]+]] = kernel.map [64] {
// CHECK-NEXT: kernel.load %arg0
// CHECK-NEXT: arith.negf
// CHECK-NEXT: kernel.store
// CHECK-NEXT: kernel.recomputed
// CHECK:      kernel.load %[[AGAIN]][d0]
func.func @cheap(%a: tensor<64xf32>) -> tensor<64xf32> {
  %0 = graph.neg %a : tensor<64xf32>
  %1 = graph.broadcast %0 [1] : (tensor<64xf32>) -> tensor<64x64xf32>
  %2 = graph.reduce sum %1 [1] : (tensor<64x64xf32>) -> tensor<64xf32>
  %3 = graph.mul %0, %2 : tensor<64xf32>
  return %3 : tensor<64xf32>
}

// Making it again would only keep the sum in its place.
// CHECK-LABEL: func @source_is_gone(
// CHECK-NOT:  kernel.recomputed
func.func @source_is_gone(%a: tensor<64x8xf32>) -> tensor<64xf32> {
  %sum = graph.reduce sum %a [1] : (tensor<64x8xf32>) -> tensor<64xf32>
  %0 = graph.neg %sum : tensor<64xf32>
  %1 = graph.broadcast %0 [1] : (tensor<64xf32>) -> tensor<64x64xf32>
  %2 = graph.reduce sum %1 [1] : (tensor<64x64xf32>) -> tensor<64xf32>
  %3 = graph.mul %0, %2 : tensor<64xf32>
  return %3 : tensor<64xf32>
}
