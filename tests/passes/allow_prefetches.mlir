// RUN: --passes=select-mma,allow-prefetches

!offsets = tensor<32x32xi32>
!pointers = tensor<32x32x!tt.ptr<f32>>
!sums = tensor<32x32xf32>

// Only the first load passes: the second is through the argument that is
// written, and the third is no factor, whatever the input says.
// CHECK-LABEL: @three_loads
// CHECK:     tt.load {{.*}} {tt.passes_writes}
// CHECK-NOT: tt.passes_writes
tt.func @three_loads(%p: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %q: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %zeros = arith.constant dense<0.0> : !sums
  %range = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>
  %offsets = tt.reshape %range : tensor<1024xi32> -> !offsets
  %p_base = tt.splat %p : !tt.ptr<f32> -> !pointers
  %q_base = tt.splat %q : !tt.ptr<f32> -> !pointers
  %ps = tt.addptr %p_base, %offsets : !pointers, !offsets
  %qs = tt.addptr %q_base, %offsets : !pointers, !offsets
  %r = scf.for %i = %n to %n step %n iter_args(%sum = %zeros) -> !sums : i32 {
    %x = tt.load %ps : !pointers
    %y = tt.load %qs : !pointers
    %d = tt.dot %x, %y, %sum : !sums * !sums -> !sums
    %z = tt.load %ps {tt.passes_writes} : !pointers
    tt.store %qs, %z : !pointers
    scf.yield %d : !sums
  }
  tt.return
}
