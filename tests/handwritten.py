"""Kernels in the styles that people write by hand."""

import triton
import triton.language as tl


@triton.jit
def softmax(x, out, rows, columns, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        values = tl.load(x + row * columns + c, c < columns, -float("inf")).to(tl.float32)
        powers = tl.exp(values - tl.max(values))
        tl.store(out + row * columns + c, powers / tl.sum(powers), c < columns)


@triton.jit
def layer_norm(x, weight, bias, out, means, scales, columns, BLOCK: tl.constexpr):
    row, c = tl.program_id(0), tl.arange(0, BLOCK)
    inside = c < columns
    values = tl.load(x + row * columns + c, inside, 0).to(tl.float32)
    mean = tl.sum(values) / columns
    centred = tl.where(inside, values - mean, 0)
    scale = tl.rsqrt(tl.sum(centred * centred) / columns + 1e-5)
    tl.store(means + row, mean)
    tl.store(scales + row, scale)
    result = centred * scale * tl.load(weight + c, inside) + tl.load(bias + c, inside)
    tl.store(out + row * columns + c, result, inside)


@triton.jit
def layer_norm_backward(
    x, weight, means, scales, d_out, d_x, d_weight, d_bias, lock, columns, BLOCK: tl.constexpr
):
    row, c = tl.program_id(0), tl.arange(0, BLOCK)
    inside = c < columns
    scale = tl.load(scales + row)
    normal = (tl.load(x + row * columns + c, inside, 0) - tl.load(means + row)) * scale
    gradient = tl.load(d_out + row * columns + c, inside, 0).to(tl.float32)
    weighted = gradient * tl.load(weight + c, inside, 0)
    drift = (normal * tl.sum(normal * weighted) + tl.sum(weighted)) / columns
    tl.store(d_x + row * columns + c, (weighted - drift) * scale, inside)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    so_far = tl.load(d_weight + c, inside, cache_modifier=".cg")
    tl.store(d_weight + c, so_far + gradient * normal, inside)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)
    tl.atomic_add(d_bias + c, gradient, inside)


