"""Kernels that go wrong if the compiler assumes more about them than Triton does."""

import numpy as np
import pytest
import triton
import triton.language as tl
from cpu_emulator import KernelFault
from elements import assert_same, quotient, random, small
from placement import Sparse


@triton.jit
def square(SIDE: tl.constexpr):
    return tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]


def exact_product(a, b):
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int32)


@pytest.fixture
def pipelining(gpu):
    """Settings under which a loop's loads are copied ahead, wherever that is allowed."""
    arch = gpu.arch if gpu.arch != "sm_75" else "sm_80"
    return gpu.using(arch=arch, warps=4, aligned=True, options={"num_stages": 3})


# Hints that are false in the last block.


@triton.jit
def repeat_rows(x, out, HEIGHT: tl.constexpr, CLAMP: tl.constexpr):
    place, column = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64)[None, :]
    row = tl.minimum(place, HEIGHT - 1) if CLAMP else place % HEIGHT
    row = tl.max_contiguous(tl.multiple_of(row, 64), 64)
    tl.store(out + place[:, None] * 64 + column, tl.load(x + row[:, None] * 64 + column))


@pytest.mark.parametrize(("height", "clamp"), [(100, False), (3, False), (77, True)])
def test_rows_that_are_not_as_contiguous_as_promised(gpu, rng, height, clamp):
    x, out = random(rng, "i32", (height, 64)), np.zeros((128, 64), np.int32)
    gpu.using(warps=4).run(repeat_rows, x, out, grid=(2,), HEIGHT=height, CLAMP=clamp)
    assert_same(out, x.take(range(128), 0, mode="clip" if clamp else "wrap"))


@triton.jit
def repeat_vector(x, out, size):
    place = tl.arange(0, 1024)
    tl.store(out + place, tl.load(x + tl.max_contiguous(tl.multiple_of(place % size, 1024), 1024)))


def test_a_hint_that_holds_only_within_each_vector(gpu, rng):
    x, out = random(rng, "fp32", 100), np.zeros(1024, np.float32)
    gpu.using(warps=1, aligned=True).run(repeat_vector, x, out, 100)
    assert_same(out, np.resize(x, 1024))


@triton.jit
def grouped_rows(x, groups, out):
    place, column = tl.arange(0, 32), tl.arange(0, 128)[None, :]
    group = tl.max_constancy(tl.load(groups + place), 32)
    tl.store(out + place[:, None] * 128 + column, tl.load(x + group[:, None] * 128 + column))


def test_rows_that_are_not_as_constant_as_promised(gpu, rng):
    x, out = random(rng, "i32", (2, 128)), np.zeros((32, 128), np.int32)
    groups = (np.arange(32) >= 27).astype(np.int32)
    gpu.using(warps=2).run(grouped_rows, x, groups, out)
    assert_same(out, x[groups])


@triton.jit
def template_matmul(a, b, out, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    """The hints of Inductor's template. The store has no mask, to show which rows were read."""
    down, across = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64)
    row = tl.max_contiguous(tl.multiple_of(down % M, 64), 64)[:, None]
    column = tl.max_contiguous(tl.multiple_of(across % N, 64), 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, K, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(a + row * K + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * N + column), total)
    tl.store(out + down[:, None] * 64 + across[None, :], total.to(tl.int32))


@pytest.mark.parametrize(("m", "n"), [(100, 64), (128, 40)])
def test_a_matmul_that_wraps_its_last_tile(pipelining, rng, m, n):
    a, b = small(rng, "fp16", (m, 128)), small(rng, "fp16", (128, n))
    out = np.zeros((128, 64), np.int32)
    pipelining.run(template_matmul, a, b, out, grid=(2,), M=m, N=n, K=128)
    assert_same(out, exact_product(a, b)[np.arange(128) % m][:, np.arange(64) % n])


# Offsets that wrap in 32 bits.


