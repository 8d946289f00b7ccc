"""Loads, stores and pointers. The emulator checks bounds and alignment on every access."""

import front_end
import numpy as np
import pytest
import triton
import triton.language as tl
from elements import STORED, TYPES, assert_same, random
from emulated_gpu import WARP_COUNTS


@triton.jit
def padded_copy(x, fill, padded, copy, size, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, i < size, other=tl.load(fill + i))
    tl.store(padded + i, values)
    tl.store(copy + i, tl.load(x + i, i < size), i < size)


def check_padded_copy(gpu, rng, name, size, block):
    blocks = triton.cdiv(size, block)
    x, fill = random(rng, name, size), random(rng, name, blocks * block)
    padded, copy = np.zeros_like(fill), np.zeros_like(x)
    gpu.run(padded_copy, x, fill, padded, copy, size, grid=(blocks,), BLOCK=block)
    assert_same(padded, np.concatenate([x, fill[size:]]))
    assert_same(copy, x)


@pytest.mark.parametrize("size", [1040, 1037])
@pytest.mark.parametrize("name", STORED)
def test_masks_and_other(gpu, rng, name, size):
    check_padded_copy(gpu.using(warps=2, aligned=True), rng, name, size, 1024)


@pytest.mark.parametrize("name", ["i8", "fp16", "fp32", "i64"])
def test_unaligned_pointers(gpu, rng, name):
    check_padded_copy(gpu.using(warps=2, aligned=False), rng, name, 528, 512)


@pytest.mark.parametrize("warps", WARP_COUNTS)
def test_blocks_smaller_than_the_threads(gpu, rng, warps):
    check_padded_copy(gpu.using(warps=warps), rng, "fp32", 21, int(rng.choice([1, 2, 8, 16])))


@triton.jit
def pad_with_constant(x, out, size, OTHER: tl.constexpr):
    i = tl.arange(0, 512)
    tl.store(out + i, tl.load(x + i, i < size, other=OTHER))


@pytest.mark.parametrize(
    ("name", "other"),
    [("i1", 1), ("i8", -3), ("i16", -2), ("i64", -(2**40)), ("bf16", -np.inf), ("fp8e4nv", 1.5)],
)
def test_constant_other(gpu, rng, name, other):
    x, out = random(rng, name, 48), np.zeros(512, TYPES[name])
    gpu.using(warps=1, aligned=True).run(pad_with_constant, x, out, 48, OTHER=other)
    assert_same(out, np.concatenate([x, np.full(464, other, x.dtype)]))


LOAD_HINTS = {
    "cache_modifier='.ca'": ".ca",
    "cache_modifier='.cg'": ".cg",
    "cache_modifier='.cv'": "",
    "eviction_policy='evict_first'": "evict_first",
    "eviction_policy='evict_last'": "evict_last",
    "cache_modifier='.cg', eviction_policy='evict_last'": "",
    "volatile=True": ".volatile",
    "volatile=True, eviction_policy='evict_first'": ".volatile",
}
STORE_HINTS = {
    "cache_modifier='.wb'": ".wb",
    "cache_modifier='.cg'": ".cg",
    "cache_modifier='.cs'": ".cs",
    "cache_modifier='.wt'": ".wt",
    "eviction_policy='evict_first'": "evict_first",
    "eviction_policy='evict_last'": "evict_last",
    "cache_modifier='.cs', eviction_policy='evict_first'": "",
    "mask=None": "",
}


@pytest.mark.parametrize("arch", ["sm_75", "sm_90a"])
def test_cache_hints_reach_the_ptx(gpu, rng, arch):
    lines = ["@triton.jit\ndef kernel(x, out):", "i = tl.arange(0, 256)"]
    for load, store in zip(LOAD_HINTS, STORE_HINTS, strict=True):
        lines += [f"tl.store(out + i, tl.load(x + i, i >= 0, {load}), {store})", "i += 256"]
    x = random(rng, "fp32", 256 * len(LOAD_HINTS))
    out = np.zeros_like(x)
    ptx = gpu.using(arch=arch).run(front_end.define("\n    ".join(lines)), x, out).ptx
    assert_same(out, x)
    for opcode, hints in (("ld.", LOAD_HINTS), ("st.", STORE_HINTS)):
        accesses = " ".join(word for word in ptx.split() if word.startswith(opcode))
        assert [hint for hint in hints.values() if hint not in accesses] == []


