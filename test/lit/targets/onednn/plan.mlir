// RUN: xtc-opt %s --onednn-form-calls --graph-to-kernel --inline-producers --fuse-epilogues --cpu-prepare-contractions \
// RUN:   --legalize-writes --cpu-assign-layouts --cpu-form-slices --cpu-split-reductions --cpu-schedule --plan-memory \
// RUN:   --place-barriers --mlir-print-local-scope | FileCheck %s --implicit-check-not=kernel.contract

// The weights take the layout of their calls.
// CHECK: graph.variable parameter @w : tensor<5x5x3xf32, #kernel.layout<strides = [1, 5, 25]
graph.variable parameter @w : tensor<5x5x3xf32>
graph.variable input @x : tensor<2x5x8xf32>
graph.variable output @y : tensor<2x5x4xf32>

// Only the data is copied, to channels-last and back. The maps between the calls fuse with each other and work in the
// calls' layout. No barrier stands next to a call.
// CHECK:      plan.entry @predict {
// CHECK-NEXT:   plan.launch @copy_{{.}} [#plan.at<state {{.*}}>, [[X:.*]]]
// CHECK-NEXT:   plan.call "onednn" "convolution_forward" {{\[}}[[X]], [[W:#plan.at<state [0-9]+>]], [[A:#[^>]*>]]]
// CHECK-SAME:     sizes [320, 300, 240] flops 1800 with {dilation =
// CHECK-NEXT:   plan.launch @{{.*}} {{\[}}[[A]], [[B:.*]]]
// CHECK-NEXT:   plan.call "onednn" "convolution_forward" {{\[}}[[B]], [[W]], [[C:.*]]] sizes
// CHECK-NEXT:   plan.launch @copy_{{.}} {{\[}}[[C]], #plan.at<state {{.*}}>]
// CHECK-NEXT: }
func.func @predict() {
  %x = graph.read @x : tensor<2x5x8xf32>
  %w = graph.read @w : tensor<5x5x3xf32>
  %0 = graph.conv %x, %w <size[3] stride[1] dilation[1] low[0] high[0]> groups 1
      : (tensor<2x5x8xf32>, tensor<5x5x3xf32>) -> tensor<2x5x6xf32>
  %1 = graph.exp %0 : tensor<2x5x6xf32>
  %2 = graph.tanh %1 : tensor<2x5x6xf32>
  %3 = graph.conv %2, %w <size[3] stride[1] dilation[1] low[0] high[0]> groups 1
      : (tensor<2x5x6xf32>, tensor<5x5x3xf32>) -> tensor<2x5x4xf32>
  graph.write @y, %3 : tensor<2x5x4xf32>
  return
}
