// RUN: xtc-opt %s | xtc-opt | FileCheck %s
// RUN: xtc-opt %s --mlir-print-op-generic | xtc-opt | FileCheck %s
// RUN: xtc-opt %s --canonicalize | FileCheck %s --check-prefix=FOLD

// CHECK: #layout = #kernel.layout<strides = [8, 1], axis = 1, width = 8, panel = 32>
#panels = #kernel.layout<strides = [8, 1], axis = 1, width = 8, panel = 32>

// Indices take a normal form.
// CHECK-LABEL: @map
// CHECK-NEXT: kernel.map [4, 12] {
// CHECK-NEXT:   %[[X:.*]] = kernel.load %arg0[d0 + d1 * 2 - 1] {fill = 1.000000e+00 : f32} : tensor<9xf32>
// CHECK-NEXT:   %[[I:.*]] = kernel.index {{ *}}[d1 * -3 + 6]
// CHECK-NEXT:   kernel.store %[[X]] to 0[d0, d1] : f32
// CHECK-NEXT:   kernel.store %[[I]] to 1[d1, d0] : i32
// CHECK-NEXT: } {schedule = #kernel.sweep<order = [0, 1], block = 16, tile = [1, 2], shared = 1, transposed = -1>,
// CHECK-SAME:    vector_loop = 1 : i64} : tensor<4x12xf32, #layout>, tensor<12x4xi32>
func.func @map(%a: tensor<9xf32>) -> (tensor<4x12xf32, #panels>, tensor<12x4xi32>) {
  %0:2 = kernel.map [4, 12] {
    %x = kernel.load %a[d1 - 1 + d0 + d1] {fill = 1.0 : f32} : tensor<9xf32>
    %i = kernel.index [3 * (2 - d1)]
    kernel.store %x to 0[d0, d1] : f32
    kernel.store %i to 1[d1, d0] : i32
  } {schedule = #kernel.sweep<order = [0, 1], block = 16, tile = [1, 2], shared = 1, transposed = -1>, vector_loop = 1}
    : tensor<4x12xf32, #panels>, tensor<12x4xi32>
  return %0#0, %0#1 : tensor<4x12xf32, #panels>, tensor<12x4xi32>
}

// CHECK-LABEL: @fold
// CHECK-NEXT: kernel.map [] over [9] from [1.000000e+00 : f32] {
// CHECK-NEXT: ^bb0(%[[TOTAL:.*]]: f32):
// CHECK-NEXT:   %[[X:.*]] = kernel.load %arg0[s0]
// CHECK-NEXT:   %[[NEXT:.*]] = arith.mulf %[[TOTAL]], %[[X]]
// CHECK-NEXT:   kernel.yield %[[NEXT]] : f32
// CHECK-NEXT: } then {
// CHECK-NEXT: ^bb0(%[[TOTAL:.*]]: f32):
// CHECK-NEXT:   kernel.store %[[TOTAL]] to 0[] : f32
func.func @fold(%a: tensor<9xf32>) -> tensor<f32> {
  %0 = kernel.map [] over [9] from [1.0 : f32] {
  ^bb0(%total: f32):
    %x = kernel.load %a[s0] : tensor<9xf32>
    %next = arith.mulf %total, %x : f32
    kernel.yield %next : f32
  } then {
  ^bb0(%total: f32):
    kernel.store %total to 0[] : f32
  } : tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @contract
// CHECK-NEXT: kernel.contract [4, 16] over [8] {
// CHECK-NEXT:   %[[X:.*]] = kernel.load %arg0[d0, s0]
// CHECK-NEXT:   %[[Y:.*]] = kernel.load %arg1[s0, d1]
// CHECK-NEXT:   kernel.yield %[[X]], %[[Y]] : f32, f32
// CHECK-NEXT: } then {
// CHECK:      } {schedule = #kernel.tiling<height = 4, vectors = 2, rows = [0], order = [-1], columns = 16,
// CHECK-SAME:    reductions = [2], chunks = [8], group = 1, run = 1, packs = true
func.func @contract(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>) -> tensor<4x16xf32> {
  %0 = kernel.contract [4, 16] over [8] {
    %x = kernel.load %a[d0, s0] : tensor<4x8xf32>
    %y = kernel.load %b[s0, d1] : tensor<8x16xf32>
    kernel.yield %x, %y : f32, f32
  } then {
  ^bb0(%sum: f32):
    kernel.store %sum to 0[d0, d1] : f32
  } {schedule = #kernel.tiling<height = 4, vectors = 2, rows = [0], order = [-1], columns = 16,
                               reductions = [2], chunks = [8], group = 1, run = 1, packs = true>, vector_loop = 1}
    : tensor<4x16xf32>
  return %0 : tensor<4x16xf32>
}

// A folded constant stays in its kernel.
// FOLD-LABEL: @constant
// FOLD-NEXT: kernel.map
// FOLD-NEXT:   arith.constant 4 : i32
func.func @constant() -> tensor<4xi32> {
  %0 = kernel.map [4] {
    %two = arith.constant 2 : i32
    %four = arith.addi %two, %two : i32
    kernel.store %four to 0[d0] : i32
  } : tensor<4xi32>
  return %0 : tensor<4xi32>
}
