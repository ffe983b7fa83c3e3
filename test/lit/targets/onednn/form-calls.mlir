// RUN: xtc-opt %s --onednn-form-calls --mlir-print-local-scope | FileCheck %s

// Leading axes merge into the rows, and a transposed factor keeps its layout.
// CHECK-LABEL: @linear
// CHECK:      kernel.contract [2, 3, 5] over [4]
// CHECK:      kernel.call = #kernel.call<library = "onednn", function = "matmul"
// CHECK-SAME:   lhs_shape = array<i64: 1, 6, 4>, lhs_strides = array<i64: 24, 4, 1>
// CHECK-SAME:   result_shape = array<i64: 1, 6, 5>, result_strides = array<i64: 30, 5, 1>
// CHECK-SAME:   rhs_shape = array<i64: 1, 4, 5>, rhs_strides = array<i64: 20, 1, 4>
// CHECK-SAME:   strides = [12, 4, 1]{{.*}}strides = [4, 1]{{.*}}strides = [15, 5, 1]
func.func @linear(%x: tensor<2x3x4xf32>, %w: tensor<5x4xf32>) -> tensor<2x3x5xf32> {
  %0 = graph.contract %x [0, 1, 3], %w [2, 3] -> [0, 1, 2] : (tensor<2x3x4xf32>, tensor<5x4xf32>) -> tensor<2x3x5xf32>
  return %0 : tensor<2x3x5xf32>
}

// A transposed result swaps the factors, and the batch goes outermost.
// CHECK-LABEL: @batched
// CHECK:      kernel.load %arg1
// CHECK-NEXT: kernel.load %arg0
// CHECK:      result_shape = array<i64: 2, 5, 3>, result_strides = array<i64: 15, 3, 1>
// CHECK-SAME:   strides = [20, 5, 1]{{.*}}strides = [4, 12, 1]{{.*}}strides = [15, 3, 1]
func.func @batched(%a: tensor<3x2x4xf32>, %b: tensor<2x4x5xf32>) -> tensor<2x5x3xf32> {
  %0 = graph.contract %a [1, 0, 3], %b [0, 3, 2] -> [0, 2, 1] : (tensor<3x2x4xf32>, tensor<2x4x5xf32>) -> tensor<2x5x3xf32>
  return %0 : tensor<2x5x3xf32>
}

// Activations are channels-last, and groups are an axis of the weights.
// CHECK-LABEL: @convolution
// CHECK:      function = "convolution_forward"
// CHECK-SAME:   dilation = array<i64: 1>, high = array<i64: 0>
// CHECK-SAME:   lhs_shape = array<i64: 2, 4, 8>, lhs_strides = array<i64: 32, 1, 4>, low = array<i64: 1>
// CHECK-SAME:   rhs_shape = array<i64: 2, 3, 2, 3>, rhs_strides = array<i64: 3, 1, 6, 12>, stride = array<i64: 2>
// CHECK:      function = "convolution_backward_data"
// CHECK:      function = "convolution_backward_weights"
// CHECK-SAME:   result_shape = array<i64: 2, 3, 2, 3>, result_strides = array<i64: 3, 1, 6, 12>
func.func @convolution(%x: tensor<2x4x8xf32>, %w: tensor<6x2x3xf32>) -> (tensor<2x4x8xf32>, tensor<6x2x3xf32>) {
  %y = graph.conv %x, %w <size[3] stride[2] dilation[1] low[1] high[0]> groups 2
      : (tensor<2x4x8xf32>, tensor<6x2x3xf32>) -> tensor<2x6x4xf32>
  %0 = graph.conv_input_grad %y, %w <size[3] stride[2] dilation[1] low[1] high[0]> groups 2
      : (tensor<2x6x4xf32>, tensor<6x2x3xf32>) -> tensor<2x4x8xf32>
  %1 = graph.conv_weight_grad %x, %y <size[3] stride[2] dilation[1] low[1] high[0]> groups 2
      : (tensor<2x4x8xf32>, tensor<2x6x4xf32>) -> tensor<6x2x3xf32>
  return %0, %1 : tensor<2x4x8xf32>, tensor<6x2x3xf32>
}

// Dot products, an outer product, float64 and four spatial axes.
// CHECK-LABEL: @generated
// CHECK-NOT: kernel.call
func.func @generated(%a: tensor<2x3xf32>, %v: tensor<3xf32>, %d: tensor<3x3xf64>, %x: tensor<2x2x2x2x2x2xf32>) {
  %0 = graph.contract %a [0, 1], %a [0, 1] -> [0] : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2xf32>
  %1 = graph.contract %v [0], %v [1] -> [0, 1] : (tensor<3xf32>, tensor<3xf32>) -> tensor<3x3xf32>
  %2 = graph.contract %d [0, 2], %d [2, 1] -> [0, 1] : (tensor<3x3xf64>, tensor<3x3xf64>) -> tensor<3x3xf64>
  %3 = graph.conv %x, %x <size[2, 2, 2, 2] stride[1, 1, 1, 1] dilation[1, 1, 1, 1] low[0, 0, 0, 0] high[0, 0, 0, 0]> groups 1
      : (tensor<2x2x2x2x2x2xf32>, tensor<2x2x2x2x2x2xf32>) -> tensor<2x2x1x1x1x1xf32>
  return
}
