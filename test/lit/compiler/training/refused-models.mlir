// RUN: xtc-opt %s --xtc-build-training --split-input-file --verify-diagnostics

// expected-error @below {{needs a function 'forward' and a positive 'graph.batch'}}
module {}

// -----

// expected-error @below {{the model has no output}}
module attributes {graph.batch = 4} {
  func.func @forward() {
    return
  }
}

// -----

// expected-error @below {{layer 'flip' (slice) moves elements between the samples of a batch}}
module attributes {graph.batch = 4} {
  graph.variable input @x : tensor<4xf32> {sample_axis = 0}
  graph.variable output @y : tensor<4xf32>
  func.func @forward() {
    %x = graph.read @x : tensor<4xf32>
    %0 = graph.slice %x start [3] step [-1] : (tensor<4xf32>) -> tensor<4xf32> loc("flip")
    graph.write @y, %0 : tensor<4xf32>
    return
  }
}

// -----

// expected-error @below {{layer 'view' (reshape) moves elements between the samples of a batch}}
module attributes {graph.batch = 4} {
  graph.variable input @x : tensor<4x6xf32> {sample_axis = 0}
  graph.variable output @y : tensor<3x8xf32>
  func.func @forward() {
    %x = graph.read @x : tensor<4x6xf32>
    %0 = graph.reshape %x : (tensor<4x6xf32>) -> tensor<3x8xf32> loc("view")
    graph.write @y, %0 : tensor<3x8xf32>
    return
  }
}
