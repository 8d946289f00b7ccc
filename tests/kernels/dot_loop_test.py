"""Loops around dots, whose loads run ahead through shared memory."""

import re
from dataclasses import replace

import handwritten
import numpy as np
import pytest
import triton
import triton.language as tl
from cpu_emulator import KernelFault
from dot_test import instructions, product
from elements import TYPES, Near, assert_same, small

BARRIER = re.compile(r"^.* call void @llvm\.nvvm\.barrier.*\n", re.M)
WAIT = re.compile(r"^.* call void @llvm\.nvvm\.cp\.async\.wait\.group.*\n", re.M)


def with_stages(gpu, stages, **changes):
    return gpu.using(options={"num_stages": stages}, **changes)


def multiply(gpu, rng, name, m, n, k, tile=(32, 32, 32)):
    a, b = small(rng, name, (m, k), 4), small(rng, name, (k, n), 4)
    out, grid = np.ones((m, n), np.float32), (triton.cdiv(m, tile[0]), triton.cdiv(n, tile[1]))
    constants = dict(zip("MNK", tile, strict=True))
    compiled = gpu.run(handwritten.matmul, a, b, out, m, n, k, grid=grid, **constants)
    assert_same(out, (product(a, b) + 0.0).astype(np.float32))
    return compiled


@pytest.mark.parametrize("name", ["fp16", "fp32", "i8", "fp8e5"])
@pytest.mark.parametrize(("stages", "k"), [(1, 80), (2, 77), (3, 176), (5, 48), (4, 0)])
def test_any_number_of_stages_and_turns(gpu, rng, name, stages, k):
    multiply(with_stages(gpu, stages), rng, name, 37, int(rng.choice([48, 35])), k)


@pytest.mark.parametrize("stages", [2, 4])
def test_a_matmul_copies_whole_chunks_ahead(gpu, rng, stages):
    gpu = with_stages(gpu, stages, arch="sm_80", warps=4, aligned=True)
    compiled = multiply(gpu, rng, "bf16", 64, 64, 160, (64, 64, 32))
    assert compiled.metadata["shared"] >= stages * 2 * 64 * 32 * 2
    assert instructions(compiled, r"cp\.async\.c[ag]") == {"cp.async.cg.shared.global"}
    assert instructions(compiled, r"ld\.global") == set()
    assert instructions(compiled, "ldmatrix") == {
        f"ldmatrix.sync.aligned.m8n8.x4{form}.shared.b16" for form in ("", ".trans")
    }
    assert ("cp.async.wait_group \t2" in compiled.ptx) == (stages == 4)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_sums_leave_their_fragments_as_whole_matrices(one_block, rng, arch):
    a, b = small(rng, "bf16", (64, 32)), small(rng, "bf16", (32, 64))
    out, constants = np.ones((64, 64), a.dtype), {"M": 64, "N": 64, "K": 32}
    gpu = one_block.using(arch=arch, warps=4, aligned=True, options={})
    compiled = gpu.run(handwritten.matmul, a, b, out, 64, 64, 32, **constants)
    assert_same(out, (product(a, b) + 0.0).astype(a.dtype))
    assert bool(instructions(compiled, "stmatrix")) == (arch != "sm_80")


def test_stages_that_do_not_fit_are_left_out(gpu, rng):
    gpu = with_stages(gpu, 100, arch="sm_86", warps=4, aligned=True)
    assert multiply(gpu, rng, "fp16", 64, 64, 128, (64, 64, 64)).metadata["shared"] == 96 << 10


@triton.jit
def with_a_table(a, table, out, turns):
    """The gather needs more shared memory than the rings would leave."""
    i = tl.arange(0, 4096).reshape(64, 64)
    total, entries = tl.zeros((64, 64), tl.float32), tl.load(table + tl.arange(0, 16384))
    for turn in range(turns):
        x = tl.load(a + turn * 4096 + i)
        places = tl.dot(x, x).to(tl.int32).reshape(4096) & 16383
        total += tl.gather(entries, places, 0).reshape(64, 64)
    tl.store(out + i, total)


def test_rings_give_way_to_what_else_needs_memory(gpu, rng):
    a, table, out = (
        small(rng, "fp16", (2, 64, 64)),
        small(rng, "fp32", 16384),
        np.ones((64, 64), "f4"),
    )
    with_stages(gpu, 8, arch="sm_86", warps=8).run(with_a_table, a, table, out, 2)
    assert_same(out, table[product(a, a).astype(int) & 16383].sum(0) + 0)


