// RUN: xtc-opt %s --xtc-build-training 2> %t | FileCheck %s --implicit-check-not='output @cost'
// RUN: FileCheck %s --check-prefix=LOG < %t

// LOG: remark: no loss was given: using the scalar output 'cost'
// LOG: remark: no optimizer was given: using SGD at a rate of 0.01
// LOG: remark: the loss 'cost' is a sum over the batch

// Only the loss reads the target. The output gets an axis for its samples.
// CHECK: graph.variable input @x
// CHECK: graph.variable label @target
// CHECK: graph.variable output @y : tensor<2x4x3xf32> {sample_axis = 1

// CHECK-LABEL: func.func @apply
// CHECK-NOT: graph.read @loss_count
// CHECK-LABEL: func.func @eval
// CHECK-LABEL: func.func @predict
// CHECK-NOT: @target

module attributes {graph.batch = 4} {
  graph.variable input @x : tensor<4x2x3xf32> {sample_axis = 0}
  graph.variable input @target : tensor<4x2x3xf32> {sample_axis = 0}
  graph.variable parameter @w : tensor<3x3xf32>
  graph.variable output @y : tensor<8x3xf32>
  graph.variable output @cost : tensor<f32>

  func.func @forward() {
    %x = graph.read @x : tensor<4x2x3xf32>
    %target = graph.read @target : tensor<4x2x3xf32>
    %w = graph.read @w : tensor<3x3xf32>
    %0 = graph.contract %x [0, 1, 2], %w [2, 3] -> [1, 0, 3] : (tensor<4x2x3xf32>, tensor<3x3xf32>) -> tensor<2x4x3xf32>
    %1 = graph.reshape %0 : (tensor<2x4x3xf32>) -> tensor<8x3xf32>
    graph.write @y, %1 : tensor<8x3xf32>
    %2 = graph.contract %0 [1, 0, 2], %target [0, 1, 2] -> [] : (tensor<2x4x3xf32>, tensor<4x2x3xf32>) -> tensor<f32>
    graph.write @cost, %2 : tensor<f32>
    return
  }
}
