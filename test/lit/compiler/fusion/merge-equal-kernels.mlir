// RUN: xtc-opt %s --merge-equal-kernels | FileCheck %s

// The second kernel repeats the first. The third differs only in its tensor.
// CHECK-LABEL: func.func @kernels
// CHECK-SAME:  (%[[A:.*]]: tensor<4xf32>, %[[B:.*]]: tensor<4xf32>)
// CHECK-NEXT:  %[[FIRST:.*]] = kernel.map
// CHECK-NEXT:    %[[X:.*]] = kernel.load %[[A]][d0]
// CHECK-NEXT:    arith.mulf %[[X]], %[[X]]
// CHECK:       %[[THIRD:.*]] = kernel.map
// CHECK-NEXT:    kernel.load %[[B]][d0]
// CHECK:       return %[[FIRST]], %[[FIRST]], %[[THIRD]]
func.func @kernels(%a: tensor<4xf32>, %b: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  %first = kernel.map [4] {
    %x = kernel.load %a[d0] : tensor<4xf32>
    %y = kernel.load %a[d0] : tensor<4xf32>
    %z = arith.mulf %x, %y : f32
    kernel.store %z to 0[d0] : f32
  } : tensor<4xf32>
  %second = kernel.map [4] {
    %x = kernel.load %a[d0] : tensor<4xf32>
    %z = arith.mulf %x, %x : f32
    kernel.store %z to 0[d0] : f32
  } : tensor<4xf32>
  %third = kernel.map [4] {
    %x = kernel.load %b[d0] : tensor<4xf32>
    %z = arith.mulf %x, %x : f32
    kernel.store %z to 0[d0] : f32
  } : tensor<4xf32>
  return %first, %second, %third : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}
