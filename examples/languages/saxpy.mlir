// y = a * x + y for up to 4096 elements, in MLIR's gpu dialect.
gpu.module @kernels {
  gpu.func @saxpy(%x: memref<4096xf32>, %y: memref<4096xf32>, %a: f32, %n: i32) kernel {
    %thread = gpu.thread_id x
    %block = gpu.block_id x
    %width = gpu.block_dim x
    %first = arith.muli %block, %width : index
    %i = arith.addi %first, %thread : index
    %size = arith.index_cast %n : i32 to index
    %inside = arith.cmpi slt, %i, %size : index
    scf.if %inside {
      %from = memref.load %x[%i] : memref<4096xf32>
      %to = memref.load %y[%i] : memref<4096xf32>
      %sum = math.fma %a, %from, %to : f32
      memref.store %sum, %y[%i] : memref<4096xf32>
    }
    gpu.return
  }
}
