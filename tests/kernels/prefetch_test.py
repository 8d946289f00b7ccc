"""Loads that run ahead of a loop's writes, and in loops with no dot."""

import textwrap

import front_end
import numpy as np
import pytest
import triton
import triton.language as tl
from dot_test import product
from elements import assert_same, small
from triton.backends.compiler import GPUTarget


def is_pipelined(compiled):
    return "tt.tile.nth" in compiled.layout


@triton.jit
def chunked_scan(keys, values, states, chunks, N: tl.constexpr):
    """Linear attention's state: each chunk stores it, and then adds to it."""
    i = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    state = tl.zeros((N, N), tl.float32)
    for _ in range(chunks):
        tl.store(states + i, state)
        state = tl.dot(tl.load(keys + i).T, tl.load(values + i) * 2, state)
        keys, values, states = keys + N * N, values + N * N, states + N * N


@pytest.mark.parametrize(("side", "stages", "chunks"), [(64, 2, 3), (64, 3, 5), (64, 4, 2)])
def test_loads_pass_the_stores_of_other_tensors(gpu, rng, side, stages, chunks):
    keys, values = (small(rng, "fp16", (chunks, side, side)) for _ in range(2))
    states = np.ones(keys.shape, np.float32)
    gpu = gpu.using(options={"num_stages": stages}, aligned=True, warps=min(gpu.warps, 8))
    compiled = gpu.run(chunked_scan, keys, values, states, chunks, N=side)
    steps = product(keys.transpose(0, 2, 1), values * 2)
    assert_same(states, (steps.cumsum(0) - steps + 0.0).astype(np.float32))
    assert is_pipelined(compiled) == (compiled.metadata["target"]["arch"] >= 80)


@triton.jit
def scale_rows(x, out, rows, STAGES: tl.constexpr):
    i = tl.arange(0, 512)
    for row in tl.range(rows, num_stages=STAGES):
        values = tl.load(x + row * 400 + i, i < 400, -9.0)
        tl.store(out + row * 400 + i, values * tl.max(values), i < 400)


@pytest.mark.parametrize("stages", [None, 1, 3])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_loop_with_no_dot_asks_for_its_stages(gpu, rng, stages, in_place):
    x = small(rng, "fp32", (5, 400))
    out, expected = x if in_place else np.ones_like(x), x * x.max(1, keepdims=True)
    compiled = gpu.using(arch="sm_90a").run(scale_rows, x, out, 5, STAGES=stages)
    assert_same(out, expected)
    assert is_pipelined(compiled) == (stages == 3)


RECURRENCE = """
    @triton.jit
    def kernel(x, alias, weights, zeros, turns):
        rows, columns = tl.arange(0, {side})[:, None], tl.arange(0, {side})[None, :]
        i, SIZE = rows * {side} + columns, {side} * {side}
        w, pointers, before, last = tl.load(weights + i), x + i, 0, 0
        twin = w
        for _ in tl.range(turns - 4, {outer_hints}):
            for turn in tl.range(turns, {hints}):
                s = {load}
                tl.store({target} + (turn + {distance}) * SIZE + i, ({result}).to(tl.int32) & 3)
                {extra}
        tl.store(zeros, before)
    """
PLAIN = {
    "element": "fp16",
    "side": 32,
    "outer_hints": "",
    "hints": "",
    "load": "tl.load(x + turn * SIZE + i)",
    "target": "alias",
    "result": "tl.dot(s, w)",
    "extra": "pass",
}
RESULTS = {
    "tl.dot(s, w)": product,
    "tl.dot(w, s * 2)": lambda s, w: product(w, s * 2),
    "tl.dot(w, w, s.to(tl.float32))": lambda s, w: product(w, w) + s,
    "tl.dot(s, w, s)": lambda s, w: product(s, w) + s,
    "tl.dot(s, s)": lambda s, w: product(s, s),
    "tl.dot(s * 2, s)": lambda s, w: product(s * 2, s),
    "s + w": np.add,
}
BLOCK = "tl.make_block_ptr(x, (1024, 32), (32, 1), (turn * 32, 0), (32, 32), (1, 0))"
EARLY = {
    "plain": {},
    "wide": {"element": "fp32", "load": "tl.load(x + turn * SIZE + i + (turns - 5))"},
    "computed": {"result": "tl.dot(w, s * 2)"},
    "masked": {"load": "tl.load(x + turn * SIZE + i, columns < turns * 16, 0.0)"},
    "wrapped": {"load": "tl.load(x + turn * SIZE + rows * 32 + columns % (turns * 16))"},
    "carried": {"load": "tl.load(pointers)", "extra": "pointers += SIZE"},
    "no_dot": {"result": "s + w", "hints": "num_stages=3"},
}
if not front_end.IS_3_9:
    EARLY["block_pointer"] = {"load": f"tl.load({BLOCK}, boundary_check=(0, 1))"}
