// RUN: xtc-opt %s --graph-to-kernel --cpu-assign-layouts --cpu-schedule --plan-memory --cpu-generate-kernels \
// RUN:   | FileCheck %s -DVECTOR='vector<8xf32>' -DTAIL='vector<3xf32>, !llvm.ptr' \
// RUN:   --implicit-check-not=plan. --implicit-check-not=graph.variable
// RUN: xtc-opt %s --graph-to-kernel --cpu-assign-layouts=target=a64fx --cpu-schedule=target=a64fx --plan-memory \
// RUN:   --cpu-generate-kernels=target=a64fx | FileCheck %s -DVECTOR='vector<16xf32>' -DTAIL=llvm.intr.masked.store
// RUN: not xtc-opt %s --graph-to-kernel --plan-memory --cpu-generate-kernels 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: has no schedule

graph.variable input @x : tensor<64x64xf32>
graph.variable input @odd : tensor<99xf32>
graph.variable output @y : tensor<99xf32>

// The arguments are the buffers, the thread, the number of threads and the thread's scratch.
// CHECK: func.func @{{.*}}(%arg0: !llvm.ptr, %arg1: i64, %arg2: i64, %arg3: !llvm.ptr)
// CHECK: scf.for
// CHECK: {{fma.*}}[[VECTOR]]
func.func @product() {
  %x = graph.read @x : tensor<64x64xf32>
  %0 = graph.contract %x [0, 1], %x [1, 2] -> [0, 2] : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return
}

// A dense tensor has no padding for the last vector to spill into.
// CHECK: func.func
// CHECK: arith.negf %{{.*}} : [[VECTOR]]
// CHECK: [[TAIL]]
func.func @tail() {
  %x = graph.read @odd : tensor<99xf32>
  %0 = graph.neg %x : tensor<99xf32>
  graph.write @y, %0 : tensor<99xf32>
  return
}

// The last vector's idle lanes keep their accumulators.
// CHECK:      func.func
// CHECK:      arith.maximumf %{{.*}} : [[VECTOR]]
// CHECK:      arith.select %{{.*}}, [[VECTOR]]
// CHECK:      vector.reduction <maximumf>
func.func @across_lanes() {
  %x = graph.read @odd : tensor<99xf32>
  %0 = graph.reduce max %x [0] : (tensor<99xf32>) -> tensor<f32>
  return
}
