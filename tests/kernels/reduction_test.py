"""Reductions and scans."""

import numpy as np
import pytest
import triton
import triton.language as tl
from elements import FLOATS, FP8, INTEGERS, Near, random, small
from emulated_gpu import WARP_COUNTS

SHAPES = [
    (1,),
    (2,),
    (32,),
    (128,),
    (2048,),
    (1, 64),
    (64, 1),
    (2, 512),
    (256, 4),
    (32, 32),
    (4, 8, 16),
    (2, 4, 1, 32),
    (4, 4, 4, 4),
]


@triton.jit
def add(a, b):
    return a + b


@triton.jit
def either(a, b):
    return a | b


@triton.jit
def both(a, b):
    return a & b


@triton.jit
def differ(a, b):
    return a ^ b


@triton.jit
def larger(a, b):
    return tl.where(a.to(tl.float32) > b.to(tl.float32), a, b)


@triton.jit
def larger_or_nan(a, b):
    return tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def smaller_by_branch(a, b):
    result = b
    if a < b:
        result = a
    return result


@triton.jit
def greatest_common_divisor(a, b):
    while b != 0:
        a, b = b, a % b
    return a


@triton.jit
def first(a, b):
    return a


@triton.jit
def compose(scale_a, shift_a, scale_b, shift_b):
    return scale_a * scale_b, shift_a * scale_b + shift_b


@triton.jit
def three_types(any_a, sum_a, max_a, any_b, sum_b, max_b):
    return any_a | any_b, sum_a + sum_b, tl.maximum(max_a, max_b)


@triton.jit
def welford(mean_a, m2_a, count_a, mean_b, m2_b, count_b):
    count = count_a + count_b
    delta = mean_b - mean_a
    share = count_b / count
    return mean_a + delta * share, m2_a + m2_b + delta * delta * count_a * share, count


def backward(scan, x, axis):
    return np.flip(scan(np.flip(x, axis), axis), axis)


def cumsum(x, axis):
    return np.cumsum(x, axis, x.dtype)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_reduce_along_every_axis(gpu, rng, shape):
    x, y = random(rng, "i32", shape), small(rng, "fp32", shape)
    expected = {}
    for axis in [*range(x.ndim), None]:
        expected[f"tl.sum(x, {axis})"] = x.sum(axis, x.dtype)
        expected[f"y - tl.max(y, {axis}, keep_dims=True)"] = y - y.max(axis, keepdims=True)
    gpu.check(expected, x=x, y=y)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_scan_along_every_axis(gpu, rng, shape):
    x = random(rng, "i32", shape)
    expected = {}
    for axis in range(x.ndim):
        expected[f"tl.cumsum(x, {axis})"] = cumsum(x, axis)
        expected[f"tl.cumsum(x, {axis}, reverse=True)"] = backward(cumsum, x, axis)
    gpu.check(expected, x=x)


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_combiners(gpu, rng, name):
    x = random(rng, name, (4, 128))
    sparse = x & np.roll(x, 1) & np.roll(x, 2) & np.roll(x, 3) & np.roll(x, 4) & np.roll(x, 5)
    expected = {
        "tl.reduce(x, 1, add)": x.sum(1, x.dtype),
        "tl.min(x, 1)": x.min(1),
        "tl.max(x, 1)": x.max(1),
        "tl.xor_sum(x, 1)": np.bitwise_xor.reduce(x, 1),
        "tl.reduce(sparse, 1, either)": np.bitwise_or.reduce(sparse, 1),
        "tl.reduce(~sparse, 1, both)": np.bitwise_and.reduce(~sparse, 1),
        "tl.associative_scan(x, 1, add)": cumsum(x, 1),
    }
    gpu.check(expected, x=x, sparse=sparse, add=add, either=either, both=both)


def test_boolean_combiners(gpu, rng):
    x = rng.random((8, 128)) < 0.01
    expected = {
        "tl.reduce(x, 1, either)": x.any(1),
        "tl.reduce(~x, 1, both)": ~x.any(1),
        "tl.reduce(x, 0, differ)": np.logical_xor.reduce(x, 0),
        "tl.associative_scan(x, 1, either)": np.logical_or.accumulate(x, 1),
    }
    gpu.check(expected, x=x, either=either, both=both, differ=differ)


@pytest.mark.parametrize("name", FLOATS)
def test_float_combiners(gpu, rng, name):
    x, holes = small(rng, name, (4, 128), 2), random(rng, name, (4, 128))
    holes[0, rng.integers(128)] = holes[1, 0] = holes[2] = np.nan
    expected = {
        "tl.reduce(x, 1, add)": Near(x.sum(1, x.dtype), 0),
        "tl.associative_scan(x, 1, add)": Near(cumsum(x, 1), 0),
        "tl.max(holes, 1)": np.fmax.reduce(holes, 1),
        "tl.min(holes, 1)": np.fmin.reduce(holes, 1),
        "tl.reduce(holes.to(tl.float32), 1, larger_or_nan)": holes.astype(np.float32).max(1),
    }
    gpu.check(expected, x=x, holes=holes, add=add, larger_or_nan=larger_or_nan)


