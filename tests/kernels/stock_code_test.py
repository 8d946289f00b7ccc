"""Checks the emulator's model of `wgmma` and TMA against the code that stock Triton generates.

That code is known to be right on hardware. So it must compute what NumPy does, and the emulator
must refuse it once a fence, a wait or a barrier is taken out.
"""

import re
from dataclasses import dataclass, replace

import cpu_emulator
import front_end
import numpy as np
import pytest
import triton
import triton.language as tl
from cpu_emulator import KernelFault
from elements import TYPES, assert_same, small
from placement import Descriptor
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend

pytestmark = pytest.mark.emulator

_HOPPER = GPUTarget("cuda", 90, 32)


@dataclass
class Stock:
    llir: str
    metadata: dict

    def run(self, *arguments, grid=(1,), seed=0):
        cpu_emulator.launch(self.llir, self.metadata, grid, arguments, alignment=16, seed=seed)

    def edited(self, pattern, replacement):
        llir, count = re.subn(pattern, replacement, self.llir)
        assert count, f"Triton's code has no {pattern}"
        return replace(self, llir=llir)

    def without(self, call):
        return self.edited(rf"(?m)^.*call void .*{call}.*$", "")


def stock(kernel, *arguments, warps=4, stages=3, **constants):
    """Runs Triton's stages only as far as LLVM IR, since the later ones take most of the time."""
    backend, steps = make_backend(_HOPPER), {}
    options = backend.parse_options({"num_warps": warps, "num_stages": stages})
    source = front_end.specialize(kernel, arguments, constants, aligned=True)
    module = front_end.to_module(source, options)
    metadata = {"target": _HOPPER, **options.__dict__}
    backend.add_stages(steps, options, source.language)
    for name in ("ttir", "ttgir", "llir"):
        module = steps[name](module, metadata)
    # Triton 3.9 has a newer LLVM than the emulator, which does not know this attribute.
    return Stock(module.replace(" nocreateundeforpoison", ""), metadata)


@triton.jit
def tile(pointer, ROWS: tl.constexpr, COLUMNS: tl.constexpr, STRIDES: tl.constexpr):
    rows, columns = tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    return pointer + rows * STRIDES[0] + columns * STRIDES[1]


@triton.jit
def matmul(a, b, c, depth, SHAPE: tl.constexpr, A: tl.constexpr, B: tl.constexpr):
    M: tl.constexpr = SHAPE[0]
    N: tl.constexpr = SHAPE[1]
    K: tl.constexpr = SHAPE[2]
    total = tl.zeros((M, N), c.dtype.element_ty)
    for k in range(0, depth, K):
        x, y = tl.load(tile(a + k * A[1], M, K, A)), tl.load(tile(b + k * B[0], K, N, B))
        total = tl.dot(x, y, total, out_dtype=c.dtype.element_ty)
    tl.store(tile(c, M, N, (N, 1)), total)


