"""Block pointers and tensor descriptors."""

import front_end
import numpy as np
import pytest
import triton
import triton.language as tl
from dot_test import product
from elements import assert_same, random, small

has_block_pointers = pytest.mark.skipif(front_end.IS_3_9, reason="Triton 3.9 has none")


def block_of(array, corner, shape, padding=0):
    """What a window shows, which may reach past the array on any side."""
    margin = max(shape) + max(map(abs, corner))
    padded = np.pad(array, margin, constant_values=padding)
    return padded[
        tuple(slice(margin + c, margin + c + n) for c, n in zip(corner, shape, strict=True))
    ]


@triton.jit
def moved(window, by, downward):
    if downward:
        return tl.advance(window, (by, 0))
    return tl.advance(window, (0, by))


@triton.jit
def walk(x, out, rows, columns, turns, PADDING: tl.constexpr):
    source = tl.make_block_ptr(x, (rows, columns), (columns, 1), (-3, -16), (8, 32), (1, 0))
    target = tl.make_block_ptr(out, (turns * 8, 30), (1, turns * 8), (0, 0), (8, 32), (0, 1))
    turn = 0
    while turn < turns:
        values = tl.load(source, boundary_check=(0, 1), padding_option=PADDING)
        tl.store(target, values, boundary_check=(1,))
        source = moved(source, 16, turn % 2 == 1)
        target = tl.advance(target, (8, 0))
        turn += 1


@has_block_pointers
@pytest.mark.parametrize(("name", "padding"), [("fp16", "nan"), ("i8", "zero"), ("fp64", "")])
@pytest.mark.parametrize("columns", [32, 23])
def test_block_pointers_through_calls_and_loops(gpu, rng, name, padding, columns):
    x, out = random(rng, name, (19, columns)), random(rng, name, (30, 32))
    # Triton's first stage cannot take them through such a loop.
    gpu.using(form="source").run(walk, x, out, 19, columns, 4, PADDING=padding)
    corners, outside = [(-3, -16), (-3, 0), (13, 0), (13, 16)], np.nan if padding == "nan" else 0
    assert_same(out.T, np.vstack([block_of(x, corner, (8, 30), outside) for corner in corners]))


@triton.jit
def multiply_blocks(a, b, out, m, n, k):
    left = tl.make_block_ptr(a, (m, k), (k, 1), (0, 0), (32, 16), (1, 0))
    right = tl.make_block_ptr(b, (k, n), (1, k), (0, 0), (16, 32), (0, 1))
    total = tl.zeros((32, 32), tl.float32)
    for _ in range(0, k, 16):
        total += tl.dot(tl.load(left, boundary_check=(0, 1)), tl.load(right, boundary_check=(0, 1)))
        left, right = tl.advance(left, (0, 16)), tl.advance(right, (16, 0))
    result = tl.make_block_ptr(out, (m, n), (n, 1), (0, 0), (32, 32), (1, 0))
    tl.store(result, total, boundary_check=(0, 1))


@triton.jit
def multiply_described(a, b, out, m, n, k):
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [32, 16])
    right = tl.make_tensor_descriptor(b, [n, k], [k, 1], [32, 16])
    total = tl.zeros((32, 32), tl.float32)
    for done in range(0, k, 16):
        total = tl.dot(left.load([0, done]), right.load([0, done]).T, total)
    tl.make_tensor_descriptor(out, [m, n], [n, 1], [32, 32]).store([0, 0], total)


@pytest.mark.parametrize(
    "kernel",
    [pytest.param(multiply_blocks, marks=has_block_pointers), multiply_described],
    ids=["blocks", "descriptors"],
)
def test_windows_are_copied_in_whole_chunks(gpu, rng, kernel):
    a, b, out = small(rng, "fp16", (27, 80)), small(rng, "fp16", (20, 80)), np.ones((27, 20), "f4")
    gpu = gpu.using(arch="sm_90a", aligned=True, options={"enable_tma": False})
    compiled = gpu.run(kernel, a, b, out, 27, 20, 80)
    assert_same(out, (product(a, b.T) + 0.0).astype(np.float32))
    assert "cp.async.cg" in compiled.ptx
    assert "ld.global" not in compiled.ptx


