// RUN: xtc-opt %s --cpu-schedule --split-input-file --verify-diagnostics | FileCheck %s

// It is not worth waking the other threads.
// CHECK-LABEL: func @tiny(
// CHECK:      kernel.sweep<order = [0, 1],
// CHECK-SAME: shared = 0, transposed = -1
func.func @tiny(%a: tensor<2x8xf32>) -> tensor<2x8xf32> {
  %0 = kernel.map [2, 8] {
    %x = kernel.load %a[d0, d1] : tensor<2x8xf32>
    kernel.store %x to 0[d0, d1] : f32
  } {vector_loop = 1} : tensor<2x8xf32>
  return %0 : tensor<2x8xf32>
}

// CHECK-LABEL: func @large(
// CHECK:      kernel.sweep<order = [0, 1],
// CHECK-SAME: shared = {{[1-9]}}, transposed = -1
func.func @large(%a: tensor<1024x1024xf32>) -> tensor<1024x1024xf32> {
  %0 = kernel.map [1024, 1024] {
    %x = kernel.load %a[d0, d1] : tensor<1024x1024xf32>
    kernel.store %x to 0[d0, d1] : f32
  } {vector_loop = 1} : tensor<1024x1024xf32>
  return %0 : tensor<1024x1024xf32>
}

// CHECK-LABEL: func @transpose(
// CHECK:      kernel.sweep<
// CHECK-SAME: transposed = 0
func.func @transpose(%a: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %0 = kernel.map [256, 256] {
    %x = kernel.load %a[d1, d0] : tensor<256x256xf32>
    kernel.store %x to 0[d0, d1] : f32
  } {vector_loop = 1} : tensor<256x256xf32>
  return %0 : tensor<256x256xf32>
}

// A fold takes several accumulators, and threads never share it.
// CHECK-LABEL: func @latency(
// CHECK:      kernel.sweep<
// CHECK-SAME: tile = [{{[2-9]}}], shared = 0
func.func @latency(%a: tensor<4096xf32>) -> tensor<f32> {
  %0 = kernel.map [] over [4096] from [0.0 : f32] {
  ^bb0(%total: f32):
    %x = kernel.load %a[s0] : tensor<4096xf32>
    %next = arith.addf %total, %x : f32
    kernel.yield %next : f32
  } then {
  ^bb0(%total: f32):
    %root = math.sqrt %total : f32
    kernel.store %root to 0[] : f32
  } {vector_loop = 0} : tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: func @one_tile(
// CHECK:      kernel.tiling<height = 4, vectors = 2, rows = [0], order = [-1], columns = 16,
// CHECK-SAME: reductions = [2], chunks = [8],
// CHECK-SAME: packs = false
func.func @one_tile(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>) -> tensor<4x16xf32> {
  %0 = kernel.contract [4, 16] over [8] {
    %x = kernel.load %a[d0, s0] : tensor<4x8xf32>
    %y = kernel.load %b[s0, d1] : tensor<8x16xf32>
    kernel.yield %x, %y : f32, f32
  } then {
  ^bb0(%sum: f32):
    kernel.store %sum to 0[d0, d1] : f32
  } {vector_loop = 1} : tensor<4x16xf32>
  return %0 : tensor<4x16xf32>
}

// A long reduction is cut into chunks, whose strided vectors are packed.
// CHECK-LABEL: func @past_the_caches(
// CHECK:      kernel.tiling<
// CHECK-SAME: chunks = [{{[0-9][0-9][0-9]?[0-9]?}}],
// CHECK-SAME: packs = true
func.func @past_the_caches(%a: tensor<512x65536xf32>, %b: tensor<65536x512xf32>) -> tensor<512x512xf32> {
  %0 = kernel.contract [512, 512] over [65536] {
    %x = kernel.load %a[d0, s0] : tensor<512x65536xf32>
    %y = kernel.load %b[s0, d1] : tensor<65536x512xf32>
    kernel.yield %x, %y : f32, f32
  } then {
  ^bb0(%sum: f32):
    kernel.store %sum to 0[d0, d1] : f32
  } {vector_loop = 1} : tensor<512x512xf32>
  return %0 : tensor<512x512xf32>
}

// -----
func.func @no_vector_loop(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>) -> tensor<4x16xf32> {
  // expected-error @+1 {{needs a vector loop before a schedule}}
  %0 = kernel.contract [4, 16] over [8] {
    %x = kernel.load %a[d0, s0] : tensor<4x8xf32>
    %y = kernel.load %b[s0, d1] : tensor<8x16xf32>
    kernel.yield %x, %y : f32, f32
  } then {
  ^bb0(%sum: f32):
    kernel.store %sum to 0[d0, d1] : f32
  } : tensor<4x16xf32>
  return %0 : tensor<4x16xf32>
}