def rows_at(rng, starts, width):
    """Rows of bytes, and a pointer that has each of them at its start."""
    rows = random(rng, "i8", (len(starts), width))
    offsets = (np.array(starts, np.int64)[:, None] + np.arange(width)).ravel()
    return rows, Sparse(np.sort(offsets), rows.ravel()[np.argsort(offsets)])


@triton.jit
def far_rows(x, out, count, PITCH: tl.constexpr, REVERSE: tl.constexpr):
    place, column = tl.arange(0, 16)[:, None], tl.arange(0, 512)[None, :]
    row = 15 - place if REVERSE else place
    tl.store(out + place * 512 + column, tl.load(x + row * PITCH + column, row < count, 0))


@pytest.mark.parametrize("reverse", [True, False])
@pytest.mark.parametrize("count", [2, 16])
def test_rows_whose_offsets_wrap(gpu, rng, count, reverse):
    """With two rows, only offsets that are masked off wrap."""
    rows, x = rows_at(rng, np.arange(count, dtype=np.int32) << 28, 512)
    out, expected = np.ones((16, 512), np.int8), np.zeros((16, 512), np.int8)
    expected[:count] = rows
    gpu.using(warps=1).run(far_rows, x, out, count, PITCH=1 << 28, REVERSE=reverse)
    assert_same(out, expected[::-1] if reverse else expected)


@triton.jit
def stride_on(x, out, turns):
    column = tl.arange(0, 256)
    offsets = column + (2**31 - 384)
    for turn in range(turns):
        tl.store(out + turn * 256 + column, tl.load(x + offsets))
        offsets += 256


def test_offsets_that_wrap_in_the_middle_of_a_later_iteration(gpu, rng):
    halves, x = rows_at(rng, (2**31 - 384 + 128 * np.arange(6)).astype(np.int32), 128)
    out = np.zeros_like(halves)
    gpu.using(warps=1).run(stride_on, x, out, 3)
    assert_same(out, halves)


@triton.jit
def hash_into(table, out, first, FACTOR: tl.constexpr, STEP: tl.constexpr, DIVIDE: tl.constexpr):
    program, lane = tl.program_id(0), tl.arange(0, 128)
    if program >= first:
        key = program * FACTOR + lane * STEP
        place = key // (1 << 20) if DIVIDE else key % 4096
        tl.store(out + (program - first) * 128 + lane, tl.load(table + place))


@pytest.mark.parametrize(
    ("first", "factor", "step", "divide"),
    [
        (254, 1 << 23, 3, False),
        (254, 1 << 23, 1, False),
        (254, 1 << 23, 1, True),
        (65534, 1 << 15, 2, False),
        (2**31 - 5, 1 << 12, 5, False),
    ],
)
def test_a_key_that_turns_negative_in_a_late_program(gpu, rng, first, factor, step, divide):
    if gpu.on_device and first > 1 << 20:
        pytest.skip("a GPU would run the whole grid")
    if (first + 4) * gpu.cluster_size >= 2**31:
        gpu = gpu.using(ctas=1)  # A grid cannot have that many blocks.
    table, out = random(rng, "i32", 8192), np.zeros((4, 128), np.int32)
    programs = np.arange(first, first + 4)
    launch = {"grid": (first + 4,), "programs": programs[:, None]}
    constants = {"FACTOR": factor, "STEP": step, "DIVIDE": divide}
    gpu.using(warps=1).run(hash_into, Sparse.around(table), out, first, **launch, **constants)
    keys = (programs[:, None] * factor + np.arange(128) * step).astype(np.int32)
    assert_same(out, table[4096 + (quotient(keys, 1 << 20) if divide else np.fmod(keys, 4096))])


# Loads that must not be prefetched past a store.


@triton.jit
def accumulate(a, b, state, other, turns, keep, NEXT: tl.constexpr):
    tile = square(64)
    source, target = state, other
    if NEXT == "chosen":
        target = tl.where(keep != 0, state, other)
    for turn in range(turns):
        product = tl.dot(tl.load(a + turn * 4096 + tile), tl.load(b + turn * 4096 + tile))
        # The absolute value keeps the load from becoming the dot's accumulator.
        tl.store(target + tile, tl.load(source + tile) + tl.abs(product))
        if NEXT == "swapped":
            source, target = target, source