@pytest.mark.parametrize("name", FP8)
def test_fp8_combiner(gpu, rng, name):
    x = np.abs(random(rng, name, (2, 128)))
    running = np.maximum.accumulate(x.astype(np.float32), 1).astype(x.dtype)
    expected = {"tl.reduce(x, 1, f)": running[:, -1], "tl.associative_scan(x, 1, f)": running}
    gpu.check(expected, x=x, f=larger)


def test_a_sum_of_negative_zeros_is_negative(gpu):
    x = np.full((4, 64), -0.0, np.float32)
    gpu.check({"tl.sum(x, 1)": x[:, 0], "tl.cumsum(x, 1)": x}, x=x)


@pytest.mark.parametrize("warps", WARP_COUNTS)
def test_several_operands(gpu, rng, warps):
    shape, axis = (8, 64), int(rng.integers(2))
    flags, x, y = rng.random(shape) < 0.05, random(rng, "i64", shape), small(rng, "fp16", shape)
    expected = {
        "a": flags.any(axis),
        "b": x.sum(axis),
        "c": y.max(axis),
        f"tl.argmax(y, {axis})": y.argmax(axis).astype(np.int32),
        f"tl.argmin(y, {1 - axis})": y.argmin(1 - axis).astype(np.int32),
    }
    statement = f"a, b, c = tl.reduce((flags, x, y), {axis}, f)"
    gpu.using(warps=warps).check(expected, statement, flags=flags, x=x, y=y, f=three_types)


def test_every_thread_gets_the_same_rounded_result(gpu, rng):
    x = random(rng, "fp32", (2, 512))
    expected = {
        "mean": Near(x.mean(1), 16, floor=1),
        "m2 / count": Near(x.var(1), 16),
        "tl.max(spread, 1) == tl.min(spread, 1)": np.ones(2, bool),
    }
    statements = [
        "mean, m2, count = tl.reduce((x, x * 0, x * 0 + 1), 1, welford)",
        "spread = tl.sum(x, 1)[:, None] + x * 0",
    ]
    gpu.check(expected, *statements, x=x, welford=welford)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("warps", WARP_COUNTS)
def test_a_scan_keeps_the_order_of_its_operands(gpu, rng, warps, reverse):
    scale, shift = random(rng, "i32", (2, 512)) | 1, random(rng, "i32", (2, 512))
    state, states = np.zeros(2, np.int32), np.empty_like(shift)
    for i in range(512)[:: -1 if reverse else 1]:
        states[:, i] = state = state * scale[:, i] + shift[:, i]
    expected = {
        f"tl.associative_scan((scale, shift), 1, compose, {reverse})[1]": states,
        f"tl.associative_scan(shift, 1, first, {reverse})": shift[:, [-reverse] * 512],
    }
    gpu.using(warps=warps).check(expected, scale=scale, shift=shift, compose=compose, first=first)


def test_combiners_with_control_flow(gpu, rng):
    x = (rng.integers(1, 50, (4, 64)) * rng.integers(1, 50, (4, 1))).astype(np.int32)
    expected = {
        "tl.reduce(x, 1, smaller)": x.min(1),
        "tl.associative_scan(x, 1, smaller)": np.minimum.accumulate(x, 1),
        "tl.reduce(x, 1, gcd)": np.gcd.reduce(x, 1),
        "tl.associative_scan(x, 1, gcd)": np.gcd.accumulate(x, 1),
    }
    gpu.check(expected, x=x, smaller=smaller_by_branch, gcd=greatest_common_divisor)


@pytest.mark.parametrize("warps", WARP_COUNTS[::2])
def test_repeated_elements_all_count(gpu, rng, warps):
    row = random(rng, "i32", 16)
    x = np.broadcast_to(row, (64, 16))
    expected = {
        "tl.sum(x, 0)": row * 64,
        "tl.cumsum(x, 0)": cumsum(x, 0),
        "tl.sum(tl.full((256,), 3, tl.int32))": np.int32(768),
        "tl.sum(tl.arange(0, 512) // 64)": np.int32(64 * 28),
        "tl.cumsum(tl.arange(0, 256) // 8, 0)": cumsum(np.arange(256, dtype=np.int32) // 8, 0),
    }
    gpu.using(warps=warps).check(expected, "x = tl.broadcast_to(row[None, :], (64, 16))", row=row)


def test_chains(gpu, rng):
    x = random(rng, "i32", (4, 8, 32))
    rows = x.sum(2, np.int32)
    expected = {
        "tl.max(tl.sum(x, 2), 0)": rows.max(0),
        "tl.cumsum(tl.trans(tl.sum(x, 2)), 0)": cumsum(rows.T, 0),
        "tl.min(tl.cumsum(x, 1), 2)": cumsum(x, 1).min(2),
        "tl.ravel(tl.sum(x, 2)) + x": rows.ravel() + x,
    }
    gpu.check(expected, x=x)
