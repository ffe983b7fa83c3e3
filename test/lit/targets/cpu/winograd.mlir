// RUN: xtc-opt %s --cpu-winograd --cse | FileCheck %s
// RUN: xtc-opt %s --cpu-winograd=target=a64fx --cse | FileCheck %s
// RUN: not xtc-opt %s --cpu-winograd=target=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: unknown processor z80

// Each tensor is transformed once.
// CHECK-LABEL: func @three_directions(
// CHECK-NEXT: %[[X:.*]] = kernel.map
// CHECK:      %[[W:.*]] = kernel.map
// CHECK:      } : tensor<36x64x64xf32>
// CHECK-NEXT: kernel.contract
// CHECK-NEXT: kernel.load %[[X]][
// CHECK-NEXT: kernel.load %[[W]][
// CHECK:      } : tensor<32x64x16x16xf32>
// CHECK-NEXT: %[[Y:.*]] = kernel.map
// CHECK:      kernel.contract
// CHECK-NEXT: kernel.load %[[Y]][
// CHECK-NEXT: kernel.load %[[W]][
// CHECK:      } : tensor<32x64x16x16xf32>
// CHECK-NEXT: kernel.contract [36, 64, 64]
// CHECK-NEXT: kernel.load %[[X]][
// CHECK-NEXT: kernel.load %[[Y]][
// CHECK:      } : tensor<64x64x3x3xf32>
func.func @three_directions(%x: tensor<32x64x16x16xf32>, %w: tensor<64x64x3x3xf32>)
    -> (tensor<32x64x16x16xf32>, tensor<64x64x3x3xf32>) {
  %0 = graph.conv %x, %w <size[3, 3] stride[1, 1] dilation[1, 1] low[1, 1] high[1, 1]> groups 1
    : (tensor<32x64x16x16xf32>, tensor<64x64x3x3xf32>) -> tensor<32x64x16x16xf32>
  %1 = graph.conv_input_grad %0, %w <size[3, 3] stride[1, 1] dilation[1, 1] low[1, 1] high[1, 1]> groups 1
    : (tensor<32x64x16x16xf32>, tensor<64x64x3x3xf32>) -> tensor<32x64x16x16xf32>
  %2 = graph.conv_weight_grad %x, %0 <size[3, 3] stride[1, 1] dilation[1, 1] low[1, 1] high[1, 1]> groups 1
    : (tensor<32x64x16x16xf32>, tensor<32x64x16x16xf32>) -> tensor<64x64x3x3xf32>
  return %1, %2 : tensor<32x64x16x16xf32>, tensor<64x64x3x3xf32>
}

// The forward pass takes the more accurate tile, with 36 points.
// CHECK-LABEL: func @five_taps(
// CHECK:      } : tensor<36x64x64xf32>
// CHECK-NEXT: kernel.contract
// CHECK-NOT:  graph.conv
func.func @five_taps(%x: tensor<32x64x15x15xf32>, %w: tensor<64x64x5x5xf32>) -> tensor<32x64x15x15xf32> {
  %0 = graph.conv %x, %w <size[5, 5] stride[1, 1] dilation[1, 1] low[2, 2] high[2, 2]> groups 1
    : (tensor<32x64x15x15xf32>, tensor<64x64x5x5xf32>) -> tensor<32x64x15x15xf32>
  return %0 : tensor<32x64x15x15xf32>
}

// Along each side, five points for the even taps and four for the odd one.
// CHECK-LABEL: func @strided(
// CHECK:      } : tensor<81x64x64xf32>
// CHECK-NEXT: kernel.contract
// CHECK-NOT:  graph.conv
func.func @strided(%x: tensor<32x64x32x32xf32>, %w: tensor<64x64x3x3xf32>) -> tensor<32x64x16x16xf32> {
  %0 = graph.conv %x, %w <size[3, 3] stride[2, 2] dilation[1, 1] low[1, 1] high[1, 1]> groups 1
    : (tensor<32x64x32x32xf32>, tensor<64x64x3x3xf32>) -> tensor<32x64x16x16xf32>
  return %0 : tensor<32x64x16x16xf32>
}

// CHECK-LABEL: func @dilated(
// CHECK-NEXT: graph.conv
func.func @dilated(%x: tensor<32x64x16x16xf32>, %w: tensor<64x64x3x3xf32>) -> tensor<32x64x16x16xf32> {
  %0 = graph.conv %x, %w <size[3, 3] stride[1, 1] dilation[2, 2] low[2, 2] high[2, 2]> groups 1
    : (tensor<32x64x16x16xf32>, tensor<64x64x3x3xf32>) -> tensor<32x64x16x16xf32>
  return %0 : tensor<32x64x16x16xf32>
}