@pytest.mark.parametrize("target", ["swapped", "aliased", "chosen"])
def test_a_sum_that_lives_in_memory(pipelining, rng, target):
    a, b = small(rng, "fp16", (2, 6, 64, 64), 3)
    state = np.zeros((64, 64), np.float32)
    other = state if target == "aliased" else np.zeros_like(state)
    pipelining.run(accumulate, a, b, state, other, 6, 1, NEXT=target)
    assert_same(state, abs(exact_product(a, b)).sum(0).astype(np.float32))


@triton.jit
def chain(source, target, weights, turns, STEP: tl.constexpr):
    tile = square(32)
    for turn in range(turns):
        left = tl.load(source + turn * STEP + tile)
        product = tl.dot(left, tl.load(weights + turn * 1024 + tile))
        tl.store(target + turn * STEP + tile, product.to(tl.int32) & 3)


@pytest.mark.parametrize(("distance", "stages"), [(0, 1), (1, 1), (1, 2), (2, 2), (2, 3)])
def test_an_operand_that_an_earlier_iteration_stored(pipelining, rng, distance, stages):
    """The target is a view of the source, `distance` tiles further on.

    With any more stages, Triton would load an operand before it is stored.
    """
    pipelining = pipelining.using(options=pipelining.options | {"num_stages": stages})
    x, weights = small(rng, "fp16", (7, 32, 32)), small(rng, "fp16", (5, 32, 32))
    expected, moves = x.copy(), int(distance > 0)
    for turn, matrix in enumerate(weights):
        expected[turn * moves + distance] = exact_product(expected[turn * moves], matrix) & 3
    pipelining.run(chain, x, x[distance:], weights, 5, STEP=1024 * moves)
    assert_same(x, expected)


# One buffer under two names.


@triton.jit
def transpose(x, out, SIDE: tl.constexpr):
    tile = tl.program_id(0) * SIDE * SIDE + square(SIDE)
    tl.store(out + tile, tl.load(x + tile).T)


@pytest.mark.parametrize(("side", "warps"), [(32, 4), (16, 1), (64, 8)])
def test_a_transpose_in_place(gpu, rng, side, warps):
    # On a GPU, only a few of many programs would lose the race.
    count = 8192 * 32 // side if gpu.on_device else 2
    x = random(rng, "i32", (count, side, side))
    expected = x.swapaxes(1, 2).copy()
    gpu.using(warps=warps).run(transpose, x, x, grid=(count,), SIDE=side)
    assert_same(x, expected)


@triton.jit
def reverse(x, out):
    place = tl.arange(0, 1024)
    tl.store(out + place, tl.load(x + (1023 - place)))


def test_a_reversal_in_place(gpu, rng):
    x = random(rng, "i16", 1024)
    expected = x[::-1].copy()
    gpu.using(warps=4).run(reverse, x, x)
    assert_same(x, expected)


@triton.jit
def subtract_first(x, out):
    place = tl.arange(0, 512)
    tl.store(out + place, tl.load(x + place) - tl.load(x))


def test_a_scalar_that_is_overwritten_through_another_name(gpu, rng):
    x = random(rng, "i32", 512)
    expected = x - x[0]
    gpu.using(warps=4).run(subtract_first, x, x)
    assert_same(x, expected)


@triton.jit
def subtract_sum(x, out):
    place = tl.arange(0, 512)
    values = tl.load(x + place)
    tl.store(out + place, values - tl.sum(values))


@pytest.mark.parametrize("warps", [1, 4])
def test_a_reduction_orders_overlapping_views(gpu, rng, warps):
    x = random(rng, "i32", 515)
    expected = np.append(x[:3], x[:512] - x[:512].sum(dtype=np.int32))
    gpu.using(warps=warps).run(subtract_sum, x, x[3:])
    assert_same(x, expected)


