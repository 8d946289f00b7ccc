"""Kernels in the styles that people write, and a way to compile them without a GPU."""

import hashlib
import inspect
import struct

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

HOPPER = GPUTarget("cuda", 90, 32)
BLACKWELL = GPUTarget("cuda", 100, 32)
MI300 = GPUTarget("hip", "gfx942", 64)
SHF_ALLOC, SHT_NOBITS, SHT_CUDA_INFO = 2, 8, 0x70000000


@triton.jit
def scale(x, n, FACTOR: tl.constexpr):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(x + i, tl.load(x + i, i < n) * FACTOR + 1, i < n)


@triton.jit
def softmax(x, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * n + i, i < n, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + tl.program_id(0) * n + i, weights / tl.sum(weights, 0), i < n)


@triton.jit
def matmul(a, b, out, n, k, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, k, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(a + rows[:, None] * k + inner[None, :])
        total += tl.dot(left, tl.load(b + inner[:, None] * n + columns[None, :]))
    tl.store(out + rows[:, None] * n + columns[None, :], total.to(out.dtype.element_ty))


@triton.jit
def attention(q, k, v, out, length, HEAD: tl.constexpr):
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)
    depth = tl.arange(0, HEAD)
    queries = tl.load(q + rows[:, None] * HEAD + depth[None, :])
    highest = tl.full((64,), -float("inf"), tl.float32)
    mass = tl.zeros((64,), tl.float32)
    total = tl.zeros((64, HEAD), tl.float32)
    for start in range(0, length, 64):
        keys = start + tl.arange(0, 64)
        scores = tl.dot(queries, tl.load(k + keys[None, :] * HEAD + depth[:, None]))
        scores = tl.where(rows[:, None] >= keys[None, :], scores, -1e9)
        higher = tl.maximum(highest, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(highest - higher)
        values = tl.load(v + keys[:, None] * HEAD + depth[None, :])
        total = total * decay[:, None] + tl.dot(weights.to(tl.float16), values)
        mass, highest = mass * decay + tl.sum(weights, 1), higher
    tl.store(out + rows[:, None] * HEAD + depth[None, :], (total / mass[:, None]).to(tl.float16))


@triton.jit
def tma_square(source, out, n):
    target = tl.make_tensor_descriptor(out, [n, n], [n, 1], [64, 64])
    corner = tl.program_id(0) * 64
    block = source.load([corner, corner])
    target.store([corner, corner], tl.dot(block, block).to(tl.float16))


@triton.jit
def tile_products(x, out, n, KIND: tl.constexpr):
    """KIND chooses one way to write it."""
    i = tl.arange(0, 4096).reshape(64, 64)
    for tile in tl.range(n, flatten=KIND == "flattened"):
        weights = tl.load(out + i)
        total = weights + 1
        for step in range(n):
            block = tl.load(x + step * 4096 + i)
            if KIND == "sum_of_products":
                total += tl.sum(block[:, :, None] * total[None, :, :], 1)
            elif KIND == "fp8_chain":
                total = tl.dot(total.to(tl.float8e4nv), block.to(tl.float8e4nv))
            else:
                precision: tl.constexpr = KIND if KIND == "tf32x3" else "tf32"
                total = tl.dot(block, weights, total, precision)
            if KIND == "in_place":
                tl.store(x + step * 4096 + i, total)
            if KIND == "branch" and step == tile:
                tl.store(out + i, total)
                total = tl.full((64, 64), 1.0, tl.float32)
        tl.store(out + tile * 4096 + i, total + 1)
    if KIND == "small_descriptor":
        tl.make_tensor_descriptor(out, [n], [1], [4]).store([0], tl.zeros((4,), tl.float32))


@triton.jit
def deprecated(x, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(x + i, tl.view(tl.load(x + i), (N,)))


@triton.jit
def assembly(x, TEXT: tl.constexpr):
    tl.store(x, tl.inline_asm_elementwise(TEXT, "=r,r", [tl.load(x)], tl.int32, True, 1))


@triton.jit
def checked(x, N: tl.constexpr):
    tl.static_assert(N > 0, "N must be positive")
    tl.store(x, N)


def source(kernel, *types, kind=triton.compiler.ASTSource, **constants):
    signature = dict(zip(kernel.arg_names, types, strict=False))
    if "constexprs" not in inspect.signature(kind).parameters:
        return kind(kernel, signature, constants)
    aligned = {(i,): [["tt.divisibility", 16]] for i, name in enumerate(types) if "<" not in name}
    return kind(kernel, signature | dict.fromkeys(constants, "constexpr"), constants, aligned)


def build(kernel, *types, target=HOPPER, options=None, **constants):
    return triton.compile(source(kernel, *types, **constants), target, options)


def scaled(factor=2, **rest):
    return build(scale, "*fp32", "i32", FACTOR=factor, **rest)


def product(element="*fp16", **rest):
    return build(matmul, element, element, element, "i32", "i32", BLOCK=64, **rest)


def tiles(kind):
    return build(tile_products, "*fp32", "*fp32", "i32", KIND=kind)


def digest(kernel):
    """Of the sections that a GPU loads. The line table is not one: it names the source files."""
    binary, loaded = kernel.kernel, hashlib.sha256()
    table, stride, count = struct.unpack_from("<Q10xHH", binary, 0x28)
    for header in range(table, table + stride * count, stride):
        kind, flags, offset, size = struct.unpack_from("<4xIQ8xQQ", binary, header)
        if flags & SHF_ALLOC or kind == SHT_CUDA_INFO:
            loaded.update(b"%d" % size if kind == SHT_NOBITS else binary[offset : offset + size])
    return loaded.hexdigest()


def exact_digest(kernel):
    return hashlib.sha256(kernel.kernel).hexdigest()


def engine(kernel):
    """Who compiled it: "native", "triton", or "job" for the job's own Triton."""
    return getattr(kernel.metadata, "engine", "job")