@triton.jit
def stream_through(x, out, STEP: tl.constexpr):
    i = tl.arange(0, 8192)
    tl.store(out + i, tl.load(x + i * STEP, eviction_policy="evict_first"))


@pytest.mark.parametrize(("step", "evicts"), [(1, True), (3, False)])
def test_a_line_that_other_warps_need_is_not_evicted_first(gpu, rng, step, evicts):
    x, out = random(rng, "fp16", 8192 * step), np.zeros(8192, np.float16)
    ptx = gpu.using(arch="sm_90a", aligned=True).run(stream_through, x, out, STEP=step).ptx
    assert_same(out, x[::step])
    assert ("evict_first" in ptx) == evicts


@triton.jit
def copy_tile(x, out, rows, columns, stride, R: tl.constexpr, C: tl.constexpr):
    r = tl.program_id(0) * R + tl.arange(0, R)[:, None]
    c = tl.program_id(1) * C + tl.arange(0, C)[None, :]
    inside = (r < rows) & (c < columns)
    tl.store(out + c * rows + r, tl.load(x + r * stride + c, inside), inside)


@pytest.mark.parametrize("sizes", [(48, 80, 96), (48, 70, 80), (37, 64, 67)], ids=str)
def test_tiles_of_a_strided_matrix(gpu, rng, sizes):
    rows, columns, stride = sizes
    x, out = random(rng, "fp16", (rows, stride)), np.zeros((columns, rows), np.float16)
    gpu.using(aligned=True).run(copy_tile, x, out, *sizes, grid=(2, 2), R=32, C=64)
    assert_same(out, x[:, :columns].T)


@triton.jit
def permute_rows(x, sources, targets, out):
    r, c = tl.arange(0, 16), tl.arange(0, 64)[None, :]
    source, target = tl.load(sources + r)[:, None], tl.load(targets + r)[:, None]
    tl.store(out + target * 64 + c, tl.load(x + source * 64 + c, source >= 0, other=-1))


def test_addresses_that_come_from_memory(gpu, rng):
    x, out = random(rng, "fp32", (10, 64)), np.zeros((16, 64), np.float32)
    sources, targets = rng.integers(-3, 10, 16), rng.permutation(16).astype(np.int32)
    gpu.run(permute_rows, x, sources, targets, out)
    assert_same(out[targets], np.where(sources[:, None] >= 0, x[sources], -1))


@triton.jit
def far_offsets(x, out, far):
    i = tl.arange(0, 256)
    tl.store(out + i, tl.load(x - far.to(tl.int64) * 2 + (far + i) + far))


def test_offsets_whose_sum_overflows_32_bits(gpu, rng):
    x = random(rng, "fp64", 256)
    out = np.zeros_like(x)
    gpu.run(far_offsets, x, out, 2**31 - 512)
    assert_same(out, x)


@triton.jit
def cast_pointers(x, y, bytes_out, words_out, chosen):
    i = tl.arange(0, 256)
    tl.store(bytes_out + i, tl.load(x.to(tl.pointer_type(tl.int8)) + 4 + i))
    tl.store(bytes_out + 256 + i, tl.load((x + i).to(tl.pointer_type(tl.int8))))
    moved = ((x + i).to(tl.int64) + 4).to(tl.pointer_type(tl.int32))
    tl.store(words_out + i, tl.load(moved))
    pairs = (x.to(tl.pointer_type(tl.int8)) + i * 4).to(tl.pointer_type(tl.int32))
    tl.store(words_out + 256 + i, tl.load(pairs))
    pointers = tl.trans(tl.reshape(tl.where(i % 3 == 0, x + i, y + i), (8, 32)))
    tl.store(chosen + tl.reshape(i, (32, 8)), tl.load(pointers))


