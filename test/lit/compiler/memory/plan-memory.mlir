// RUN: xtc-opt %s --graph-to-kernel --plan-memory | FileCheck %s --implicit-check-not=plan.kernel \
// RUN:   --implicit-check-not=plan.place --implicit-check-not=plan.data --implicit-check-not=func.func

// Variables lie by role, statistics right after the gradients. A carried one has no place.
// CHECK:      plan.place @w at 512
// CHECK-NEXT: plan.place @g at 1024
// CHECK-NEXT: plan.place @loss at 1536
// CHECK-NEXT: plan.place @padded at 1792
// CHECK-NEXT: plan.place @x at 2816
graph.variable input @x : tensor<100xf32>
graph.variable statistic @loss : tensor<f32>
graph.variable optimizer @padded : tensor<2x3xf32, #kernel.layout<strides = [128, 1], axis = 1, width = 8, panel = 256>>
graph.variable carried @unused : tensor<100xf32>
graph.variable gradient @g : tensor<100xf32>
graph.variable parameter @w : tensor<100xf32>

// Equal kernels are outlined once. A result never shares its kernel's inputs, but takes a dead value's place.
// CHECK:      plan.kernel @[[EXP:.*]] {
// CHECK:        math.exp
// CHECK:      plan.kernel @[[ADD:.*]] {
// CHECK:      plan.entry @chain {
// CHECK-NEXT:   plan.launch @[[EXP]] [#plan.at<state 2816>, #plan.at<scratch 512>]
// CHECK-NEXT:   plan.launch @[[EXP]] [#plan.at<scratch 512>, #plan.at<scratch 1024>]
// CHECK-NEXT:   plan.launch @[[EXP]] [#plan.at<scratch 1024>, #plan.at<scratch 512>]
// CHECK-NEXT:   plan.launch @[[ADD]] [#plan.at<scratch 512>, #plan.at<state 2816>, #plan.at<state 1024>]
func.func @chain() {
  %x = graph.read @x : tensor<100xf32>
  %0 = graph.exp %x : tensor<100xf32>
  %1 = graph.exp %0 : tensor<100xf32>
  %2 = graph.exp %1 : tensor<100xf32>
  %3 = graph.add %2, %x : tensor<100xf32>
  graph.write @g, %3 : tensor<100xf32>
  return
}

// CHECK:      plan.entry @residual {
// CHECK-NEXT:   plan.launch @[[EXP]] [#plan.at<state 2816>, #plan.at<scratch 512>]
// CHECK-NEXT:   plan.launch @[[EXP]] [#plan.at<scratch 512>, #plan.at<scratch 1024>]
// CHECK-NEXT:   plan.launch @[[EXP]] [#plan.at<scratch 1024>, #plan.at<scratch 1536>]
// CHECK-NEXT:   plan.launch @[[ADD]] [#plan.at<scratch 1536>, #plan.at<scratch 512>, #plan.at<state 1024>]
func.func @residual() {
  %x = graph.read @x : tensor<100xf32>
  %0 = graph.exp %x : tensor<100xf32>
  %1 = graph.exp %0 : tensor<100xf32>
  %2 = graph.exp %1 : tensor<100xf32>
  %3 = graph.add %2, %0 : tensor<100xf32>
  graph.write @g, %3 : tensor<100xf32>
  return
}

// Equal constants are stored once, and unused ones not at all.
// CHECK:      plan.data at 512 dense<[1, 2]>
// CHECK:      plan.kernel @[[MUL:.*]] {
// CHECK:      plan.entry @constants {
// CHECK-NEXT:   plan.launch @[[MUL]] [#plan.at<constant 512>, #plan.at<constant 512>, #plan.at<scratch 512>]
func.func @constants() {
  %0 = graph.constant dense<[3, 4]> : tensor<2xi32>
  %1 = graph.constant dense<[1, 2]> : tensor<2xi32>
  %2 = graph.constant dense<[1, 2]> : tensor<2xi32>
  %3 = graph.mul %1, %2 : tensor<2xi32>
  return
}

// Entries share the scratch, and each arena has a margin for vector loads at both ends.
// CHECK:      plan.arena state 3840
// CHECK-NEXT: plan.arena scratch 2560
// CHECK-NEXT: plan.arena constant 1280
