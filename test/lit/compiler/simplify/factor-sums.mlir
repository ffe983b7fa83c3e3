// RUN: xtc-opt %s --xtc-factor-sums | FileCheck %s

// CHECK-LABEL: @common
// CHECK: %[[TERMS:.*]] = graph.mul %arg0, %arg1
// CHECK: %[[SUM:.*]] = graph.reduce sum %[[TERMS]] [0]
// CHECK: %[[FACTOR:.*]] = graph.broadcast %arg2 [1] : {{.*}} -> tensor<3x4xf32>
// CHECK: %[[SCALED:.*]] = graph.mul %[[SUM]], %[[FACTOR]]
// CHECK: graph.neg %[[SCALED]]
func.func @common(%x: tensor<2x3x4xf32>, %y: tensor<2x3x4xf32>, %c: tensor<4xf32>) -> tensor<3x4xf32> {
  %0 = graph.broadcast %c [2] : (tensor<4xf32>) -> tensor<2x3x4xf32>
  %1 = graph.mul %0, %x : tensor<2x3x4xf32>
  %2 = graph.neg %1 : tensor<2x3x4xf32>
  %3 = graph.mul %2, %y : tensor<2x3x4xf32>
  %4 = graph.reduce sum %3 [0] : (tensor<2x3x4xf32>) -> tensor<3x4xf32>
  return %4 : tensor<3x4xf32>
}

// A factor that varies along a summed axis stays, and so does any in a maximum.
// CHECK-LABEL: @varying
// CHECK: %[[TERMS:.*]] = graph.mul %arg0
// CHECK: graph.reduce sum %[[TERMS]] [1]
// CHECK: graph.reduce max %[[TERMS]] [0]
func.func @varying(%x: tensor<2x3xf32>, %c: tensor<3xf32>) -> (tensor<2xf32>, tensor<3xf32>) {
  %0 = graph.broadcast %c [1] : (tensor<3xf32>) -> tensor<2x3xf32>
  %1 = graph.mul %x, %0 : tensor<2x3xf32>
  %2 = graph.reduce sum %1 [1] : (tensor<2x3xf32>) -> tensor<2xf32>
  %3 = graph.reduce max %1 [0] : (tensor<2x3xf32>) -> tensor<3xf32>
  return %2, %3 : tensor<2xf32>, tensor<3xf32>
}
