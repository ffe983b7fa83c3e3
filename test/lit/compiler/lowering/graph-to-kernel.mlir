// RUN: xtc-opt %s --graph-to-kernel --split-input-file --verify-diagnostics | FileCheck %s

graph.variable buffer @v : tensor<2xf32>

// Reads and tables go first, writes last, and a splat becomes a kernel.
// CHECK-LABEL: func @order(
// CHECK-NEXT: graph.constant dense<[1
// CHECK-NEXT: graph.read @v
// CHECK-NEXT: kernel.map [2]
// CHECK-NEXT: arith.constant 3.0
// CHECK:      arith.mulf
// CHECK:      arith.subf
// CHECK:      graph.write @v
// CHECK-NEXT: return
func.func @order() -> tensor<2xf32> {
  %0 = graph.constant dense<3.0> : tensor<2xf32>
  %1 = graph.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %2 = graph.read @v : tensor<2xf32>
  %3 = graph.mul %0, %2 : tensor<2xf32>
  graph.write @v, %3 : tensor<2xf32>
  %4 = graph.sub %1, %2 : tensor<2xf32>
  return %4 : tensor<2xf32>
}

// CHECK-LABEL: func @unit_axes(
// CHECK-NEXT: kernel.map [4] {
// CHECK-NEXT: kernel.load %arg0[0, d0, 0]
// CHECK-NEXT: math.exp
func.func @unit_axes(%a: tensor<1x4x1xf32>) -> tensor<1x4x1xf32> {
  %0 = graph.exp %a : tensor<1x4x1xf32>
  return %0 : tensor<1x4x1xf32>
}