def test_pointer_casts_and_choices(gpu, rng):
    x, y = random(rng, "i32", 257), random(rng, "i32", 256)
    bytes_, words, chosen = np.zeros((2, 256), "i1"), np.zeros((2, 256), "i4"), np.zeros_like(y)
    gpu.using(warps=1, aligned=True).run(cast_pointers, x, y, bytes_, words, chosen)
    assert_same(bytes_, np.stack([x.view(np.int8)[4:260], x[:256].astype(np.int8)]))
    assert_same(words, np.stack([x[1:], x[:-1]]))
    assert_same(chosen, np.where(np.arange(256) % 3 == 0, x[:-1], y).reshape(8, 32).T.ravel())


@triton.jit
def through_a_table(x, table, out):
    i = tl.arange(0, 64)
    tl.store(table + i, (x + 63 - i).to(tl.int64))
    tl.debug_barrier()
    pointers = table.to(tl.pointer_type(tl.pointer_type(tl.float32)))
    tl.store(out + i, tl.load(tl.load(pointers + (i ^ 33))))


@pytest.mark.skipif(front_end.IS_3_9, reason="Triton 3.9 has no pointers to pointers")
def test_pointers_in_memory_and_a_barrier(gpu, rng):
    x, out = random(rng, "fp32", 64), np.zeros(64, np.float32)
    gpu.using(warps=2).run(through_a_table, x, np.zeros(64, np.int64), out)
    assert_same(out, x[63 - (np.arange(64) ^ 33)])


@triton.jit
def update_in_place(x, old, N: tl.constexpr):
    i = tl.arange(0, N)
    before = tl.load(x + i)
    tl.store(x + i, before + 1)
    tl.store(old + i, before)
    tl.store(x + i, tl.load(x + i) * 2)


@pytest.mark.parametrize("size", [1, 16, 1024])
def test_a_load_keeps_its_place_among_stores(gpu, rng, size):
    original = random(rng, "i32", size)
    x, old = original.copy(), np.zeros_like(original)
    gpu.run(update_in_place, x, old, N=size)
    assert_same(old, original)
    assert_same(x, (original + 1) * 2)


@triton.jit
def store_scalar(out, x, value, wanted):
    tl.store(out, value)
    tl.store(out + 1, tl.load(x, wanted, other=value))
    tl.store(out + 2, value, not wanted)


@pytest.mark.parametrize("name", ["i1", "i8", "i16", "u32", "i64", "fp16", "bf16", "fp32", "fp64"])
def test_scalar_arguments_and_masks(gpu, rng, name):
    value, x = TYPES[name](rng.integers(1, 100)), np.zeros(1, TYPES[name])
    compiled = gpu.using(aligned=False).compile(store_scalar, x, x, value, True)
    for wanted, expected in ((True, [value, 0, 0]), (False, [value] * 3)):
        out = np.zeros(3, x.dtype)
        gpu.launch(compiled, out, x[: int(wanted)], value, wanted)
        assert_same(out, np.array(expected, x.dtype))


@triton.jit
def promised(x, starts, out):
    i = tl.arange(0, 256)
    start = tl.load(starts)
    tl.assume(start >= 0)
    runs = tl.max_contiguous(tl.multiple_of(tl.load(starts + i), 8), 8)
    tl.store(out + i, tl.load(x + tl.multiple_of(start, 8) + i) + tl.load(x + runs))


def test_promises_about_values(gpu, rng):
    x, out = random(rng, "i16", 1024), np.zeros(256, np.int16)
    starts = (rng.integers(0, 64, (32, 1)) * 8 + np.arange(8)).ravel().astype(np.int32)
    gpu.using(warps=1).run(promised, x, starts, out)
    assert_same(out, x[starts[0] :][:256] + x[starts])