IN_ORDER = {
    "one_stage": {"hints": "num_stages=1"},
    "barrier": {"extra": "tl.debug_barrier()"},
    "not_a_factor": {"result": "tl.dot(w, w, s.to(tl.float32))"},
    "both_factors": {"result": "tl.dot(s, s)"},
    "factor_and_sum": {"element": "fp32", "result": "tl.dot(s, w, s)"},
    "both_after_arithmetic": {"element": "fp32", "result": "tl.dot(s * 2, s)"},
    "misaligned": {"load": "tl.load(x + turn * SIZE + i + (turns - 5))"},
    "odd_mask": {"load": "tl.load(x + turn * SIZE + i, columns < turns * 7, 0.0)"},
    "odd_step": {"load": "tl.load(pointers)", "extra": "pointers += SIZE + turns - 5"},
    "reshaped": {"load": "tl.load(x + turn * SIZE + tl.arange(0, 1024).reshape(32, 32))"},
    "bitwise": {"load": "tl.load(x + turn * SIZE + rows * 32 + (columns & 31))"},
    "wrapped_twice": {"load": "tl.load(x + turn * SIZE + rows * 32 + columns % 64 % (turns * 16))"},
    "hinted_step": {
        "load": "tl.load(pointers)",
        "extra": "pointers = tl.max_contiguous(pointers + SIZE, [1, 1])",
    },
    "yield_that_folds": {"extra": "w, twin = twin.T.T, tl.load(weights + i)"},
    "one_for_each_thread": {"side": 16},
    "indirect": {"load": "tl.load(x + turn * SIZE + i + tl.load(zeros + turn + i) * 16)"},
    "only_carried": {
        "hints": "num_stages=3",
        "load": "tl.load(pointers) if turn == 0 else tl.load(x + turn * SIZE + i)",
        "result": "s + w",
        "extra": "before += tl.sum(tl.load(x + (turn + 1) * SIZE + i).to(tl.int32))",
    },
    "carried_twice": {"extra": "before, last = last, turn"},
    "unrolled": {"hints": "loop_unroll_factor=8"},
    "specialized": {"hints": "warp_specialize=True"},
    "flattened": {"outer_hints": "flatten=True, num_stages=2"},
    "same_argument": {"target": "x"},
    "either_argument": {"target": "(x if turns > 9 else alias)"},
    "computed_address": {"target": "(alias.to(tl.int64) + turns - 5).to(x.dtype)"},
}


def run_recurrence(gpu, rng, changes, distance):
    """Each turn loads, under another name, what was stored `distance` turns before."""
    parts = PLAIN | changes | {"distance": distance}
    side, element = parts["side"], parts["element"]
    x, w = small(rng, element, (5 + distance, side, side)), small(rng, element, (side, side))
    expected = x.copy()
    for turn in range(5):
        expected[turn + distance] = RESULTS[parts["result"]](expected[turn], w).astype(int) & 3
    kernel = front_end.define(textwrap.dedent(RECURRENCE.format(**parts)))
    arguments = x, x, w, np.zeros(1040, np.int32), np.int32(5)
    compiled = gpu.run(kernel, *arguments)
    assert_same(x, expected)
    return compiled, front_end.to_ir(kernel, arguments, {}, form="ttir", aligned=True, debug=False)


@pytest.fixture(params=[80, 90])
def pipelining(request, one_block):
    arch = {80: "sm_80", 90: "sm_90a"}[request.param]
    return one_block.using(arch=arch, warps=8, aligned=True, options={"num_stages": 3})


@pytest.mark.parametrize("changes", EARLY.values(), ids=EARLY)
def test_loads_start_no_earlier_than_in_triton(pipelining, rng, tmp_path, monkeypatch, changes):
    """With three stages, Triton has two turns' loads under way, and so may we."""
    compiled, ir = run_recurrence(pipelining, rng, changes, distance=2)
    assert is_pipelined(compiled)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    (tmp_path / "kernel.ttir").write_text(ir)
    target = GPUTarget("cuda", compiled.metadata["target"]["arch"], 32)
    stock = triton.compile(str(tmp_path / "kernel.ttir"), target, {"num_warps": 8})
    assert stock.asm["ttgir"].count("async_copy_global_to_local") == 3


@pytest.mark.parametrize("changes", IN_ORDER.values(), ids=IN_ORDER)
def test_other_loads_follow_the_stores(pipelining, rng, changes):
    """They may read what the last turn has stored. For the last three, we are only cautious."""
    run_recurrence(pipelining, rng, changes, distance=1)