@triton.jit
def write_then_read(first, second, out, flag):
    tile = square(32)
    target = first if flag != 0 else out
    tl.store(target + tile, tile)
    tl.store(out + tile, tl.load(second + (1023 - tile)))


def test_a_store_through_a_chosen_pointer_is_read_through_another_name(gpu):
    x, out = np.zeros(1024, np.int32), np.zeros(1024, np.int32)
    gpu.using(warps=4).run(write_then_read, x, x, out, 1)
    assert_same(out, np.arange(1024, dtype=np.int32)[::-1])


@triton.jit
def scatter(places, out):
    lane = tl.arange(0, 128)
    tl.store(out + tl.load(places + lane), lane)


@pytest.mark.emulator
def test_a_scatter_with_duplicates_is_a_race_unless_the_test_allows_it(gpu):
    places, out = np.arange(128, dtype=np.int32) % 64, np.zeros(64, np.int32)
    compiled = gpu.using(warps=4).compile(scatter, places, out)
    with pytest.raises(KernelFault, match="race on global byte"):
        gpu.launch(compiled, places, out)
    gpu.using(detect_races=False).launch(compiled, places, out)
    assert_same(out % 64, places[:64])


# An assertion on a tensor fires before the access that it guards.


@triton.jit
def checked_rows(rows, height):
    row = tl.load(rows + tl.arange(0, 128))
    tl.device_assert((row >= 0) & (row < height), "no such row")
    return row


@triton.jit
def guarded_elements(x, rows, out, height):
    tl.store(out + tl.arange(0, 128), tl.load(x + checked_rows(rows, height) * 32))


@triton.jit
def guarded_rows(x, rows, out, height):
    """The threads that check a row are not those that load it."""
    column = tl.arange(0, 32)[None, :]
    values = tl.load(x + checked_rows(rows, height)[:, None] * 32 + column)
    tl.store(out + tl.arange(0, 128)[:, None] * 32 + column, values)


@triton.jit
def guarded_stores(x, rows, out, height):
    tl.store(x + checked_rows(rows, height)[None, :] * 32 + tl.arange(0, 32)[:, None], 1.0)


@triton.jit
def guarded_operands(x, rows, out, height):
    """A copy that ran ahead of its iteration would also run ahead of the assertion."""
    column, total = tl.arange(0, 32)[None, :], tl.zeros((128, 32), tl.float32)
    for turn in range(4):
        left = tl.load(x + checked_rows(rows + turn * 128, height)[:, None] * 32 + column)
        total = tl.dot(left, tl.load(x + turn * 1024 + square(32)), total)
    tl.store(out + tl.arange(0, 128)[:, None] * 32 + column, total)


@pytest.mark.parametrize(
    ("kernel", "turns"),
    [(guarded_elements, 1), (guarded_rows, 1), (guarded_stores, 1), (guarded_operands, 4)],
    ids=["elements", "rows", "stores", "operands"],
)
def test_an_assertion_fires_before_the_access_that_it_guards(pipelining, rng, kernel, turns):
    gpu = pipelining.using(options=pipelining.options | {"debug": True})
    x, out = small(rng, "fp16", (128, 32)), np.zeros((128, 32), np.float32)
    rows = np.array([rng.permutation(128) for _ in range(turns)], np.int32)
    compiled = gpu.compile(kernel, x, rows, out, 128)
    gpu.launch(compiled, x, rows, out, 128)
    if gpu.on_device:
        return  # A failed assertion would break the context for all later tests.
    # Each launch runs the warps in another order.
    for culprit in rng.integers(128, size=8):
        bad = rows.copy()
        bad[-1, culprit] = 1 << 20
        with pytest.raises(KernelFault, match="ABORTED.*no such row"):
            gpu.launch(compiled, x, bad, out, 128)