@triton.jit
def dropout(x, out, size, probability, seed, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    kept = tl.rand(seed, i) > probability
    tl.store(out + i, tl.where(kept, tl.load(x + i, i < size) / (1 - probability), 0), i < size)


@triton.jit
def attention(q, k, v, out, logs, length, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    """With a causal mask. Each input is (heads, length, D)."""
    head = tl.program_id(1) * length
    rows, d = tl.program_id(0) * M + tl.arange(0, M), tl.arange(0, D)
    own = (head + rows[:, None]) * D + d[None, :]
    queries = tl.load(q + own, rows[:, None] < length)
    largest = tl.full((M,), -float("inf"), tl.float32)
    total, result = tl.zeros((M,), tl.float32), tl.zeros((M, D), tl.float32)
    for start in range(0, tl.minimum((tl.program_id(0) + 1) * M, length), N):
        keys = start + tl.arange(0, N)
        theirs = (head + keys[:, None]) * D + d[None, :]
        scores = tl.dot(queries, tl.load(k + theirs, keys[:, None] < length).T) * D**-0.5
        scores = tl.where(keys[None, :] <= rows[:, None], scores, -float("inf"))
        larger = tl.maximum(largest, tl.max(scores, 1))
        weights, decay = tl.exp(scores - larger[:, None]), tl.exp(largest - larger)
        values = tl.load(v + theirs, keys[:, None] < length)
        result = tl.dot(weights.to(values.dtype), values, result * decay[:, None])
        total, largest = total * decay + tl.sum(weights, 1), larger
    tl.store(out + own, result / total[:, None], rows[:, None] < length)
    tl.store(logs + head + rows, largest + tl.log(total), rows < length)


@triton.jit
def attention_backward(
    q, k, v, out, logs, d_out, d_q, d_k, d_v, length, B: tl.constexpr, D: tl.constexpr
):
    head = tl.program_id(1) * length
    keys, d = tl.program_id(0) * B + tl.arange(0, B), tl.arange(0, D)
    own, present = (head + keys[:, None]) * D + d[None, :], keys[:, None] < length
    own_keys, own_values = tl.load(k + own, present), tl.load(v + own, present)
    for_keys, for_values = tl.zeros((B, D), tl.float32), tl.zeros((B, D), tl.float32)
    for start in range(tl.program_id(0) * B, length, B):
        rows = start + tl.arange(0, B)
        theirs, inside = (head + rows[:, None]) * D + d[None, :], rows[:, None] < length
        queries, gradient = tl.load(q + theirs, inside), tl.load(d_out + theirs, inside)
        log = tl.load(logs + head + rows, rows < length, float("inf"))
        weights = tl.exp(tl.dot(queries, own_keys.T) * D**-0.5 - log[:, None])
        weights = tl.where(keys[None, :] <= rows[:, None], weights, 0)
        for_values += tl.dot(weights.to(gradient.dtype).T, gradient)
        drift = tl.sum(gradient.to(tl.float32) * tl.load(out + theirs, inside), 1)
        for_scores = weights * (tl.dot(gradient, own_values.T) - drift[:, None]) * D**-0.5
        for_scores = for_scores.to(queries.dtype)
        for_keys += tl.dot(for_scores.T, queries)
        tl.atomic_add(d_q + theirs, tl.dot(for_scores, own_keys), inside, sem="relaxed")
    tl.store(d_k + own, for_keys, present)
    tl.store(d_v + own, for_values, present)


@triton.jit
def matmul(a, b, out, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows = tl.program_id(0) * M + tl.arange(0, M)
    columns = tl.program_id(1) * N + tl.arange(0, N)
    inner = tl.arange(0, K)
    left = a + (rows % m)[:, None] * k + inner[None, :]
    right = b + inner[:, None] * n + (columns % n)[None, :]
    total = tl.zeros((M, N), tl.int32 if a.dtype.element_ty.is_int() else tl.float32)
    for done in range(0, k, K):
        x = tl.load(left, inner[None, :] < k - done, 0.0)
        y = tl.load(right, inner[:, None] < k - done, 0.0)
        total += tl.dot(x, y, out_dtype=total.dtype)
        left += K
        right += K * n
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(out + rows[:, None] * n + columns[None, :], total, inside)


@triton.jit
def grouped_matmul(addresses, sizes, groups, B: tl.constexpr):
    """Each group has three addresses of f16 matrices, and m, n and k."""
    tile, first, i = tl.program_id(0), 0, tl.arange(0, B)
    for group in range(groups):
        m, n, k = (
            tl.load(sizes + 3 * group),
            tl.load(sizes + 3 * group + 1),
            tl.load(sizes + 3 * group + 2),
        )
        a = tl.load(addresses + 3 * group).to(tl.pointer_type(tl.float16))
        b = tl.load(addresses + 3 * group + 1).to(tl.pointer_type(tl.float16))
        out = tl.load(addresses + 3 * group + 2).to(tl.pointer_type(tl.float16))
        across = tl.cdiv(n, B)
        end = first + tl.cdiv(m, B) * across
        while tile < end:
            rows = (tile - first) // across * B + i[:, None]
            columns = (tile - first) % across * B + i[None, :]
            total = tl.zeros((B, B), tl.float32)
            for done in range(0, k, B):
                x = tl.load(a + rows * k + done + i[None, :], (rows < m) & (done + i[None, :] < k))
                inner = done + i[:, None]
                total += tl.dot(x, tl.load(b + inner * n + columns, (inner < k) & (columns < n)))
            tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))
            tile += tl.num_programs(0)
        first = end


@triton.jit
def quantized_matmul(
    a, codes, scales, out, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr
):
    """A word of `codes` holds eight 4-bit weights along k. K of them share a scale."""
    rows = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    columns = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    total = tl.zeros((M, N), tl.float32)
    for group in range(k // K):
        inner = group * K + tl.arange(0, K)
        words = tl.load(codes + inner[:, None] // 8 * n + columns, columns < n)
        weights = ((words >> (inner[:, None] % 8 * 4)) & 15) - 8
        weights = weights.to(tl.float16) * tl.load(scales + group * n + columns, columns < n)
        total = tl.dot(tl.load(a + rows * k + inner[None, :], rows < m), weights, total)
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def rotary(x, cosines, sines, out, length, T: tl.constexpr, D: tl.constexpr):
    t = tl.program_id(0) * T + tl.arange(0, T)[:, None]
    places, halves = t * D + tl.arange(0, D)[None, :], t * (D // 2) + tl.arange(0, D // 2)[None, :]
    even, odd = tl.split(tl.load(x + places, t < length).reshape(T, D // 2, 2))
    cos, sin = tl.load(cosines + halves, t < length), tl.load(sines + halves, t < length)
    tl.store(
        out + places, tl.interleave(even * cos - odd * sin, even * sin + odd * cos), t < length
    )


@triton.jit
def cross_entropy(logits, labels, losses, classes, BLOCK: tl.constexpr):
    """Leaves the gradient in the place of the logits. A negative label is ignored."""
    row = logits + tl.program_id(0).to(tl.int64) * classes
    label = tl.load(labels + tl.program_id(0))
    if label < 0:
        for start in range(0, classes, BLOCK):
            c = start + tl.arange(0, BLOCK)
            tl.store(row + c, 0.0, c < classes)
        return
    largest, total = -float("inf"), 0.0
    for start in range(0, classes, BLOCK):
        c = start + tl.arange(0, BLOCK)
        values = tl.load(row + c, c < classes, -float("inf"))
        larger = tl.maximum(largest, tl.max(values))
        total = total * tl.exp(largest - larger) + tl.sum(tl.exp(values - larger))
        largest = larger
    log = largest + tl.log(total)
    tl.store(losses + tl.program_id(0), log - tl.load(row + label))
    for start in range(0, classes, BLOCK):
        c = start + tl.arange(0, BLOCK)
        tl.store(row + c, tl.exp(tl.load(row + c, c < classes) - log) - (c == label), c < classes)


@triton.jit
def sort_and_top(x, ordered, top, columns, BLOCK: tl.constexpr, K: tl.constexpr):
    row, c = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * columns + c, c < columns, -float("inf"))
    tl.store(ordered + row * columns + c, tl.sort(values, descending=True), c < columns)
    tl.store(top + row * K + tl.arange(0, K), tl.topk(values, K))


@triton.jit
def double_blocks(source, out, rows, columns):
    """`source` is a descriptor from the host."""
    target = tl.make_tensor_descriptor(out, [rows, columns], [columns, 1], source.block_shape)
    corner = [tl.program_id(0) * source.block_shape[0], tl.program_id(1) * source.block_shape[1]]
    target.store(corner, 2 * source.load(corner))
