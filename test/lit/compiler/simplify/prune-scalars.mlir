// RUN: xtc-opt %s --xtc-prune-scalars | FileCheck %s --implicit-check-not=@momentum

// CHECK: graph.variable scalar @step
// CHECK: graph.variable frozen @unread
graph.variable scalar @step : tensor<i32>
graph.variable scalar @momentum : tensor<f32>
graph.variable frozen @unread : tensor<f32>

func.func @apply() {
  %0 = graph.read @step : tensor<i32>
  return
}
