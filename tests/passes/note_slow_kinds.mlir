// RUN: --passes=note-slow-kinds

!tile = tensor<32x32xf32>

// What the input says is dropped, and a hint without a dot changes nothing.
// CHECK-LABEL: @as_fast
// CHECK-NOT: tt.slow_kind
tt.func @as_fast(%x: !tile, %n: i32) attributes {tt.slow_kind = "stale"} {
  %d = tt.dot %x, %x, %x, inputPrecision = tf32 : !tile * !tile -> !tile
  scf.for %i = %n to %n step %n : i32 {
  } {tt.flatten, tt.warp_specialize}
  tt.return
}

// CHECK-LABEL: @specialized
// CHECK-SAME: tt.slow_kind = "a loop with warp specialization"
tt.func @specialized(%x: !tile, %n: i32) {
  scf.for %i = %n to %n step %n : i32 {
    %d = tt.dot %x, %x, %x : !tile * !tile -> !tile
  } {tt.warp_specialize}
  tt.return
}