@triton.jit
def gathered(a, b, table, out, turns, STEP: tl.constexpr):
    """Addresses come from memory and from a branch, and the last pointer outlives the loop."""
    i = tl.arange(0, 32)
    total, right = tl.zeros((32, 32), tl.float32), b + i[:, None] * 32 + i[None, :]
    for turn in tl.range(3, 3 + STEP * turns, STEP, num_stages=3):
        rows = tl.load(table + (turn - 3) // STEP * 32 + i)
        left = tl.load(a + rows[:, None] * 32 + i[None, :], rows[:, None] % 3 != 0, 2.0)
        total += tl.dot(left, tl.load(right)) + rows[:, None]
        if turn % 2 == 0:
            right += 32
    tl.store(out + i[:, None] * 32 + i[None, :], total + tl.load(right))


@pytest.mark.parametrize(("turns", "step"), [(1, 1), (5, 1), (4, 3), (3, 715827881)])
def test_addresses_that_depend_on_earlier_turns(gpu, rng, turns, step):
    a, b, out = small(rng, "fp16", (50, 32)), small(rng, "fp16", (40, 32)), np.ones((32, 32), "f4")
    table = rng.integers(0, 50, (turns, 32), np.int32)
    gpu.run(gathered, a, b, table, out, turns, STEP=step)
    expected, first = 0.0, 0
    for turn, rows in enumerate(table[:, :, None]):
        expected += product(np.where(rows % 3 != 0, a[rows[:, 0]], 2), b[first:][:32]) + rows
        first += (3 + turn * step) % 2 == 0
    assert_same(out, (expected + b[first:][:32]).astype(np.float32))


@triton.jit
def recurrence(x, weights, turns):
    """Each turn loads what the last one stored, and clears it."""
    i = tl.arange(0, 32)
    places = i[:, None] * 32 + i[None, :]
    for turn in range(turns):
        state = tl.load(x + turn * 1024 + places)
        tl.store(x + turn * 1024 + places, tl.zeros_like(state))
        following = tl.dot(state, tl.load(weights + turn * 1024 + places)).to(tl.int32) & 3
        tl.store(x + (turn + 1) * 1024 + places, following)
        tl.debug_barrier()


def test_a_load_does_not_pass_a_store(gpu, rng):
    x, weights = small(rng, "fp16", (5, 32, 32)), small(rng, "fp16", (4, 32, 32))
    expected = x[0]
    for matrix in weights:
        expected = product(expected, matrix).astype(int) & 3
    gpu.run(recurrence, x, weights, 4)
    assert not x[:4].any()
    assert_same(x[4], expected.astype(np.float16))


def attention_inputs(rng, length):
    q, k, v = (rng.normal(size=(length, 32)).astype(np.float16) for _ in range(3))
    scores = np.where(np.tri(length), product(q, k.T) / 32**0.5, -np.inf)
    logs = np.log(np.exp(scores).sum(1))
    return q, k, v, np.exp(scores - logs[:, None]), logs.astype(np.float32)


@pytest.mark.parametrize("rows", [16, 64])
def test_attention(gpu, rng, rows):
    q, k, v, weights, logs = attention_inputs(rng, 83)
    out, got, grid = np.zeros_like(q), np.zeros_like(logs), (triton.cdiv(83, rows),)
    gpu.run(handwritten.attention, q, k, v, out, got, 83, grid=grid, M=rows, N=32, D=32)
    assert_same(out, Near(product(weights, v).astype(np.float16), floor=1))
    assert_same(got, Near(logs, 64, floor=1))


def test_attention_backward(gpu, rng):
    q, k, v, weights, logs = attention_inputs(rng, 70)
    out, d_out = product(weights, v), rng.normal(size=q.shape).astype(np.float16)
    gradients = [np.zeros(q.shape, TYPES[name]) for name in ("fp32", "fp16", "fp16")]
    arguments = q, k, v, out.astype(np.float16), logs, d_out, *gradients, 70
    gpu.run(handwritten.attention_backward, *arguments, grid=(3,), B=32, D=32)
    d_scores = weights * (product(d_out, v.T) - (d_out * out).sum(1, keepdims=True)) / 32**0.5
    expected = product(d_scores, k), product(d_scores.T, q), product(weights.T, d_out)
    for actual, exact in zip(gradients, expected, strict=True):
        assert_same(actual.astype(np.float16), Near(exact.astype(np.float16), 8, floor=1))


def test_attention_keeps_its_weights_in_registers(gpu, rng):
    q, _, _, _, logs = attention_inputs(rng, 64)
    gpu = with_stages(gpu, 3, arch="sm_80", warps=4, aligned=True)
    ptx = gpu.compile(handwritten.attention, q, q, q, q, logs, 64, M=64, N=32, D=32).ptx
    loop = ptx[ptx.index("cp.async.wait_group") : ptx.rindex("mma.sync")]
    assert (loop.count("st.shared"), loop.count("bar.sync")) == (0, 1)


def test_quantized_matmul(gpu, rng):
    a, scales = small(rng, "fp16", (5, 96)), small(rng, "fp16", (3, 48))
    codes, out = rng.integers(-(2**31), 2**31, (12, 48), np.int32), np.ones((5, 48), np.float32)
    arguments = a, codes, scales, out, 5, 48, 96
    gpu.run(handwritten.quantized_matmul, *arguments, grid=(1, 2), M=16, N=32, K=32)
    weights = (codes[:, None] >> np.arange(0, 32, 4)[:, None] & 15).reshape(96, 48) - 8
    assert_same(out, (product(a, weights * scales.repeat(32, 0)) + 0.0).astype(np.float32))


@pytest.mark.emulator
@pytest.mark.parametrize(("stages", "fence"), [(1, BARRIER), (3, BARRIER), (3, WAIT)])
def test_the_emulator_misses_no_fence_of_a_loop(gpu, rng, stages, fence):
    a, out = small(rng, "fp16", (160, 160)), np.zeros((160, 160), np.float32)
    arguments = a, a, out, 160, 160, 160
    gpu = with_stages(gpu, stages, arch="sm_80", warps=4, aligned=True)
    compiled = gpu.compile(handwritten.matmul, *arguments, M=32, N=32, K=32)
    fences = list(fence.finditer(compiled.llir, 0, compiled.llir.rindex("mma.sync")))
    in_loop = fences[-2:] if stages == 1 else fences[-1:]
    assert in_loop
    for match in in_loop:
        llir = compiled.llir[: match.start()] + compiled.llir[match.end() :]
        with pytest.raises(KernelFault, match="race on shared byte"):
            gpu.launch(replace(compiled, llir=llir), *arguments)
