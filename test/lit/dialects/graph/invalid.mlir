// RUN: xtc-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{has an initial value of another shape}}
graph.variable parameter @w : tensor<2xf32> {initial = dense<1.0> : tensor<3xf32>}

// -----

func.func @f() {
  // expected-error @below {{names no variable}}
  %0 = graph.read @w : tensor<2xf32>
  return
}

// -----

graph.variable output @y : tensor<2xf32>
func.func @f(%a: tensor<3xf32>) {
  // expected-error @below {{needs the variable's type}}
  graph.write @y, %a : tensor<3xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{has no axis 1}}
  %0 = graph.iota 1 : tensor<2xi32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{has no axis 1}}
  %0 = graph.softmax %a axis 1 : tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{has no axis -1}}
  %0 = graph.log_softmax %a axis -1 : tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{must have its operand's shape}}
  %0 = graph.random %a stream 0 : tensor<2xf32> -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xi32>) {
  // expected-error @below {{must be statically shaped tensor of floating-point}}
  %0 = graph.exp %a : tensor<2xi32>
  return
}

// -----

func.func @f(%a: tensor<2xi32>) {
  // expected-error @below {{same shape}}
  %0 = graph.cast %a : tensor<2xi32> -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @below {{needs one ascending result axis per input axis}}
  %0 = graph.broadcast %a [1, 0] : (tensor<2x2xf32>) -> tensor<2x2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1xf32>) {
  // expected-error @below {{changes the extent of axis 0}}
  %0 = graph.broadcast %a [0] : (tensor<1xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @below {{same element count}}
  %0 = graph.reshape %a : (tensor<4xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @below {{transpose needs a permutation of the axes}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.transpose %a [0, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @below {{needs one start and one step per axis}}
  %0 = graph.slice %a start [0] step [1] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{has a step of 0}}
  %0 = graph.unslice %a start [0] step [0] : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{concat needs inputs with axis 1}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.concat %a, %b axis 1 : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @below {{concat inputs differ off their axis}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.concat %a, %b axis 0 : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @below {{reduce needs ascending axes of its input}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.reduce sum %a [1, 0] : (tensor<2x2xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{one element type, and one label per axis}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.contract %a [0, 1], %b [0] -> [] : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{label 0 repeats in a list}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.contract %a [0, 0], %b [0] -> [] : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{label 1 is in only one list}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.contract %a [0, 1], %b [0] -> [] : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{label 0 has two extents}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.contract %a [0], %b [0] -> [] : (tensor<2xf32>, tensor<3xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<1x1x4xf32>) {
  // expected-error @below {{one of each value per spatial axis}}
  %0 = graph.window_sum %a <size [2, 2] stride [1] dilation [1] low [0] high [0]> : (tensor<1x1x4xf32>) -> tensor<1x1x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x4xf32>) {
  // expected-error @below {{size, stride and dilation must be positive}}
  %0 = graph.window_sum %a <size [2] stride [0] dilation [1] low [0] high [0]> : (tensor<1x1x4xf32>) -> tensor<1x1x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x4xf32>) {
  // expected-error @below {{padding must not be negative}}
  %0 = graph.window_sum %a <size [2] stride [1] dilation [1] low [-1] high [0]> : (tensor<1x1x4xf32>) -> tensor<1x1x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4xf32>) {
  // expected-error @below {{window needs an input of rank 3}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.window_sum %a <size [2] stride [1] dilation [1] low [0] high [0]> : (tensor<1x4xf32>) -> tensor<1x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x4xf32>) {
  // expected-error @below {{window is larger than the padded input}}
  // expected-error @below {{failed to infer returned types}}
  %0:2 = graph.window_max %a <size [5] stride [1] dilation [1] low [0] high [0]> : (tensor<1x1x4xf32>) -> (tensor<1x1x1xf32>, tensor<1x1x1xi32>)
  return
}

// -----

func.func @f(%a: tensor<1x1x4xf32>, %b: tensor<1x1x3xf32>) {
  // expected-error @below {{weight does not fit the window and input}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.conv %a, %b <size [2] stride [1] dilation [1] low [0] high [0]> groups 1 : (tensor<1x1x4xf32>, tensor<1x1x3xf32>) -> tensor<1x1x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x2x4xf32>, %b: tensor<3x1x2xf32>) {
  // expected-error @below {{channels do not fit the weight and groups}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.conv %a, %b <size [2] stride [1] dilation [1] low [0] high [0]> groups 2 : (tensor<1x2x4xf32>, tensor<3x1x2xf32>) -> tensor<1x3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x2xf32>, %b: tensor<1x1x2xf32>) {
  // expected-error @below {{needs an operand of type 'tensor<1x1x3xf32>'}}
  %0 = graph.conv_input_grad %a, %b <size [2] stride [1] dilation [1] low [0] high [0]> groups 1 : (tensor<1x1x2xf32>, tensor<1x1x2xf32>) -> tensor<1x1x4xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x4xf32>, %b: tensor<1x1x2xf32>) {
  // expected-error @below {{needs an operand of type 'tensor<1x1x3xf32>'}}
  %0 = graph.conv_weight_grad %a, %b <size [2] stride [1] dilation [1] low [0] high [0]> groups 1 : (tensor<1x1x4xf32>, tensor<1x1x2xf32>) -> tensor<1x1x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x2xf32>) {
  // expected-error @below {{needs an operand of type 'tensor<1x1x3xf32>'}}
  %0 = graph.window_spread %a <size [2] stride [1] dilation [1] low [0] high [0]> : (tensor<1x1x2xf32>) -> tensor<1x1x4xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x2xf32>, %b: tensor<1x1x2xi32>) {
  // expected-error @below {{needs an operand of type 'tensor<1x1x3xf32>'}}
  %0 = graph.window_place %a, %b <size [2] stride [1] dilation [1] low [0] high [0]> : (tensor<1x1x2xf32>, tensor<1x1x2xi32>) -> tensor<1x1x4xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x4xf32>, %b: tensor<1x1x2xi32>) {
  // expected-error @below {{window_pick needs one tap per window}}
  // expected-error @below {{failed to infer returned types}}
  %0 = graph.window_pick %a, %b <size [2] stride [1] dilation [1] low [0] high [0]> : (tensor<1x1x4xf32>, tensor<1x1x2xi32>) -> tensor<1x1x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @below {{reduce needs ascending axes of its input}}
  %0 = graph.normalize %a [2] epsilon 1.0e-5 : tensor<2x2xf32>
  return
}
