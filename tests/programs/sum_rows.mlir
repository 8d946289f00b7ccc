// Each block sums a row of 128, by vectors and through its workgroup's memory.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    func.func @root_of_square(%x: f32) -> f32 {
      %square = arith.mulf %x, %x : f32
      %root = math.sqrt %square : f32
      %whole = math.roundeven %root : f32
      return %whole : f32
    }

    gpu.func @sum_rows(%x: memref<?x128xf32>, %sums: memref<?xf32>)
        workgroup(%parts: memref<32xf32, #gpu.address_space<workgroup>>)
        kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %c32 = arith.constant 32 : index
      %zero = arith.constant 0.0 : f32
      %row = gpu.block_id x
      %thread = gpu.thread_id x
      %reads = arith.cmpi ult, %thread, %c32 : index
      scf.if %reads {
        %first = arith.muli %thread, %c4 : index
        %four = vector.transfer_read %x[%row, %first], %zero : memref<?x128xf32>, vector<4xf32>
        %square = vector.shape_cast %four : vector<4xf32> to vector<2x2xf32>
        %turned = vector.transpose %square, [1, 0] : vector<2x2xf32> to vector<2x2xf32>
        %part = vector.multi_reduction <add>, %turned, %zero [0, 1] : vector<2x2xf32> to f32
        %same = func.call @root_of_square(%part) : (f32) -> f32
        memref.store %same, %parts[%thread] : memref<32xf32, #gpu.address_space<workgroup>>
      }
      gpu.barrier
      %sum = scf.for %i = %c0 to %c32 step %c1 iter_args(%so_far = %zero) -> f32 {
        %part = memref.load %parts[%i] : memref<32xf32, #gpu.address_space<workgroup>>
        %next = arith.addf %so_far, %part : f32
        scf.yield %next : f32
      }
      memref.store %sum, %sums[%row] : memref<?xf32>
      gpu.return
    }
  }
}