@triton.jit
def transpose_through_memory(x, scratch, counter, turns):
    rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    flat = tl.arange(0, 1024)
    for _ in range(turns):
        tl.store(scratch + columns * 32 + rows, tl.load(x + rows * 32 + columns))
        count = tl.load(counter)
        tl.store(counter, count + 1)
        tl.store(x + flat, tl.load(scratch + flat) + count)


@pytest.mark.parametrize("warps", WARP_COUNTS[1::2])
def test_a_block_reads_back_what_it_stored(gpu, rng, warps):
    original, counter = random(rng, "i32", (32, 32)), np.ones(1, np.int32)
    x = original.copy()
    gpu.using(warps=warps).run(transpose_through_memory, x, np.zeros_like(x), counter, 3)
    assert counter[0] == 4
    assert_same(x, original.T + 1 + 2 + 3)


@triton.jit
def read_back_rows(x, sums, out):
    rows, columns = tl.arange(0, 8), tl.arange(0, 256)[None, :]
    tl.store(sums + rows, tl.sum(tl.load(x + rows[:, None] * 256 + columns), 1))
    tl.store(out + rows[:, None] * 256 + columns, tl.load(sums + rows[:, None] + columns * 0))
    tl.store(sums + rows, 0)


@pytest.mark.parametrize("warps", WARP_COUNTS[1::2])
def test_a_stored_reduction_is_read_back_by_every_thread(gpu, rng, warps):
    x, out = random(rng, "i32", (8, 256)), np.zeros((8, 256), np.int32)
    gpu.using(warps=warps).run(read_back_rows, x, np.zeros(8, np.int32), out)
    assert_same(out, np.repeat(x.sum(1, np.int32, keepdims=True), 256, 1))


@triton.jit
def read_back_transposed(x, scratch, out, N: tl.constexpr):
    rows, columns = tl.arange(0, N)[:, None], tl.arange(0, N)[None, :]
    tl.store(scratch + rows * N + columns, tl.load(x + rows * N + columns))
    tl.store(out + rows * N + columns, tl.load(scratch + columns * N + rows))
    tl.store(scratch + rows * N + columns, tl.load(x + columns * N + rows))


@pytest.mark.parametrize(("size", "warps"), [(8, 2), (16, 4), (32, 4), (64, 4)])
def test_a_tile_is_read_back_with_its_axes_swapped(gpu, rng, size, warps):
    x = random(rng, "fp32", (size, size))
    scratch, out = np.zeros_like(x), np.zeros_like(x)
    gpu.using(warps=warps).run(read_back_transposed, x, scratch, out, N=size)
    assert_same(out, x.T)
    assert_same(scratch, x.T)


@triton.jit
def through_two_names(a, b, turns):
    i = tl.arange(0, 1024)
    for _ in range(turns):
        tl.store(b + i, tl.load(a + i) + 1)
        tl.store(b + i, tl.load(a + i) * 3)


def test_two_arguments_may_be_one_buffer(gpu, rng):
    original = random(rng, "i32", 1024)
    x = original.copy()
    gpu.run(through_two_names, x, x, 2)
    assert_same(x, original * 9 + 12)


@triton.jit
def guarded_loads(nothing, out, count):
    i = tl.arange(0, 64)
    total = i
    for _ in range(count):
        total += tl.load(nothing + i) + tl.load(nothing)
    total += tl.load(nothing + 1) if count > 0 else 0
    tl.store(out + i, total + tl.load(nothing + i, count > 0, other=0))


def test_loads_that_do_not_run_touch_nothing(gpu):
    out = np.zeros(64, np.int32)
    gpu.run(guarded_loads, np.zeros(0, np.int32), out, 0)
    assert out.tolist() == list(range(64))


@triton.jit
def wait_for_count(counter):
    while tl.load(counter, volatile=True) < 5:
        tl.atomic_add(counter, 1, sem="relaxed")


def test_a_volatile_load_is_repeated(gpu):
    counter = np.zeros(1, np.int32)
    gpu.run(wait_for_count, counter)
    assert counter[0] == 5
