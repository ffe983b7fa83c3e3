// RUN: xtc-opt %s --xtc-build-training='solver={optimizer { adam {} } freeze: "head.*"}' 2> %t | FileCheck %s \
// RUN:   --implicit-check-not=@forward --implicit-check-not=graph.random --implicit-check-not=graph.training
// RUN: FileCheck %s --check-prefix=LOG < %t

// LOG: remark: no loss was given: using softmax cross-entropy on 'y'
// LOG: remark: output 'y' ends in a softmax: the loss reads the logits before it
// LOG: remark: parameter 'unused' gets no gradient, and stays as it is

module attributes {graph.batch = 4} {
  graph.variable input @x : tensor<4x3xf32> {sample_axis = 0}
  graph.variable parameter @w : tensor<3xf32>
  graph.variable parameter @tied : tensor<4x3xf32> {aliases = ["head.weight"]}
  graph.variable parameter @unused : tensor<3xf32>
  graph.variable buffer @seen : tensor<4x3xf32>
  graph.variable output @y : tensor<4x3xf32>

  func.func @forward() {
    %x = graph.read @x : tensor<4x3xf32>
    %w = graph.read @w : tensor<3xf32>
    %tied = graph.read @tied : tensor<4x3xf32>
    graph.write @seen, %x : tensor<4x3xf32>
    %0 = graph.broadcast %w [1] : (tensor<3xf32>) -> tensor<4x3xf32>
    %1 = graph.add %x, %0 : tensor<4x3xf32>
    %2 = graph.random %1 stream 7 : tensor<4x3xf32> -> tensor<4x3xf32>
    %3 = graph.training : tensor<i1>
    %4 = graph.broadcast %3 [] : (tensor<i1>) -> tensor<4x3xi1>
    %5 = graph.select %4, %2, %tied : tensor<4x3xf32>
    %6 = graph.mul %1, %5 : tensor<4x3xf32>
    %7 = graph.softmax %6 axis 1 : tensor<4x3xf32>
    graph.write @y, %7 : tensor<4x3xf32>
    return
  }
}

// CHECK-DAG: graph.variable frozen @tied
// CHECK-DAG: graph.variable frozen @unused
// CHECK-DAG: graph.variable output @y : tensor<4x3xf32> {sample_axis = 0
// CHECK-DAG: graph.variable label @label : tensor<4xi32> {ignore_index = -100 : si64, index_limit = 3 : i64, sample_axis = 0
// CHECK-DAG: graph.variable gradient @w.gradient : tensor<3xf32> {like = @w, source_name = "w"}
// CHECK-DAG: graph.variable optimizer @"w/exp_avg" : tensor<3xf32> {like = @w}
// CHECK-DAG: graph.variable scalar @step : tensor<i32>
// CHECK-DAG: graph.variable statistic @loss_sum : tensor<f32>

// CHECK-LABEL: func.func @init
// CHECK: graph.write @"w/exp_avg"
// CHECK: graph.write @"w/exp_avg_sq"

// CHECK-LABEL: func.func @prepare
// CHECK-NEXT: return

// CHECK-LABEL: func.func @grad
// CHECK: graph.write @seen
// CHECK: graph.philox {{.*}} : tensor<4x3xi32>
// CHECK-NOT: graph.softmax
// CHECK: graph.write @loss_sum
// CHECK: graph.write @loss_count
// CHECK: graph.write @w.gradient

// Adam takes one root and one division for each element.
// CHECK-LABEL: func.func @apply
// CHECK: graph.write @loss,
// CHECK: graph.write @gradient_norm
// CHECK-NOT: graph.{{div|sqrt}} {{.*}} : tensor<3xf32>
// CHECK: graph.sqrt {{.*}} : tensor<3xf32>
// CHECK-NOT: graph.{{div|sqrt}}
// CHECK: graph.div {{.*}} : tensor<3xf32>
// CHECK-NOT: graph.{{div|sqrt}}
// CHECK: graph.write @w,

// CHECK-LABEL: func.func @eval
// CHECK-NOT: {{graph.philox|@seen}}
// CHECK: graph.write @correct
// CHECK: graph.write @judged

// CHECK-LABEL: func.func @predict
// CHECK-NOT: {{graph.philox|@seen|@label}}
// CHECK: %[[Y:.*]] = graph.softmax
// CHECK-NEXT: graph.write @y, %[[Y]]