def compile_matmul(rng, name, shape, orders="CF", sum_name="fp32", **options):
    """Returns the code, its arguments and the product. "C" is row-major, and "F" column-major."""
    m, n, k = shape
    depth = 4 * k
    a = np.asarray(small(rng, name, (m, depth), 2), order=orders[0])
    b = np.asarray(small(rng, name, (depth, n), 2), order=orders[1])
    expected = (a.astype(float) @ b.astype(float)).astype(TYPES[sum_name])
    arguments = a, b, np.ones_like(expected), np.int32(depth)
    strides = [tuple(stride // x.itemsize for stride in x.strides) for x in (a, b)]
    code = stock(matmul, *arguments, SHAPE=shape, A=strides[0], B=strides[1], **options)
    return code, arguments, expected


@pytest.mark.parametrize(
    ("name", "sum_name", "shape", "orders", "warps", "stages"),
    [
        # K is contiguous, with swizzles of 32, 64 and 128 bytes, and then with two rows of 128.
        ("fp16", "fp32", (64, 16, 16), "CF", 4, 3),
        ("bf16", "fp32", (128, 32, 32), "CF", 4, 3),
        ("fp16", "fp16", (64, 16, 64), "CF", 4, 1),
        ("fp16", "fp32", (64, 16, 128), "CF", 4, 2),
        # M and N are contiguous, with the same swizzles, and then with N in several rows of 128.
        ("fp16", "fp32", (64, 16, 32), "FC", 4, 3),
        ("bf16", "fp32", (64, 32, 32), "FC", 4, 1),
        ("fp16", "fp32", (128, 64, 32), "FC", 8, 3),
        ("bf16", "fp32", (64, 256, 16), "CC", 4, 3),
        # Two warpgroups split N inside one swizzled row.
        ("fp16", "fp32", (64, 64, 32), "CC", 8, 3),
        ("fp16", "fp32", (64, 32, 32), "CC", 8, 3),
        ("fp16", "fp32", (64, 16, 32), "CC", 8, 3),
        # The other types.
        ("fp32", "fp32", (64, 16, 32), "CF", 4, 3),
        ("fp8e4nv", "fp32", (64, 16, 64), "CF", 4, 3),
        ("fp8e5", "fp32", (64, 32, 32), "CF", 4, 3),
        ("i8", "i32", (64, 32, 128), "CF", 4, 3),
    ],
)
def test_a_matmul(rng, name, sum_name, shape, orders, warps, stages):
    code, arguments, expected = compile_matmul(
        rng, name, shape, orders, sum_name, warps=warps, stages=stages
    )
    assert "wgmma.mma_async" in code.llir
    code.run(*arguments, seed=int(rng.integers(2**32)))
    np.testing.assert_array_equal(arguments[2], expected)


@triton.jit
def chained(a, b, c, out):
    first = tl.dot(tl.load(tile(a, 64, 32, (32, 1))), tl.load(tile(b, 32, 32, (1, 32))))
    second = tl.dot(first.to(c.dtype.element_ty), tl.load(tile(c, 32, 16, (1, 32))))
    tl.store(tile(out, 64, 16, (16, 1)), second)


@pytest.mark.parametrize("name", ["bf16", "fp32", "i8"])
def test_a_left_operand_in_registers(rng, name):
    a, b, c = (small(rng, name, (rows, 32), 1) for rows in (64, 32, 16))
    out = np.ones((64, 16), np.int32 if name == "i8" else np.float32)
    code = stock(chained, a, b, c, out)
    assert re.search(r"wgmma.mma_async[^}]*}, {", code.llir)
    code.run(a, b, c, out)
    np.testing.assert_array_equal(out, a.astype(float) @ b.astype(float).T @ c.astype(float).T)


@triton.jit
def tma_matmul(a, b_pointer, c, depth):
    b = tl.make_tensor_descriptor(b_pointer, [depth, 120], [120, 1], [32, 128])
    total = tl.zeros((64, 128), tl.float32)
    for k in range(0, depth, 32):
        total = tl.dot(a.load([tl.program_id(0) * 64, k]), b.load([k, 0]), total)
    c.store([tl.program_id(0) * 64, 0], total.to(tl.float16))


def test_a_pipelined_matmul_with_descriptors(rng):
    a, b = small(rng, "fp16", (100, 232), 2), small(rng, "fp16", (232, 120), 2)
    c = np.ones((100, 120), np.float16)
    arguments = Descriptor(a, (64, 32)), b, Descriptor(c, (64, 128)), np.int32(232)
    stock(tma_matmul, *arguments).run(*arguments, grid=(2,), seed=5)
    np.testing.assert_array_equal(c, a.astype(float) @ b.astype(float))


def block_of(array, corner, block, fill):
    """The block at `corner`, with `fill` outside the array."""
    margins = [(max(-at, 0), extent) for at, extent in zip(corner, block, strict=True)]
    padded = np.pad(array, margins, constant_values=array.dtype.type(fill))
    return padded[window([max(at, 0) for at in corner], block)]


def window(corner, block):
    return tuple(slice(at, at + extent) for at, extent in zip(corner, block, strict=True))


_THROUGH_REGISTERS = """
@triton.jit
def kernel(source, seen, target):
    block = source.load({corner})
    flat = tl.arange(0, block.numel).reshape(block.shape)
    tl.store(seen + flat, block)
    target.store({place}, flat.to(block.dtype))
"""


@pytest.mark.parametrize(
    ("name", "shape", "block", "corner", "padding"),
    [
        ("i32", (100,), (128,), (-8,), "zero"),
        ("fp16", (13, 8), (16, 8), (-1, 0), "nan"),
        ("bf16", (13, 24), (16, 16), (2, 16), "nan"),
        ("i8", (20, 48), (8, 64), (15, -16), "zero"),
        ("fp32", (3, 7, 40), (2, 8, 64), (2, 1, 4), "nan"),
        ("fp64", (2, 3, 9, 6), (2, 2, 8, 4), (1, -1, 3, 4), "zero"),
        ("i16", (2, 2, 3, 5, 72), (1, 2, 2, 8, 64), (1, 1, 0, 0, 16), "zero"),
    ],
)
def test_blocks_that_cross_the_edges(rng, name, shape, block, corner, padding):
    """Each tile passes through registers, so a wrong swizzle cannot cancel out."""
    x, seen = small(rng, name, shape, 100), np.ones(block, TYPES[name])
    whole = np.ones((*shape[:-1], 2 * shape[-1]), x.dtype)
    expected, place = whole.copy(), [max(at, 0) for at in corner]
    arguments = Descriptor(x, block, padding), seen, Descriptor(whole[..., : shape[-1]], block)
    code = stock(
        front_end.define(_THROUGH_REGISTERS.format(corner=list(corner), place=place)), *arguments
    )
    assert f"cp.async.bulk.tensor.{len(shape)}d" in code.llir
    code.run(*arguments, seed=int(rng.integers(2**32)))
    assert_same(seen, block_of(x, corner, block, np.nan if padding == "nan" else 0))

    stored = expected[..., : shape[-1]][window(place, block)]
    stored[...] = (
        np.arange(seen.size).reshape(block)[tuple(map(slice, stored.shape))].astype(x.dtype)
    )
    assert_same(whole, expected)


@triton.jit
def reduce_into(x, values, KIND: tl.constexpr):
    target = tl.make_tensor_descriptor(x, [7, 24], [24, 1], [8, 16])
    getattr(target, KIND)([1, 16], tl.load(tile(values, 8, 16, (16, 1))))


@pytest.mark.parametrize(
    ("kind", "name", "combine"),
    [
        ("add", "bf16", np.add),
        ("add", "fp32", np.add),
        ("min", "i64", np.minimum),
        ("max", "u32", np.maximum),
        ("and", "i32", np.bitwise_and),
        ("or", "u32", np.bitwise_or),
        ("xor", "u64", np.bitwise_xor),
    ],
)
def test_a_reduction(rng, kind, name, combine):
    x, values = small(rng, name, (7, 24), 50), small(rng, name, (8, 16), 50)
    expected = x.copy()
    expected[1:, 16:] = combine(x[1:, 16:], values[:6, :8])
    stock(reduce_into, x, values, KIND=f"atomic_{kind}").run(x, values)
    assert_same(x, expected)


@pytest.mark.parametrize("kind", ["inc", "dec"])
def test_a_reduction_that_counts(rng, kind):
    """Triton's language has neither, so they replace another operation."""
    x, limits = small(rng, "u32", (7, 24), 3), small(rng, "u32", (8, 16), 3)
    expected, old, limit = x.copy(), x[1:, 16:], limits[:6, :8]
    if kind == "inc":
        expected[1:, 16:] = np.where(old >= limit, 0, old + 1)
    else:
        expected[1:, 16:] = np.where((old == 0) | (old > limit), limit, old - 1)
    code = stock(reduce_into, x, limits, KIND="atomic_or")
    code.edited(r"\.or\.bulk_group", f".{kind}.bulk_group").run(x, limits)
    assert_same(x, expected)


@triton.jit
def column_sums(x, out, rows):
    total = tl.zeros((8, 32), tl.float32)
    for row in tl.range(0, rows, 8, num_stages=3):
        total += x.load([row, 0])
    tl.store(tile(out, 8, 32, (32, 1)), total)


def test_a_pipelined_loop_without_a_dot(rng):
    x, out = small(rng, "fp32", (56, 32)), np.ones((8, 32), np.float32)
    arguments = Descriptor(x, (8, 32)), out, np.int32(56)
    stock(column_sums, *arguments).run(*arguments)
    np.testing.assert_array_equal(out, x.reshape(7, 8, 32).sum(0))


@triton.jit
def transposed_product(a, b, c):
    c.store([0, 0], tl.dot(a.load([0, 0]).T, b.load([0, 0]).T).to(tl.float16).T)


def test_transposed_tiles(rng):
    a, b = small(rng, "fp16", (32, 64)), small(rng, "fp16", (16, 32))
    c = np.ones((16, 64), np.float16)
    arguments = [Descriptor(x, x.shape) for x in (a, b, c)]
    code = stock(transposed_product, *arguments)
    assert re.search(r"stmatrix\S*\.trans", code.llir)
    code.run(*arguments)
    np.testing.assert_array_equal(c, b.astype(float) @ a.astype(float))


@triton.jit
def row_by_row(x, out, count):
    for i in range(count):
        rows = tl.make_tensor_descriptor(x + i * 256, [i + 1, 32], [32, 1], [8, 32])
        tl.store(tile(out + i * 256, 8, 32, (32, 1)), rows.load([0, 0]))


def test_a_tensor_map_that_is_made_again_in_each_iteration(rng):
    x, out = small(rng, "i32", (4, 8, 32)), np.ones((4, 8, 32), np.int32)
    code = stock(row_by_row, x, out, np.int32(4))
    code.run(x, out, np.int32(4))
    assert_same(out, x * np.tri(4, 8, dtype=np.int32)[..., None])
    with pytest.raises(KernelFault, match="has not been acquired"):
        code.without("tensormap::generic.acquire").run(x, out, np.int32(4))


def test_a_pipelined_matmul_needs_each_fence_and_wait(rng):
    code, arguments, _ = compile_matmul(rng, "fp16", (64, 16, 16))
    wait = "wgmma.wait_group.sync.aligned"
    for broken, fault in [
        (code.without("wgmma.fence"), "no wgmma.fence"),
        (code.without("wgmma.commit_group"), "still reads"),
        (code.without("cp.async.wait.group"), "a copy to it has not been waited for"),
        (code.without("barrier.cta"), "race on shared"),
        (code.edited(f"{wait} 1", f"{wait} 2"), "still reads"),
        (code.edited(f"{wait} 0", f"{wait} 1"), "still reads|the wait that retires it"),
    ]:
        with pytest.raises(KernelFault, match=fault):
            broken.run(*arguments)