@triton.jit
def from_the_host(source, out, first):
    i = tl.arange(0, 256).reshape(2, 8, 16)
    tl.store(out + i, source.load([first, 3, 16]))


@pytest.mark.parametrize("pads_with_nan", [False, True])
def test_a_descriptor_from_the_host(gpu, rng, pads_with_nan):
    x, out = random(rng, "fp32", (3, 9, 24)), np.ones((2, 8, 16), np.float32)
    gpu = gpu.using(
        options={"enable_tma": False}
    )  # With TMA, the launch passes a tensor map instead.
    compiled = gpu.compile(from_the_host, "tensordesc<fp32[2,8,16]>", out, 2)
    shape, strides = np.int64(x.shape), np.int64(x.strides) // 4
    for rounds in [[False], [True]] if front_end.IS_3_9 else [[]]:
        fields = x, *shape, *strides, pads_with_nan, *rounds, *np.int32(shape), *strides
        gpu.launch(compiled, *fields, out, 2)
        expected = x.astype(np.float16).astype(np.float32) if any(rounds) else x
        assert_same(out, block_of(expected, (2, 3, 16), out.shape, np.nan if pads_with_nan else 0))


@triton.jit
def overlapping_stores(x, count):
    target = tl.make_tensor_descriptor(x, [64], [1], [16])
    for i in range(count):
        target.store([2 * i], tl.full([16], 1, tl.int64) * i)


def test_a_descriptors_stores_keep_their_order(gpu):
    """Plain stores through these offsets would race in Triton, but its TMA stores do not."""
    x = np.full(64, -1, np.int64)
    gpu.using(warps=4, options={"enable_tma": False}).run(overlapping_stores, x, 5)
    assert x.tolist() == [0, 0, 1, 1, 2, 2, 3, 3] + [4] * 16 + [-1] * 40


@triton.jit
def reduce_into(x, values, rows, KIND: tl.constexpr):
    target = tl.make_tensor_descriptor(x, [rows, 24], [24, 1], [8, 16])
    block = tl.load(values + tl.arange(0, 128).reshape(8, 16))
    getattr(target, KIND)([1, 16], block)


@pytest.mark.parametrize(
    ("kind", "name", "combine"),
    [
        ("add", "fp16", np.add),
        ("add", "i32", np.add),
        ("max", "u32", np.maximum),
        ("min", "i64", np.minimum),
        ("xor", "u32", np.bitwise_xor),
    ],
)
def test_reductions_into_a_descriptor(gpu, rng, kind, name, combine):
    x, values = random(rng, name, (6, 24)), random(rng, name, (8, 16))
    expected = x.copy()
    expected[1:, 16:] = combine(x[1:, 16:], values[:5, :8])
    gpu.run(reduce_into, x, values, 6, KIND=f"atomic_{kind}")
    assert_same(x, expected)


@triton.jit
def move_rows(x, out, sources, targets, rows):
    i = tl.arange(0, 8)
    block = tl.make_tensor_descriptor(x, [rows, 24], [24, 1], [1, 16]).gather(
        tl.load(sources + i), 16
    )
    tl.make_tensor_descriptor(out, [rows, 24], [24, 1], [1, 16]).scatter(
        block, tl.load(targets + i), 0
    )


def test_gather_and_scatter(gpu, rng):
    x, out = random(rng, "i32", (10, 24)), random(rng, "i32", (10, 24))
    sources, targets = np.int32([3, 3, -1, 9, 10, 0, 7, 1]), np.int32([0, 9, 2, 12, 4, 5, 1, 8])
    expected = out.copy()
    for source, target in zip(sources, targets, strict=True):
        expected[target : target + 1, :16] = block_of(x, (source, 16), (1, 16))
    gpu.run(move_rows, x, out, sources, targets, 10)
    assert_same(out, expected)