// NaN passes through.
// CHECK-LABEL: func @relu(
// CHECK:      arith.cmpf ogt, %[[ZERO:.*]], %[[X:.*]] :
// CHECK-NEXT: arith.select %{{.*}}, %[[ZERO]], %[[X]]
func.func @relu(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.relu %a : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// 0 and -1 never reach the instruction.
// CHECK-LABEL: func @integer_division(
// CHECK:      %[[DIVISOR:.*]] = arith.select
// CHECK-NEXT: arith.divsi %{{.*}}, %[[DIVISOR]]
func.func @integer_division(%a: tensor<4xi32>) -> tensor<4xi32> {
  %0 = graph.div %a, %a : tensor<4xi32>
  return %0 : tensor<4xi32>
}

// CHECK-LABEL: func @booleans(
// CHECK:      arith.cmpf une
// CHECK:      arith.uitofp
func.func @booleans(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.cast %a : tensor<4xf32> -> tensor<4xi1>
  %1 = graph.cast %0 : tensor<4xi1> -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// CHECK-LABEL: func @iota(
// CHECK:      kernel.index {{ *}}[d1]
func.func @iota() -> tensor<2x3xi32> {
  %0 = graph.iota 1 : tensor<2x3xi32>
  return %0 : tensor<2x3xi32>
}

// CHECK-LABEL: func @movement(
// CHECK:      kernel.map [2, 3, 4] {
// CHECK-NEXT: kernel.load %arg0[d1]
// CHECK:      kernel.map [3, 4, 2] {
// CHECK-NEXT: kernel.load %0[d2, d0, d1]
// CHECK:      kernel.map [2, 4] {
// CHECK-NEXT: kernel.load %1[d0 * 2, -d1 + 3, 1]
func.func @movement(%a: tensor<3xf32>) -> tensor<2x4x1xf32> {
  %0 = graph.broadcast %a [1] : (tensor<3xf32>) -> tensor<2x3x4xf32>
  %1 = graph.transpose %0 [1, 2, 0] : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %2 = graph.slice %1 start [0, 3, 1] step [2, -1, 1] : (tensor<3x4x2xf32>) -> tensor<2x4x1xf32>
  return %2 : tensor<2x4x1xf32>
}

// A gap reads past the input.
// CHECK-LABEL: func @unslice(
// CHECK-NEXT: kernel.map [4, 2] {
// CHECK-NEXT: kernel.load %arg0[d0 + d1 * 5 - 1]
// CHECK-NEXT: to 0[d0 * 2 + d1 - 1]
func.func @unslice(%a: tensor<3xf32>) -> tensor<7xf32> {
  %0 = graph.unslice %a start [1] step [2] : (tensor<3xf32>) -> tensor<7xf32>
  return %0 : tensor<7xf32>
}

// CHECK-LABEL: func @concat(
// CHECK-NEXT: kernel.map [5] {
// CHECK-NEXT: %[[A:.*]] = kernel.load %arg0[d0] {fill = -0.0
// CHECK-NEXT: %[[B:.*]] = kernel.load %arg1[d0 - 2] {fill = -0.0
// CHECK-NEXT: arith.addf %[[A]], %[[B]]
func.func @concat(%a: tensor<2xf32>, %b: tensor<3xf32>) -> tensor<5xf32> {
  %0 = graph.concat %a, %b axis 0 : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

// CHECK-LABEL: func @linear_reshape(
// CHECK-NEXT: kernel.map [2, 3, 4] {
// CHECK-NEXT: kernel.load %arg0[d0 * 3 + d1, d2]
// CHECK-NEXT: to 0[d0, d1 * 4 + d2]
func.func @linear_reshape(%a: tensor<6x4xf32>) -> tensor<2x12xf32> {
  %0 = graph.reshape %a : (tensor<6x4xf32>) -> tensor<2x12xf32>
  return %0 : tensor<2x12xf32>
}

// CHECK-LABEL: func @reshape_through_rank_1(
// CHECK:      to 0[d0 * 3 + d1]
// CHECK-NEXT: tensor<6xf32>
// CHECK-NEXT: kernel.map [3, 2] {
// CHECK-NEXT: kernel.load %0[d0 * 2 + d1]
func.func @reshape_through_rank_1(%a: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %0 = graph.reshape %a : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

// CHECK-LABEL: func @reductions(
// CHECK:      kernel.map [3] over [2, 4] from [0xFF800000 : f32]
// CHECK:      kernel.load %arg0[s0, d0, s1]
// CHECK-NEXT: arith.maximumf
// CHECK:      kernel.map [] over [3] from [2147483647 : i32]
// CHECK:      arith.minsi
func.func @reductions(%a: tensor<2x3x4xf32>) -> tensor<i32> {
  %0 = graph.reduce max %a [0, 2] : (tensor<2x3x4xf32>) -> tensor<3xf32>
  %1 = graph.cast %0 : tensor<3xf32> -> tensor<3xi32>
  %2 = graph.reduce min %1 [0] : (tensor<3xi32>) -> tensor<i32>
  return %2 : tensor<i32>
}

// CHECK-LABEL: func @product(
// CHECK-NEXT: kernel.contract [2, 4] over [3] {
// CHECK-NEXT: kernel.load %arg0[d0, s0]
// CHECK-NEXT: kernel.load %arg1[d1, s0]
func.func @product(%a: tensor<2x3xf32>, %b: tensor<4x3xf32>) -> tensor<2x4xf32> {
  %0 = graph.contract %a [0, 2], %b [1, 2] -> [0, 1] : (tensor<2x3xf32>, tensor<4x3xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// CHECK-LABEL: func @outer_product(
// CHECK-NEXT: kernel.map [2, 4] {
// CHECK:      arith.mulf
func.func @outer_product(%a: tensor<2x1xf32>, %b: tensor<4x1xf32>) -> tensor<2x4xf32> {
  %0 = graph.contract %a [0, 2], %b [1, 2] -> [0, 1] : (tensor<2x1xf32>, tensor<4x1xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// Channels are the last loop.
// CHECK-LABEL: func @grouped_conv(
// CHECK-NEXT: kernel.contract [2, 4, 2, 5] over [3, 3] {
// CHECK-NEXT: kernel.load %arg0[d0, d2 * 3 + s1, d1 * 2 + s0 - 1]
// CHECK-NEXT: kernel.load %arg1[d2 * 5 + d3, s1, s0]
// CHECK:      to 0[d0, d2 * 5 + d3, d1]
func.func @grouped_conv(%x: tensor<2x6x8xf32>, %w: tensor<10x3x3xf32>) -> tensor<2x10x4xf32> {
  %0 = graph.conv %x, %w <size[3] stride[2] dilation[1] low[1] high[1]> groups 2
    : (tensor<2x6x8xf32>, tensor<10x3x3xf32>) -> tensor<2x10x4xf32>
  return %0 : tensor<2x10x4xf32>
}

// Each phase of the stride sums only the taps that reach it.
// CHECK-LABEL: func @input_grad(
// CHECK-NEXT: kernel.contract [2, 5, 2, 6] over [2, 10] {
// CHECK-NEXT: kernel.load %arg0[d0, s1, d1 - s0]
// CHECK-NEXT: kernel.load %arg1[s1, d3, d2 + s0 * 2]
// CHECK:      to 0[d0, d3, d1 * 2 + d2 - 1]
func.func @input_grad(%y: tensor<2x10x4xf32>, %w: tensor<10x6x3xf32>) -> tensor<2x6x8xf32> {
  %0 = graph.conv_input_grad %y, %w <size[3] stride[2] dilation[1] low[1] high[1]> groups 1
    : (tensor<2x10x4xf32>, tensor<10x6x3xf32>) -> tensor<2x6x8xf32>
  return %0 : tensor<2x6x8xf32>
}

// CHECK-LABEL: func @weight_grad(
// CHECK-NEXT: kernel.contract [3, 6, 10] over [2, 4] {
// CHECK-NEXT: kernel.load %arg0[s0, d1, d0 + s1 * 2 - 1]
// CHECK-NEXT: kernel.load %arg1[s0, d2, s1]
// CHECK:      to 0[d2, d1, d0]
func.func @weight_grad(%x: tensor<2x6x8xf32>, %y: tensor<2x10x4xf32>) -> tensor<10x6x3xf32> {
  %0 = graph.conv_weight_grad %x, %y <size[3] stride[2] dilation[1] low[1] high[1]> groups 1
    : (tensor<2x6x8xf32>, tensor<2x10x4xf32>) -> tensor<10x6x3xf32>
  return %0 : tensor<10x6x3xf32>
}

// Padding never wins, and NaN always does.
// CHECK-LABEL: func @max_pool(
// CHECK-NEXT: kernel.map [2, 4, 6] over [3] from [0xFF800000 : f32, 0 : i32]
// CHECK:      kernel.load %arg0[d0, d2, d1 * 2 + s0 - 1] {fill = 0xFF800000 : f32}
// CHECK-NEXT: arith.cmpf ogt
// CHECK-NEXT: arith.cmpf uno
// CHECK:      kernel.map [2, 4, 6] over [3]
// CHECK:      kernel.load %0#1[d0, d2, d1]
// CHECK-NEXT: kernel.index {{ *}}[s0]
// CHECK-NEXT: arith.cmpi eq
// CHECK:      kernel.map [2, 5, 2, 6] over [2]
// CHECK:      kernel.load %0#1[d0, d3, d1 - s0]
// CHECK-NEXT: kernel.index {{ *}}[d2 + s0 * 2]
// CHECK-NEXT: arith.cmpi eq
func.func @max_pool(%x: tensor<2x6x8xf32>) -> tensor<2x6x8xf32> {
  %0:2 = graph.window_max %x <size[3] stride[2] dilation[1] low[1] high[1]>
    : (tensor<2x6x8xf32>) -> (tensor<2x6x4xf32>, tensor<2x6x4xi32>)
  %1 = graph.window_pick %x, %0#1 <size[3] stride[2] dilation[1] low[1] high[1]>
    : (tensor<2x6x8xf32>, tensor<2x6x4xi32>) -> tensor<2x6x4xf32>
  %2 = graph.window_place %1, %0#1 <size[3] stride[2] dilation[1] low[1] high[1]>
    : (tensor<2x6x4xf32>, tensor<2x6x4xi32>) -> tensor<2x6x8xf32>
  return %2 : tensor<2x6x8xf32>
}

// The transpose leaves out the fourth tap, which the window lacks.
// CHECK-LABEL: func @sum_pool(
// CHECK:      kernel.load %arg0[d0, d2, d1 * 2 + s0 - 1] :
// CHECK:      kernel.load %0[d0, d3, d1 - s0]
// CHECK-NEXT: kernel.index {{ *}}[d2 + s0 * 2]
// CHECK-NEXT: arith.constant 3
// CHECK-NEXT: arith.cmpi slt
func.func @sum_pool(%x: tensor<2x6x8xf32>) -> tensor<2x6x8xf32> {
  %0 = graph.window_sum %x <size[3] stride[2] dilation[1] low[1] high[1]> : (tensor<2x6x8xf32>) -> tensor<2x6x4xf32>
  %1 = graph.window_spread %0 <size[3] stride[2] dilation[1] low[1] high[1]> : (tensor<2x6x4xf32>) -> tensor<2x6x8xf32>
  return %1 : tensor<2x6x8xf32>
}

// -----
func.func @mean(%a: tensor<4xf32>) {
  // expected-error @+1 {{must be decomposed before it becomes a kernel}}
  %0 = graph.reduce mean %a [0] : (tensor<4xf32>) -> tensor<f32>
  return
}

// -----
func.func @softmax(%a: tensor<4xf32>) {
  // expected-error @+1 {{must be decomposed before it becomes a kernel}}
  %0 = graph.softmax %a axis 0 : tensor<4xf32>
  return
}
