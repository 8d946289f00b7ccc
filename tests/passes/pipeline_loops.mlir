// RUN: --passes=select-mma,allow-prefetches,stage-operands,assign-layouts,pipeline-loops --stages=4

!offsets = tensor<32x32xi32>
!pointers = tensor<32x32x!tt.ptr<f16>>
!half = tensor<32x32xf16>
!sums = tensor<32x32xf32>

// CHECK-LABEL: @plain
// CHECK: [[RING:%.*]] = tt.tile.allocate {count = 4 : i32}
// CHECK: scf.for
// CHECK:   [[FIRST:%.*]] = tt.tile.copy
// CHECK:   tt.tile.commit {{.*}}, [[FIRST]]
// CHECK: [[STEADY:%[0-9]*]]:{{[0-9]}} = scf.for
// CHECK:   tt.tile.wait [[GROUPS:%arg[0-9]*]] {pending = 2 : i32}
// CHECK:   [[NEXT:%.*]] = tt.tile.copy
// CHECK:   tt.tile.commit [[GROUPS]], [[NEXT]]
// CHECK:   [[TILE:%.*]] = tt.tile.nth [[RING]]
// CHECK:   tt.tile.dot {{.*}}, [[TILE]], [[TILE]]
// CHECK: tt.tile.wait [[STEADY]]#{{[0-9]}} {pending = 0 : i32}
tt.func @plain(%p: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %other: !tt.ptr<i32>, %n: i32, %fine: i1) {
  %zeros = arith.constant dense<0.0> : !sums
  %range = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>
  %offsets = tt.reshape %range : tensor<1024xi32> -> !offsets
  %base = tt.splat %p : !tt.ptr<f16> -> !pointers
  %pointers = tt.addptr %base, %offsets : !pointers, !offsets
  %r = scf.for %i = %n to %n step %n iter_args(%sum = %zeros) -> !sums : i32 {
    %x = tt.load %pointers : !pointers
    %d = tt.dot %x, %x, %sum : !half * !half -> !sums
    scf.yield %d : !sums
  }
  tt.return
}

// Triton would not pipeline this load, and another argument may be its memory.
// CHECK-LABEL: @with_a_store
// CHECK-NOT: tt.tile.commit
tt.func @with_a_store(%p: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %other: !tt.ptr<i32>, %n: i32, %fine: i1) {
  %zeros = arith.constant dense<0.0> : !sums
  %range = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>
  %offsets = tt.reshape %range : tensor<1024xi32> -> !offsets
  %base = tt.splat %p : !tt.ptr<f16> -> !pointers
  %pointers = tt.addptr %base, %offsets : !pointers, !offsets
  %r = scf.for %i = %n to %n step %n iter_args(%sum = %zeros) -> !sums : i32 {
    tt.store %other, %i : !tt.ptr<i32>
    %x = tt.load %pointers : !pointers
    %d = tt.dot %x, %x, %sum : !half * !half -> !sums
    scf.yield %d : !sums
  }
  tt.return
}

// CHECK-LABEL: @with_an_assertion
// CHECK-NOT: tt.tile.commit
tt.func @with_an_assertion(%p: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %other: !tt.ptr<i32>, %n: i32, %fine: i1) {
  %zeros = arith.constant dense<0.0> : !sums
  %range = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>
  %offsets = tt.reshape %range : tensor<1024xi32> -> !offsets
  %base = tt.splat %p : !tt.ptr<f16> -> !pointers
  %pointers = tt.addptr %base, %offsets : !pointers, !offsets
  %r = scf.for %i = %n to %n step %n iter_args(%sum = %zeros) -> !sums : i32 {
    tt.assert %fine, "out of bounds" : i1
    %x = tt.load %pointers : !pointers
    %d = tt.dot %x, %x, %sum : !half * !half -> !sums
    scf.yield %d : !sums
  }
  tt.return
}