// CHECK-LABEL: func @grouped(
// CHECK-NEXT: graph.conv
func.func @grouped(%x: tensor<32x128x16x16xf32>, %w: tensor<128x64x3x3xf32>) -> tensor<32x128x16x16xf32> {
  %0 = graph.conv %x, %w <size[3, 3] stride[1, 1] dilation[1, 1] low[1, 1] high[1, 1]> groups 2
    : (tensor<32x128x16x16xf32>, tensor<128x64x3x3xf32>) -> tensor<32x128x16x16xf32>
  return %0 : tensor<32x128x16x16xf32>
}

// CHECK-LABEL: func @not_square(
// CHECK-NEXT: graph.conv
func.func @not_square(%x: tensor<32x64x16x18xf32>, %w: tensor<64x64x3x5xf32>) -> tensor<32x64x16x16xf32> {
  %0 = graph.conv %x, %w <size[3, 5] stride[1, 1] dilation[1, 1] low[1, 1] high[1, 1]> groups 1
    : (tensor<32x64x16x18xf32>, tensor<64x64x3x5xf32>) -> tensor<32x64x16x16xf32>
  return %0 : tensor<32x64x16x16xf32>
}

// CHECK-LABEL: func @seven_taps(
// CHECK-NEXT: graph.conv
func.func @seven_taps(%x: tensor<32x64x16x16xf32>, %w: tensor<64x64x7x7xf32>) -> tensor<32x64x16x16xf32> {
  %0 = graph.conv %x, %w <size[7, 7] stride[1, 1] dilation[1, 1] low[3, 3] high[3, 3]> groups 1
    : (tensor<32x64x16x16xf32>, tensor<64x64x7x7xf32>) -> tensor<32x64x16x16xf32>
  return %0 : tensor<32x64x16x16xf32>
}

// The transforms would cost more than they save.
// CHECK-LABEL: func @one_channel(
// CHECK-NEXT: graph.conv
func.func @one_channel(%x: tensor<32x1x16x16xf32>, %w: tensor<64x1x3x3xf32>) -> tensor<32x64x16x16xf32> {
  %0 = graph.conv %x, %w <size[3, 3] stride[1, 1] dilation[1, 1] low[1, 1] high[1, 1]> groups 1
    : (tensor<32x1x16x16xf32>, tensor<64x1x3x3xf32>) -> tensor<32x64x16x16xf32>
  return %0 : tensor<32x64x16x16xf32>
}

// CHECK-LABEL: func @one_pixel(
// CHECK-NEXT: graph.conv
func.func @one_pixel(%x: tensor<32x64x1x1xf32>, %w: tensor<64x64x3x3xf32>) -> tensor<32x64x1x1xf32> {
  %0 = graph.conv %x, %w <size[3, 3] stride[1, 1] dilation[1, 1] low[1, 1] high[1, 1]> groups 1
    : (tensor<32x64x1x1xf32>, tensor<64x64x3x3xf32>) -> tensor<32x64x1x1xf32>
  return %0 : tensor<32x64x1x1xf32>
}

// Three tiles of five cover 14 best, but only a gradient may take them.
// CHECK-LABEL: func @fitting_tile(
// CHECK:      } : tensor<36x256x256xf32>
// CHECK:      } : tensor<49x256x256xf32>
func.func @fitting_tile(%x: tensor<32x256x14x14xf32>, %w: tensor<256x256x3x3xf32>) -> tensor<32x256x14x14xf32> {
  %0 = graph.conv %x, %w <size[3, 3] stride[1, 1] dilation[1, 1] low[1, 1] high[1, 1]> groups 1
    : (tensor<32x256x14x14xf32>, tensor<256x256x3x3xf32>) -> tensor<32x256x14x14xf32>
  %1 = graph.conv_input_grad %0, %w <size[3, 3] stride[1, 1] dilation[1, 1] low[1, 1] high[1, 1]> groups 1
    : (tensor<32x256x14x14xf32>, tensor<256x256x3x3xf32>) -> tensor<32x256x14x14xf32>
  return %1 : tensor<32x256x14x14xf32>
}

// So many channels would lose too many digits.
// CHECK-LABEL: func @rounding(
// CHECK-NEXT: graph.conv
func.func @rounding(%x: tensor<32x1024x16x16xf32>, %w: tensor<1024x1024x5x5xf32>) -> tensor<32x1024x16x16xf32> {
  %0 = graph.conv %x, %w <size[5, 5] stride[1, 1] dilation[1, 1] low[2, 2] high[2, 2]> groups 1
    : (tensor<32x1024x16x16xf32>, tensor<1024x1024x5x5xf32>) -> tensor<32x1024x16x16xf32>
  return %0 : tensor<32x1024x16x16xf32>
}
