// RUN: xtc-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0
func.func @identities(%x: tensor<4xf32>, %c: tensor<4xi1>) -> tensor<4xf32> {
  %zero = graph.constant dense<0.0> : tensor<4xf32>
  %one = graph.constant dense<1.0> : tensor<4xf32>
  %true = graph.constant dense<true> : tensor<4xi1>
  %false = graph.constant dense<false> : tensor<4xi1>
  %0 = graph.mul %one, %x : tensor<4xf32>
  %1 = graph.div %0, %one : tensor<4xf32>
  %2 = graph.sub %1, %zero : tensor<4xf32>
  %3 = graph.neg %2 : tensor<4xf32>
  %4 = graph.neg %3 : tensor<4xf32>
  %5 = graph.select %true, %4, %zero : tensor<4xf32>
  %6 = graph.select %c, %5, %5 : tensor<4xf32>
  %never = graph.and %c, %false : tensor<4xi1>
  %7 = graph.select %never, %zero, %6 : tensor<4xf32>
  %8 = graph.cast %7 : tensor<4xf32> -> tensor<4xf32>
  %9 = graph.slice %8 start [0] step [1] : (tensor<4xf32>) -> tensor<4xf32>
  %10 = graph.concat %9 axis 0 : (tensor<4xf32>) -> tensor<4xf32>
  return %10 : tensor<4xf32>
}

// 0 * NaN is NaN, -0 + 0 is 0, and a shifted slice keeps only the type.
// CHECK-LABEL: @near_identities
// CHECK: graph.mul
// CHECK: graph.add
// CHECK: graph.slice
func.func @near_identities(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = graph.constant dense<0.0> : tensor<4xf32>
  %0 = graph.mul %x, %zero : tensor<4xf32>
  %1 = graph.add %0, %zero : tensor<4xf32>
  %2 = graph.slice %1 start [1] step [1] : (tensor<4xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// CHECK-LABEL: @chains
// CHECK-NEXT: %[[B:.*]] = graph.broadcast %arg0 [2]
// CHECK-NEXT: %[[T:.*]] = graph.transpose %[[B]] [2, 1, 0]
// CHECK-NEXT: %[[R:.*]] = graph.reshape %[[T]]
// CHECK-NEXT: return %[[R]]
func.func @chains(%x: tensor<4xf32>) -> tensor<24xf32> {
  %0 = graph.broadcast %x [1] : (tensor<4xf32>) -> tensor<3x4xf32>
  %1 = graph.broadcast %0 [1, 2] : (tensor<3x4xf32>) -> tensor<2x3x4xf32>
  %2 = graph.transpose %1 [1, 2, 0] : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %3 = graph.transpose %2 [1, 0, 2] : (tensor<3x4x2xf32>) -> tensor<4x3x2xf32>
  %4 = graph.reshape %3 : (tensor<4x3x2xf32>) -> tensor<4x6xf32>
  %5 = graph.reshape %4 : (tensor<4x6xf32>) -> tensor<24xf32>
  return %5 : tensor<24xf32>
}
