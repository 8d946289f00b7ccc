"""Loops, branches, calls and assertions."""

import numpy as np
import pytest
import triton
import triton.language as tl
from cpu_emulator import KernelFault
from elements import assert_same, random
from emulated_gpu import WARP_COUNTS

FORMS = ["source", "ttir"]


@triton.jit
def describe_grid(out):
    x, y, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    index = (z * tl.num_programs(1) + y) * tl.num_programs(0) + x
    tl.store(out + index, tl.num_programs(2) * 1000 + z * 100 + y * 10 + x)


def test_program_ids(gpu):
    out = np.zeros((4, 3, 2), np.int32)
    gpu.run(describe_grid, out, grid=(2, 3, 4))
    z, y, x = np.indices(out.shape, np.int32)
    assert_same(out, 4000 + z * 100 + y * 10 + x)


@triton.jit
def loop_bounds(out, start, end, step):
    up, down = start * 0, start * 0
    for i in range(start, end, step):
        up = up * 3 + i
    for i in range(end, start, -3):
        down = down * 3 + i
    tl.store(out, up)
    tl.store(out + 1, down)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_loop_bounds(gpu, dtype):
    def digits(numbers):
        return sum(n * 3**place for place, n in enumerate(reversed(numbers)))

    out = np.zeros(2, dtype)
    compiled = gpu.compile(loop_bounds, out, dtype(1), dtype(1), dtype(1))
    cases = [(0, 5, 1), (3, 3, 1), (9, 2, 1), (-7, 6, 4), (0, 1, 100)]
    for start, end, step in cases + [(2**40, 2**40 + 5, 2)] * (dtype == np.int64):
        gpu.launch(compiled, out, dtype(start), dtype(end), dtype(step))
        assert out.tolist() == [digits(range(start, end, step)), digits(range(end, start, -3))]


@triton.jit
def running_row_sums(x, out, turns):
    rows = tl.arange(0, 16)
    sums = tl.zeros((16,), tl.float32)
    for turn in range(turns):
        tl.store(out + turn * 16 + rows, sums)
        sums += tl.sum(tl.load(x + turn * 4096 + rows[:, None] * 256 + tl.arange(0, 256)), 1)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("warps", [2, 4, 32])
def test_a_row_sum_that_is_stored_before_each_update(gpu, form, warps):
    x, out = np.ones((4, 16, 256), np.float32), np.full((4, 16), -1, np.float32)
    gpu.using(form=form, warps=warps).run(running_row_sums, x, out, 4)
    assert out.tolist() == [[total] * 16 for total in (0, 256, 512, 768)]


@triton.jit
def scan_each_turn(x, out, turns, N: tl.constexpr):
    for turn in range(turns):
        i = turn * N + tl.arange(0, N)
        tl.store(out + i, tl.cumsum(tl.load(x + i), 0))


@pytest.mark.parametrize("warps", WARP_COUNTS)
@pytest.mark.parametrize("size", [8, 32, 512])
def test_a_scan_inside_a_loop(gpu, size, warps):
    x, out = np.ones((3, size), np.float32), np.zeros((3, size), np.float32)
    gpu.using(warps=warps).run(scan_each_turn, x, out, 3, N=size)
    assert out.tolist() == [list(range(1, size + 1))] * 3


@triton.jit
def walk_pointers(x, out, turns, STEP: tl.constexpr):
    i = tl.arange(0, 256)
    pointers, offsets, base = x + i, i, x
    total = tl.zeros((256,), tl.int32)
    for _ in range(turns):
        total += tl.load(pointers) + tl.load(x + offsets) + tl.load(base + i)
        pointers += STEP
        offsets += STEP
        base += STEP
    tl.store(out + i, total + tl.load(pointers))


