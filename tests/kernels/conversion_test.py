"""Conversions between element types."""

import ml_dtypes
import numpy as np
import pytest
from elements import FLOATS, FP8, INTEGERS, TYPES, extremes, in_triton, pairs, random

# With and without instructions for fp8, and for bf16.
GENERATIONS = ["sm_75", "sm_80", "sm_89", "sm_90a"]


def every_code(name):
    size = np.dtype(TYPES[name]).itemsize
    return np.arange(256**size).astype(f"u{size}").view(TYPES[name])


def magnitudes(name):
    """The type's finite values from zero up. Each one's index is its code."""
    values = every_code(name).astype(np.float64)
    return values[np.isfinite(values) & ~np.signbit(values)]


def narrowed(x, name, rounding="rtne"):
    """Rounds by looking for the neighbours. Numbers past the largest become the largest."""
    table = magnitudes(name)
    size = np.minimum(np.abs(x.astype(np.float64)), table[-1])
    code = np.searchsorted(table, size, side="right") - 1
    if rounding == "rtne":
        middle = (table[code] + table[np.minimum(code + 1, len(table) - 1)]) / 2
        code += (size > middle) | ((size == middle) & (code % 2 == 1) & (size < table[-1]))
    result = np.copysign(table[code], x.astype(np.float64))
    return np.where(np.isnan(x), np.nan, result).astype(TYPES[name])


def around_ties(rng, source, target, size):
    """Values of `source` at and beside the target's values and the points halfway between."""
    table = magnitudes(target)
    ties = (table[:-1] + table[1:]) / 2
    exact = np.concatenate([table, ties]).astype(TYPES[source])
    bits = exact.view(f"u{exact.itemsize}")
    values = np.concatenate([bits, bits + 1, bits[1:] - 1]).view(exact.dtype)
    values = rng.permutation(values[np.abs(values.astype(np.float64)) <= table[-1]])
    return np.resize(values, size) * rng.choice([-1, 1], size).astype(exact.dtype)


def cast(target):
    return f"x.to({in_triton(target)})"


@pytest.mark.parametrize("source", ["i1", *INTEGERS])
def test_from_integers(gpu, rng, source):
    x = random(rng, source, 256) if source == "i1" else pairs(rng, source)[0]
    if source != "i1":
        x[128:] >>= rng.integers(0, 8 * x.itemsize, 128).astype(x.dtype)
    expected = {cast(t): x.astype(TYPES[t]) for t in ["i1", *INTEGERS, "fp16", "fp32", "fp64"]}
    # ml_dtypes rounds twice on the way to bf16, so it gets numbers that fp32 holds exactly.
    short = x if x.itemsize < 4 else x >> 8 * x.itemsize - 24
    expected["short.to(tl.bfloat16)"] = short.astype(ml_dtypes.bfloat16)
    gpu.check(expected, x=x, short=short)


@pytest.mark.parametrize("source", FLOATS)
def test_to_integers_rounds_toward_zero(gpu, rng, source):
    expected, inputs = {}, {}
    for target in INTEGERS:
        limits = np.iinfo(TYPES[target])
        reach = min(limits.max * 0.99, float(ml_dtypes.finfo(TYPES[source]).max))
        x = rng.uniform(-1 if limits.min else 0, 1, 64) * reach ** rng.uniform(0, 1, 64)
        inputs[f"x{target}"] = x = x.astype(TYPES[source])
        expected[f"x{target}.to({in_triton(target)})"] = x.astype(np.float64).astype(TYPES[target])
    gpu.check(expected, **inputs)


@pytest.mark.parametrize("source", FLOATS)
def test_between_floats(gpu, rng, source):
    x = pairs(rng, source)[0]
    expected = {cast(target): x.astype(np.float64).astype(TYPES[target]) for target in FLOATS}
    bits = f"i{8 * x.itemsize}"
    expected[cast("i1")] = x != 0
    expected[f"x.to({in_triton(bits)}, bitcast=True)"] = x.view(TYPES[bits])
    expected[f"bits.to({in_triton(source)}, bitcast=True)"] = x
    gpu.check(expected, x=x, bits=x.view(TYPES[bits]))


@pytest.mark.parametrize("arch", GENERATIONS[::3])
@pytest.mark.parametrize("target", ["fp16", "bf16"])
def test_narrowing_to_16_bits(gpu, rng, arch, target):
    x = around_ties(rng, "fp32", target, 1024)
    toward_zero = f"x.to({in_triton(target)}, fp_downcast_rounding='rtz')"
    expected = {cast(target): narrowed(x, target), toward_zero: narrowed(x, target, "rtz")}
    edges = np.resize(extremes("fp32"), 16)
    expected[toward_zero.replace("x.", "edges.")] = np.where(
        np.isinf(edges), edges.astype(TYPES[target]), narrowed(edges, target, "rtz")
    )
    gpu.using(arch=arch, warps=8).check(expected, x=x, edges=edges)


@pytest.mark.parametrize("arch", GENERATIONS)
@pytest.mark.parametrize("source", FP8)
def test_every_fp8_code_widens_exactly(gpu, arch, source):
    x = every_code(source)
    expected = {cast(target): x.astype(np.float64).astype(TYPES[target]) for target in FLOATS}
    gpu.using(arch=arch).check(expected, x=x)


@pytest.mark.parametrize("arch", GENERATIONS)
@pytest.mark.parametrize("target", FP8)
def test_narrowing_to_fp8_rounds_ties_to_even_and_saturates(gpu, rng, arch, target):
    inputs = {source: around_ties(rng, source, target, 1024) for source in FLOATS}
    for source, x in inputs.items():
        edges = [*extremes(source), 464, 465, 480, 61439, 61440]
        x[-len(edges) :] = edges
    expected = {
        f"{name}.to({in_triton(target)})": narrowed(x, target) for name, x in inputs.items()
    }
    gpu.using(arch=arch, warps=8).check(expected, **inputs)


@pytest.mark.parametrize("arch", GENERATIONS[::3])
def test_narrowing_to_e5m2_toward_zero(gpu, rng, arch):
    inputs = {source: around_ties(rng, source, "fp8e5", 1024) for source in ["fp16", "fp32"]}
    expected = {
        f"{name}.to(tl.float8e5, fp_downcast_rounding='rtz')": narrowed(x, "fp8e5", "rtz")
        for name, x in inputs.items()
    }
    gpu.using(arch=arch, warps=8).check(expected, **inputs)


@pytest.mark.parametrize("name", FP8)
def test_fp8_scalars_constants_and_signs(gpu, name):
    dtype, codes = TYPES[name], every_code(name)
    expected = {
        cast(name): dtype(-1.5),
        "y.to(tl.float32)": np.float32(0.75),
        f"tl.full((8,), 2.5, tl.float32).to({in_triton(name)})": np.full(8, 2.5, dtype),
        "codes.to(tl.uint8, bitcast=True)": codes.view(np.uint8),
        "tl.abs(codes)": np.abs(codes),
    }
    gpu.check(expected, x=np.array(-1.5, np.float32), y=np.array(0.75, dtype), codes=codes)


@pytest.mark.parametrize("target", ["fp16", "bf16"])
def test_every_byte_widens_exactly_in_words(one_block, rng, target):
    x = rng.permutation(np.arange(-512, 512)).astype(np.int8).reshape(32, 32)
    compiled = one_block.using(warps=2).check({cast(target): x.astype(TYPES[target])}, x=x)
    assert "prmt" in compiled.llir
