// RUN: xtc-opt %s --split-input-file --xtc-build-training 2>&1 > /dev/null | FileCheck %s --implicit-check-not='batch by batch'

// CHECK: the loss 'rootOfMean' is not a plain sum or mean {{.*}} batch by batch
module attributes {graph.batch = 4} {
  graph.variable input @x : tensor<4xf32> {sample_axis = 0}
  graph.variable parameter @w : tensor<f32>
  graph.variable output @rootOfMean : tensor<f32>
  func.func @forward() {
    %x = graph.read @x : tensor<4xf32>
    %w = graph.read @w : tensor<f32>
    %0 = graph.reduce mean %x [0] : (tensor<4xf32>) -> tensor<f32>
    %1 = graph.mul %0, %w : tensor<f32>
    %2 = graph.sqrt %1 : tensor<f32>
    graph.write @rootOfMean, %2 : tensor<f32>
    return
  }
}

// -----

// CHECK: the loss 'sumAndPenalty' is not a plain sum or mean {{.*}} batch by batch
module attributes {graph.batch = 4} {
  graph.variable input @x : tensor<4xf32> {sample_axis = 0}
  graph.variable parameter @w : tensor<f32>
  graph.variable output @sumAndPenalty : tensor<f32>
  func.func @forward() {
    %x = graph.read @x : tensor<4xf32>
    %w = graph.read @w : tensor<f32>
    %0 = graph.reduce sum %x [0] : (tensor<4xf32>) -> tensor<f32>
    %1 = graph.add %0, %w : tensor<f32>
    graph.write @sumAndPenalty, %1 : tensor<f32>
    return
  }
}

// -----

// A penalty on a mean is averaged with it.
// CHECK: using the scalar output 'meanAndPenalty'
module attributes {graph.batch = 4} {
  graph.variable input @x : tensor<4xf32> {sample_axis = 0}
  graph.variable parameter @w : tensor<f32>
  graph.variable output @meanAndPenalty : tensor<f32>
  func.func @forward() {
    %x = graph.read @x : tensor<4xf32>
    %w = graph.read @w : tensor<f32>
    %0 = graph.reduce mean %x [0] : (tensor<4xf32>) -> tensor<f32>
    %1 = graph.add %0, %w : tensor<f32>
    graph.write @meanAndPenalty, %1 : tensor<f32>
    return
  }
}