@pytest.mark.parametrize("step", [1, 2, 256])
def test_pointers_that_lose_alignment_in_a_loop(gpu, rng, step):
    x, out = random(rng, "i32", 256 + 3 * step), np.zeros(256, np.int32)
    gpu.using(warps=2, aligned=True).run(walk_pointers, x, out, 3, STEP=step)
    a, b, c, d = (x[turn * step :][:256] for turn in range(4))
    assert_same(out, 3 * (a + b + c) + d)


@triton.jit
def swap_and_transpose(x, out, outer, inner):
    tile = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    a, b = tl.load(x + tile), tile
    for i in range(outer):
        for _ in tl.range(inner, num_stages=2, loop_unroll_factor=2):
            a, b = tl.trans(b), a + 1
        if i % 2 == 0:
            a += tl.sum(b, 0)[:, None]
    tl.store(out + tile, a - b)


@pytest.mark.parametrize("form", FORMS)
def test_nested_loops_whose_values_change_layout(gpu, rng, form):
    x, out = random(rng, "i32", (32, 32)), np.zeros((32, 32), np.int32)
    gpu = gpu.using(form=form, warps=4)
    compiled = gpu.compile(swap_and_transpose, x, out, 1, 1)
    for outer, inner in [(0, 1), (3, 0), (3, 3)]:
        gpu.launch(compiled, x, out, outer, inner)
        a, b = x, np.arange(1024, dtype=np.int32).reshape(32, 32)
        for i in range(outer):
            for _ in range(inner):
                a, b = b.T, a + 1
            if i % 2 == 0:
                a = a + b.sum(0, np.int32)[:, None]
        assert_same(out, a - b)


