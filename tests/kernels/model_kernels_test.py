"""Whole kernels of the kinds that models use."""

import numpy as np
import pytest
import triton
import triton.language as tl
from elements import TYPES, Near, assert_same, random


@triton.jit
def softmax(x, out, rows, columns, R: tl.constexpr, C: tl.constexpr):
    r = tl.program_id(0) * R + tl.arange(0, R)[:, None]
    largest = tl.full((R, C), -1e30, tl.float32)
    total = tl.zeros((R, C), tl.float32)
    for start in range(0, columns, C):
        c = start + tl.arange(0, C)[None, :]
        inside = (r < rows) & (c < columns)
        values = tl.load(x + r * columns + c, inside, -float("inf")).to(tl.float32)
        larger = tl.maximum(largest, values)
        total = total * tl.exp(largest - larger) + tl.exp(values - larger)
        largest = larger
    row_largest = tl.max(largest, 1, keep_dims=True)
    row_total = tl.sum(total * tl.exp(largest - row_largest), 1, keep_dims=True)
    for start in range(0, columns, C):
        c = start + tl.arange(0, C)[None, :]
        inside = (r < rows) & (c < columns)
        values = tl.load(x + r * columns + c, inside, eviction_policy="evict_first")
        tl.store(out + r * columns + c, tl.exp(values - row_largest) / row_total, inside)


@pytest.mark.parametrize(
    ("name", "columns", "tile"),
    [("fp32", 781, (1, 512)), ("bf16", 400, (4, 128)), ("fp16", 10, (64, 4))],
    ids=str,
)
def test_online_softmax(gpu, rng, name, columns, tile):
    x = rng.normal(size=(7, columns)).astype(TYPES[name])
    out, grid = np.zeros_like(x), (triton.cdiv(7, tile[0]),)
    gpu.run(softmax, x, out, 7, columns, grid=grid, R=tile[0], C=tile[1])
    powers = np.exp(x.astype(np.float64))
    expected = (powers / powers.sum(1, keepdims=True)).astype(x.dtype)
    assert_same(out, Near(expected, 32 if name == "fp32" else 1))


@triton.jit
def normalize_channels(x, weights, out, scales, pixels):
    p = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]
    c = tl.arange(0, 64)[None, :]
    values = tl.load(x + p // pixels * 64 * pixels + c * pixels + p % pixels).to(tl.float32)
    centered = values - tl.sum(values, 1, keep_dims=True) / 64
    scale = tl.rsqrt(tl.sum(centered * centered, 1, keep_dims=True) / 64 + 1e-5)
    tl.store(scales + p, scale)
    tl.store(out + p * 64 + c, centered * scale * tl.load(weights + c))


@pytest.mark.parametrize("pixels", [12, 16])
def test_layer_norm_that_moves_the_channels_last(gpu, rng, pixels):
    x, weights = random(rng, "bf16", (4, 64, pixels)), random(rng, "fp32", 64)
    out, scales = np.zeros((4, pixels, 64), np.float32), np.zeros((4, pixels, 1), np.float32)
    gpu.run(normalize_channels, x, weights, out, scales, pixels, grid=(pixels // 4,))
    values = x.astype(np.float64).transpose(0, 2, 1)
    scale = (values.var(2, keepdims=True) + 1e-5) ** -0.5
    expected = (values - values.mean(2, keepdims=True)) * scale * weights
    assert_same(scales, Near(scale.astype(np.float32), 8))
    assert_same(out, Near(expected.astype(np.float32), 16, floor=1))


def test_philox_random_numbers(gpu):
    """Ten rounds of Philox-4x32, from Salmon et al., "Parallel Random Numbers" (2011)."""
    counter = [np.arange(256, dtype=np.uint64), *np.zeros((3, 256), np.uint64)]
    key, low = [0x9ABCDEF0, 0x12345678], 0xFFFFFFFF
    for _ in range(10):
        a, b = counter[0] * 0xD2511F53, counter[2] * 0xCD9E8D57
        counter = [b >> 32 ^ counter[1] ^ key[0], b & low, a >> 32 ^ counter[3] ^ key[1], a & low]
        key = [key[0] + 0x9E3779B9 & low, key[1] + 0xBB67AE85 & low]
    expected = {"tl.randint(seed, tl.arange(0, 256))": counter[0].astype(np.uint32)}
    gpu.check(expected, seed=np.array(0x123456789ABCDEF0))
