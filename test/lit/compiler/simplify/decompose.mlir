// RUN: xtc-opt %s --xtc-decompose | FileCheck %s --implicit-check-not=softmax --implicit-check-not=stop_gradient

// CHECK-LABEL: @probabilities
// CHECK: graph.reduce max %arg0 [1]
// CHECK: %[[E:.*]] = graph.exp
// CHECK: graph.reduce sum %[[E]] [1]
// CHECK: graph.div %[[E]]
func.func @probabilities(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = graph.softmax %x axis 1 : tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// CHECK-LABEL: @logarithms
// CHECK: %[[S:.*]] = graph.sub %arg0
// CHECK: graph.log {{.*}} : tensor<3xf32>
// CHECK: graph.sub %[[S]]
func.func @logarithms(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = graph.log_softmax %x axis 0 : tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// CHECK-LABEL: @others
// CHECK: %[[N:.*]] = graph.constant dense<6.0
// CHECK: graph.log1p
// CHECK: graph.relu %arg0
// CHECK: %[[SUM:.*]] = graph.reduce sum
// CHECK: graph.div %[[SUM]], %[[N]]
func.func @others(%x: tensor<2x3xf32>) -> tensor<f32> {
  %0 = graph.stop_gradient %x : tensor<2x3xf32>
  %1 = graph.softplus %0 : tensor<2x3xf32>
  %2 = graph.reduce mean %1 [0, 1] : (tensor<2x3xf32>) -> tensor<f32>
  return %2 : tensor<f32>
}

// CHECK-LABEL: @norm
// CHECK: graph.moments %arg0 [0, 2]
// CHECK: %[[ROOT:.*]] = graph.sqrt {{.*}} : tensor<3xf32>
// CHECK: %[[INVERSE:.*]] = graph.div %{{.*}}, %[[ROOT]] : tensor<3xf32>
// CHECK: %[[CENTRED:.*]] = graph.sub %arg0
// CHECK: %[[FACTOR:.*]] = graph.broadcast %[[INVERSE]] [1]
// CHECK: graph.mul %[[CENTRED]], %[[FACTOR]]
func.func @norm(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %0 = graph.normalize %x [0, 2] epsilon 1.0e-5 : tensor<2x3x4xf32>
  return %0 : tensor<2x3x4xf32>
}
