// RUN: xtc-opt %s --place-barriers | FileCheck %s

// It reads 256 bytes at its first address, and writes 256 at its second.
plan.kernel @copy {
^bb0(%a: tensor<64xf32>):
  %0 = kernel.map [64] {
    %x = kernel.load %a[d0] : tensor<64xf32>
    kernel.store %x to 0[d0] : f32
  } : tensor<64xf32>
}

// CHECK-LABEL: @read_after_write
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.barrier
// CHECK-NEXT: plan.launch
// CHECK-NEXT: }
plan.entry @read_after_write {
  plan.launch @copy [#plan.at<state 0>, #plan.at<scratch 0>]
  plan.launch @copy [#plan.at<scratch 0>, #plan.at<scratch 256>]
}

// CHECK-LABEL: @write_after_read
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.barrier
// CHECK-NEXT: plan.launch
// CHECK-NEXT: }
plan.entry @write_after_read {
  plan.launch @copy [#plan.at<state 0>, #plan.at<scratch 0>]
  plan.launch @copy [#plan.at<state 256>, #plan.at<state 0>]
}

// CHECK-LABEL: @overlapping_writes
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.barrier
// CHECK-NEXT: plan.launch
// CHECK-NEXT: }
plan.entry @overlapping_writes {
  plan.launch @copy [#plan.at<state 0>, #plan.at<scratch 0>]
  plan.launch @copy [#plan.at<state 0>, #plan.at<scratch 252>]
}

// Shared reads, neighbours, and equal offsets in other arenas.
// CHECK-LABEL: @independent
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.launch
// CHECK-NEXT: }
plan.entry @independent {
  plan.launch @copy [#plan.at<state 0>, #plan.at<scratch 0>]
  plan.launch @copy [#plan.at<state 0>, #plan.at<scratch 256>]
  plan.launch @copy [#plan.at<constant 0>, #plan.at<state 256>]
}

// CHECK-LABEL: @since_the_last_barrier
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.barrier
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.launch
// CHECK-NEXT: }
plan.entry @since_the_last_barrier {
  plan.launch @copy [#plan.at<state 0>, #plan.at<scratch 0>]
  plan.launch @copy [#plan.at<state 0>, #plan.at<scratch 256>]
  plan.launch @copy [#plan.at<scratch 0>, #plan.at<scratch 512>]
  plan.launch @copy [#plan.at<scratch 256>, #plan.at<scratch 768>]
}

// Slices count as one launch, and a thread's own memory conflicts with nothing.
// CHECK-LABEL: @slices
// CHECK-NEXT: plan.slices
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.launch
// CHECK-NEXT: }
// CHECK-NEXT: plan.slices
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.launch
// CHECK-NEXT: }
// CHECK-NEXT: plan.barrier
// CHECK-NEXT: plan.launch
// CHECK-NEXT: }
plan.entry @slices {
  plan.slices 4 in 2 {
    plan.launch @copy [#plan.at<state 0>, #plan.at<thread 0>]
    plan.launch @copy [#plan.at<thread 0>, #plan.at<scratch 0>]
  }
  plan.slices 4 in 2 {
    plan.launch @copy [#plan.at<state 0>, #plan.at<thread 0>]
    plan.launch @copy [#plan.at<thread 0>, #plan.at<scratch 1024>]
  }
  plan.launch @copy [#plan.at<scratch 0>, #plan.at<state 256>]
}
