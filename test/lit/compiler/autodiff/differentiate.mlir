// RUN: xtc-opt %s --xtc-differentiate --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

graph.variable input @x : tensor<4x3xf32>
graph.variable parameter @w : tensor<3x5xf32>
graph.variable parameter @v : tensor<2x5xf32>
graph.variable parameter @stopped : tensor<4x2xf32>
graph.variable output @y : tensor<4x2xf32>

func.func @forward() {
  %x = graph.read @x : tensor<4x3xf32>
  %w = graph.read @w : tensor<3x5xf32>
  %v = graph.read @v : tensor<2x5xf32>
  %s = graph.read @stopped : tensor<4x2xf32>
  %vt = graph.transpose %v [1, 0] : (tensor<2x5xf32>) -> tensor<5x2xf32>
  %0 = graph.contract %x [0, 2], %w [2, 1] -> [0, 1] : (tensor<4x3xf32>, tensor<3x5xf32>) -> tensor<4x5xf32> loc("fc1")
  %1 = graph.relu %0 : tensor<4x5xf32> loc("relu")
  %2 = graph.contract %1 [0, 2], %vt [2, 1] -> [0, 1] : (tensor<4x5xf32>, tensor<5x2xf32>) -> tensor<4x2xf32> loc("fc2")
  %3 = graph.stop_gradient %s : tensor<4x2xf32>
  %4 = graph.add %2, %3 : tensor<4x2xf32>
  graph.write @y, %4 : tensor<4x2xf32>
  return
}

// CHECK: %[[H:.*]] = graph.relu
// CHECK: graph.write @y

// A weight's gradient is finished before the pass goes on to the layer's input.
// CHECK: graph.contract %[[H]] {{.*}} -> tensor<5x2xf32> loc("fc2")
// CHECK-NEXT: graph.transpose
// CHECK-NEXT: graph.write @v.gradient
// CHECK-NEXT: graph.contract {{.*}} -> tensor<4x5xf32> loc("fc2")

// ReLU reads its result, and the input gets no gradient.
// CHECK: %[[ON:.*]] = graph.compare gt %[[H]]
// CHECK: graph.select %[[ON]], {{.*}} loc("relu")
// CHECK-NEXT: graph.contract {{.*}} -> tensor<3x5xf32> loc("fc1")
// CHECK-NEXT: graph.write @w.gradient
// CHECK-NEXT: return

// CHECK: graph.variable gradient @v.gradient {{.*}}like = @v, source_name = "v"
// CHECK-NEXT: graph.variable gradient @w.gradient
// CHECK-NOT: graph.variable