@triton.jit
def collatz(x, out):
    i = tl.arange(0, 256)
    n, steps = tl.load(x + i), tl.zeros((256,), tl.int16)
    while tl.max(n) > 1:
        steps += (n > 1).to(tl.int16)
        n = tl.where(n == 1, 1, tl.where(n % 2 == 0, n // 2, 3 * n + 1))
    tl.store(out + i, steps)


def test_a_while_loop_on_a_reduction(gpu, rng):
    steps = np.array([0, 0, 1, 7, 2, 5, 8, 16, 3], np.int16)
    x, out = rng.integers(1, 9, 256), np.zeros(256, np.int16)
    gpu.run(collatz, x, out)
    assert_same(out, steps[x])


@triton.jit
def branch(x, out):
    block, i = tl.program_id(0), tl.arange(0, 256)
    if block == 0:
        return
    values = tl.load(x + i)
    if block == 1:
        values, source = values + tl.sum(values), x + i
    elif block == 2:
        values, source = tl.cumsum(values, 0), x + 1 + i
    else:
        if tl.max(values) > 0 and block == 3:
            tl.store(out + block * 256 + i, -1)
            return
        source = x + 256 - i
    tl.store(out + block * 256 + i, values - tl.min(values) + tl.load(source))


@pytest.mark.parametrize("form", FORMS)
def test_branches_and_early_returns(gpu, rng, form):
    x, out = random(rng, "i32", 257), np.zeros((5, 256), np.int32)
    gpu.using(form=form, warps=2, aligned=True).run(branch, x, out, grid=(5,))
    v = x[:256]
    summed, scanned = v + v.sum(dtype=np.int32), v.cumsum(dtype=np.int32)
    rows = [v * 0, summed - summed.min() + v, scanned - scanned.min() + x[1:], v * 0 - 1]
    assert_same(out, np.stack([*rows, v - v.min() + x[:0:-1]]))


@triton.jit
def centered_or_negated(values, negate):
    if negate:
        return -values, 0
    largest = tl.max(values)
    return values - largest, largest


@triton.jit(noinline=True)
def sum_of_row(x, row):
    return tl.sum(tl.load(x + row * 256 + tl.arange(0, 256))), row + 1


@triton.jit
def call_helpers(x, out, rows):
    i = tl.arange(0, 256)
    for row in range(rows):
        values, largest = centered_or_negated(tl.load(x + row * 256 + i), row == 1)
        total, following = sum_of_row(x, row)
        tl.store(out + row * 256 + i, values + largest * 2 + total * following)


@pytest.mark.parametrize("form", FORMS)
def test_calls(gpu, rng, form):
    x, out = random(rng, "i32", (3, 256)), np.zeros((3, 256), np.int32)
    gpu.using(form=form).run(call_helpers, x, out, 3)
    expected = x + x.max(1, keepdims=True)
    expected[1] = -x[1]
    assert_same(out, expected + (x.sum(1) * [1, 2, 3]).astype(np.int32)[:, None])


BRANCHING_LOOP = """
module {
  tt.func public @powers(%out: !tt.ptr<i32>, %limit: i32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %unset = ub.poison : tensor<64xi32>
    %range = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
    cf.br ^turn(%zero, %range, %unset : i32, tensor<64xi32>, tensor<64xi32>)
  ^turn(%n: i32, %values: tensor<64xi32>, %previous: tensor<64xi32>):
    %doubled = arith.addi %values, %values : tensor<64xi32>
    %next = arith.addi %n, %one : i32
    %again = arith.cmpi slt, %n, %limit : i32
    cf.cond_br %again, ^turn(%next, %doubled, %values : i32, tensor<64xi32>, tensor<64xi32>), ^end
  ^end:
    %base = tt.splat %out : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %pointers = tt.addptr %base, %range : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    tt.store %pointers, %previous : tensor<64x!tt.ptr<i32>>
    tt.return
  }
}
"""


def test_a_loop_of_plain_branches(gpu):
    out = np.zeros(64, np.int32)
    gpu.run(BRANCHING_LOOP, out, 4)
    assert out.tolist() == list(range(0, 512, 8))


@triton.jit
def checked(x, limit, N: tl.constexpr):
    values = tl.load(x + tl.arange(0, N))
    tl.device_assert(limit != 0, "no limit")
    tl.device_assert(values < limit, 'a "value" is 100% too large')
    tl.store(x, tl.sum(values))


@pytest.mark.parametrize("size", [4, 1024])
@pytest.mark.emulator
def test_assertions(gpu, rng, size):
    gpu, x = gpu.using(options={"debug": True}), np.ones(size, np.int32)
    compiled = gpu.compile(checked, x, 2, N=size)
    gpu.launch(compiled, x, 2)
    assert x[0] == size
    with pytest.raises(KernelFault, match="ABORTED.*`no limit`"):
        gpu.launch(compiled, x, 0)

    line = checked.fn.__code__.co_firstlineno + 4
    for culprit in (0, rng.integers(size), size - 1):
        x = (np.arange(size) == culprit).astype(np.int32)
        with pytest.raises(KernelFault, match=f':{line}: .*`a "value" is 100% too large`'):
            gpu.launch(compiled, x, 1)


@triton.jit
def checked_add(a, b):
    tl.device_assert(a + b <= 48, "too much")
    return a + b


@pytest.mark.parametrize("warps", WARP_COUNTS[::2])
@pytest.mark.emulator
def test_an_assertion_in_a_combiner_sees_only_real_operands(gpu, warps):
    """Lanes that combine copies or garbage, only to drop the result, must not raise it."""
    gpu, x = gpu.using(warps=warps, options={"debug": True}), np.zeros(256, np.int32)
    x[:48] = 1
    expected = {"tl.reduce(x, 0, f)": np.int32(48), "tl.reduce(y, 0, f)": np.int32(48)}
    expected["tl.associative_scan(x, 0, f)"] = x.cumsum(dtype=np.int32)
    expected["tl.associative_scan(y, 0, f, True)"] = np.array([48, 36, 24, 12], np.int32)
    gpu.check(expected, x=x, y=np.full(4, 12, np.int32), f=checked_add)
    with pytest.raises(KernelFault, match="too much"):
        gpu.check({"tl.reduce(x, 0, f)": np.int32(96)}, x=2 * x, f=checked_add)
