"""Triton kernels for `cubind compile`, which the programs here launch."""

import triton
import triton.language as tl


@triton.jit
def scalars(out, flag, byte, short, word, long, half, single, double):
    values = flag, byte, short, word, long, half, single, double
    for i in tl.static_range(8):
        tl.store(out + i, values[i].to(tl.float32))


@triton.jit
def scale_blocks(source, target, factor):
    place = [tl.program_id(0) * 32, tl.program_id(1) * 64]
    target.store(place, source.load(place) * factor)


@triton.jit
def double_in_place(x, rows, columns, stride):
    tensor = tl.make_tensor_descriptor(x, [rows, columns], [stride, 1], [32, 64])
    place = [tl.program_id(0) * 32, tl.program_id(1) * 64]
    tensor.store(place, tensor.load(place) * 2)


@triton.jit
def gather(x, out, stride, n, BLOCK: tl.constexpr, SCALE: tl.constexpr = 1.0):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i * stride, i < n) * SCALE, i < n)
