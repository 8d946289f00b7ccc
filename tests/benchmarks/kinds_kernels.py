"""The kernels that `benchmarks.kinds` times. All sizes divide their blocks."""

import triton
import triton.language as tl
from benchmarks.hopper_kernels import corner_of, multiply_tile


@triton.jit
def matmul(
    a, b, out, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, HOW: tl.constexpr
):
    """`a @ b.T`. HOW is a dot's precision, or another way to multiply."""
    top, left = corner_of(tl.program_id(0), m, n, M, N)
    rows, columns, inner = top + tl.arange(0, M), left + tl.arange(0, N), tl.arange(0, K)
    xs, ys = a + rows[:, None] * k + inner[None, :], b + columns[None, :] * k + inner[:, None]
    total = tl.zeros((M, N), tl.int32 if HOW == "integers" else tl.float32)
    for done in range(0, k, K):
        x, y = tl.load(xs, inner[None, :] < k - done), tl.load(ys, inner[:, None] < k - done)
        if HOW == "integers":
            total = tl.dot(x, y, total, out_dtype=tl.int32)
        elif HOW == "widened":
            total = tl.dot(x, y.to(x.dtype), total)
        elif HOW == "sum":
            total += tl.sum(x[:, :, None] * y[None, :, :], 1)
        else:
            total = tl.dot(x, y, total, input_precision=HOW)
        xs += K
        ys += K
    tl.store(out + rows[:, None] * n + columns[None, :], total)


@triton.jit
def persistent(
    a, b, out, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, HOW: tl.constexpr
):
    xs = tl.make_tensor_descriptor(a, [m, k], [k, 1], [M, K])
    ys = tl.make_tensor_descriptor(b, [n, k], [k, 1], [N, K])
    results = tl.make_tensor_descriptor(out, [m, n], [n, 1], [M, N])
    first, tiles, step = tl.program_id(0), m // M * (n // N), tl.num_programs(0)
    if HOW == "by hand":
        tile, top, left, turn, last = first - step, 0, 0, -1, k // K - 1
        total = tl.zeros((M, N), tl.float32)
        for _ in range(tl.cdiv(tiles - first, step) * (last + 1)):
            turn = tl.where(turn == last, 0, turn + 1)
            if turn == 0:
                tile += step
                top, left = corner_of(tile, m, n, M, N)
            total = tl.dot(xs.load([top, turn * K]), ys.load([left, turn * K]).T, total)
            if turn == last:
                results.store([top, left], total.to(results.dtype))
                total = tl.zeros((M, N), tl.float32)
    else:
        for tile in tl.range(
            first, tiles, step, flatten=HOW == "flatten", warp_specialize=HOW == "specialize"
        ):
            multiply_tile(xs, ys, results, tile, m, n, k, M, N, K)


@triton.jit
def attention(q, k, v, out, length, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    """With descriptors, and no mask. `v` is transposed, as 8-bit operands must be."""
    head, tokens = tl.program_id(1) * length, tl.num_programs(1) * length
    top = head + tl.program_id(0) * M
    queries = tl.make_tensor_descriptor(q, [tokens, D], [D, 1], [M, D]).load([top, 0])
    keys = tl.make_tensor_descriptor(k, [tokens, D], [D, 1], [N, D])
    values = tl.make_tensor_descriptor(v, [D, tokens], [tokens, 1], [D, N])
    results = tl.make_tensor_descriptor(out, [tokens, D], [D, 1], [M, D])
    peak, mass = tl.full((M,), -float("inf"), tl.float32), tl.zeros((M,), tl.float32)
    total, scale = tl.zeros((M, D), tl.float32), D**-0.5
    for first in range(head, head + length, N):
        scores = tl.dot(queries, keys.load([first, 0]).T)
        higher = tl.maximum(peak, tl.max(scores, 1) * scale)
        weights, decay = tl.exp2(scores * scale - higher[:, None]), tl.exp2(peak - higher)
        block = values.load([0, first]).T
        total = tl.dot(weights.to(block.dtype), block, total * decay[:, None])
        peak, mass = higher, mass * decay + tl.sum(weights, 1)
    results.store([top, 0], (total / mass[:, None]).to(results.dtype))


@triton.jit
def softmax(x, out, rows, N: tl.constexpr):
    i = tl.arange(0, N)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=4):
        values = tl.load(x + row * N + i)
        weights = tl.exp(values - tl.max(values))
        tl.store(out + row * N + i, weights / tl.sum(weights))
