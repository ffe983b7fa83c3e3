// RUN: xtc-opt %s --cpu-split-reductions | FileCheck %s

// The epilogue runs once, on the total.
// CHECK-LABEL: func @long_sum(
// CHECK-NEXT: %0 = kernel.map {{\[}}[[#PARTS:]]] over
// CHECK:      kernel.load %arg0[d0 * [[#div(1048576, PARTS)]] + s0]
// CHECK-NEXT: arith.addf
// CHECK-NOT:  math.sqrt
// CHECK:      kernel.map [] over {{\[}}[[#PARTS]]]
// CHECK:      kernel.load %0[s0]
// CHECK-NEXT: arith.addf
// CHECK:      math.sqrt
func.func @long_sum(%a: tensor<1048576xf32>) -> tensor<f32> {
  %0 = kernel.map [] over [1048576] from [0.0 : f32] {
  ^bb0(%total: f32):
    %x = kernel.load %a[s0] : tensor<1048576xf32>
    %next = arith.addf %total, %x : f32
    kernel.yield %next : f32
  } then {
  ^bb0(%total: f32):
    %root = math.sqrt %total : f32
    kernel.store %root to 0[] : f32
  } {vector_loop = 0} : tensor<f32>
  return %0 : tensor<f32>
}

// Steps past the end give the identity.
// CHECK-LABEL: func @uneven_parts(
// CHECK:      %[[END:.*]] = arith.constant 1000003
// CHECK-NEXT: %[[INSIDE:.*]] = arith.cmpi slt, %{{.*}}, %[[END]]
// CHECK-NEXT: %[[X:.*]] = kernel.load %arg0
// CHECK-NEXT: %[[IDENTITY:.*]] = arith.constant 0xFF800000
// CHECK-NEXT: arith.select %[[INSIDE]], %[[X]], %[[IDENTITY]]
// CHECK:      kernel.map [] over {{.*}} from [0xFF800000 : f32]
// CHECK:      arith.maximumf
func.func @uneven_parts(%a: tensor<1000003xf32>) -> tensor<f32> {
  %0 = kernel.map [] over [1000003] from [0xFF800000 : f32] {
  ^bb0(%total: f32):
    %x = kernel.load %a[s0] : tensor<1000003xf32>
    %next = arith.maximumf %total, %x : f32
    kernel.yield %next : f32
  } then {
  ^bb0(%total: f32):
    %root = math.sqrt %total : f32
    kernel.store %root to 0[] : f32
  } {vector_loop = 0} : tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: func @short_sum(
// CHECK-NEXT: kernel.map [] over [64]
// CHECK-NOT:  kernel.map
func.func @short_sum(%a: tensor<64xf32>) -> tensor<f32> {
  %0 = kernel.map [] over [64] from [0.0 : f32] {
  ^bb0(%total: f32):
    %x = kernel.load %a[s0] : tensor<64xf32>
    %next = arith.addf %total, %x : f32
    kernel.yield %next : f32
  } then {
  ^bb0(%total: f32):
    %root = math.sqrt %total : f32
    kernel.store %root to 0[] : f32
  } {vector_loop = 0} : tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: func @ordered_fold(
// CHECK-NEXT: kernel.map [] over [1048576]
// CHECK-NOT:  kernel.map
func.func @ordered_fold(%a: tensor<1048576xf32>) -> tensor<f32> {
  %0 = kernel.map [] over [1048576] from [0.0 : f32] {
  ^bb0(%total: f32):
    %x = kernel.load %a[s0] : tensor<1048576xf32>
    %next = arith.subf %total, %x : f32
    kernel.yield %next : f32
  } then {
  ^bb0(%total: f32):
    %root = math.sqrt %total : f32
    kernel.store %root to 0[] : f32
  } {vector_loop = 0} : tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: func @few_results(
// CHECK-NEXT: %0 = kernel.contract {{\[}}[[#PARTS:]], 4, 16] over
// CHECK:      vector_loop = 2
// CHECK-NEXT: kernel.map [4, 16] over {{\[}}[[#PARTS]]]
// CHECK:      kernel.load %0[s0, d0, d1]
// CHECK:      vector_loop = 1
func.func @few_results(%a: tensor<4x65536xf32>, %b: tensor<65536x16xf32>) -> tensor<4x16xf32> {
  %0 = kernel.contract [4, 16] over [65536] {
    %x = kernel.load %a[d0, s0] : tensor<4x65536xf32>
    %y = kernel.load %b[s0, d1] : tensor<65536x16xf32>
    kernel.yield %x, %y : f32, f32
  } then {
  ^bb0(%sum: f32):
    kernel.store %sum to 0[d0, d1] : f32
  } {vector_loop = 1} : tensor<4x16xf32>
  return %0 : tensor<4x16xf32>
}

// CHECK-LABEL: func @many_results(
// CHECK-NEXT: kernel.contract [1024, 1024] over [4096]
// CHECK-NOT:  kernel.map
func.func @many_results(%a: tensor<1024x4096xf32>, %b: tensor<4096x1024xf32>) -> tensor<1024x1024xf32> {
  %0 = kernel.contract [1024, 1024] over [4096] {
    %x = kernel.load %a[d0, s0] : tensor<1024x4096xf32>
    %y = kernel.load %b[s0, d1] : tensor<4096x1024xf32>
    kernel.yield %x, %y : f32, f32
  } then {
  ^bb0(%sum: f32):
    kernel.store %sum to 0[d0, d1] : f32
  } {vector_loop = 1} : tensor<1024x1024xf32>
  return %0 : tensor<1024x1024xf32>
}
