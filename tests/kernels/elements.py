"""Triton's element types as NumPy types: random values, and exact comparison."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

TYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "u8": np.uint8,
    "u16": np.uint16,
    "u32": np.uint32,
    "u64": np.uint64,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp32": np.float32,
    "fp64": np.float64,
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e5": ml_dtypes.float8_e5m2,
}
SIGNED = ["i8", "i16", "i32", "i64"]
INTEGERS = [*SIGNED, "u8", "u16", "u32", "u64"]
FLOATS = ["fp16", "bf16", "fp32", "fp64"]
FP8 = ["fp8e4nv", "fp8e5"]
# One type of each kind that the IR tells apart.
STORED = ["i1", *SIGNED, *FLOATS, *FP8]


def name_of(dtype):
    return next(name for name, known in TYPES.items() if known == dtype)


def in_triton(name):
    """How a kernel spells the type."""
    for short, long in (("i", "int"), ("u", "uint"), ("fp", "float"), ("bf", "bfloat")):
        if name.startswith(short):
            return f"tl.{long}{name.removeprefix(short)}"
    raise KeyError(name)


def is_float(dtype):
    return name_of(dtype) in FLOATS + FP8


def random(rng, name, shape):
    """Integers over their whole range; floats around zero."""
    dtype = TYPES[name]
    if name in INTEGERS:
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    values = np.asarray(rng.normal(0, 4, shape))
    return np.asarray(values > 0) if name == "i1" else values.astype(dtype)


def small(rng, name, shape, limit=8):
    """Whole numbers, so that short sums are exact in any order and any type."""
    low = 0 if name[0] == "u" else -limit
    return np.asarray(rng.integers(low, limit, shape, endpoint=True)).astype(TYPES[name])


def extremes(name):
    if name in INTEGERS:
        limits = np.iinfo(TYPES[name])
        middle = limits.max // 2
        values = [0, 1, 2, middle, middle + 1, limits.max, limits.min, limits.min + 1]
        return np.append(np.array(values, TYPES[name]), ~np.zeros(1, TYPES[name]))
    limits = ml_dtypes.finfo(TYPES[name])
    values = [0, 1, limits.max, limits.smallest_subnormal, np.inf]
    return np.array([*values, *(-float(value) for value in values), np.nan], TYPES[name])


def pairs(rng, name, size=256):
    """Two arrays that hold every pair of extreme values, and then random ones."""
    arrays = random(rng, name, size), random(rng, name, size)
    for array, grid in zip(arrays, np.meshgrid(extremes(name), extremes(name)), strict=True):
        array[: grid.size] = grid.ravel()
    return arrays


def quotient(a, b):
    """Integer division that rounds toward zero, as Triton's does and NumPy's does not."""
    return (a - np.fmod(a, b)) // b


@dataclass
class Near:
    """An expected value whose error may be `ulps` relative to itself plus `floor`."""

    value: np.ndarray
    ulps: float = 4
    floor: float = 0


def assert_same(actual, expected, what="the result"):
    """Zeros must agree in sign. Any NaN equals any other."""
    near = expected if isinstance(expected, Near) else None
    expected = np.asarray(near.value if near else expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), what
    bits = f"u{actual.itemsize}"
    same = actual.view(bits) == expected.view(bits)
    if is_float(actual.dtype):
        got, wanted = actual.astype(np.float64), expected.astype(np.float64)
        same |= np.isnan(got) & np.isnan(wanted)
        if near:
            limits = ml_dtypes.finfo(actual.dtype)
            allowed = near.ulps * float(limits.eps) * (abs(wanted) + near.floor)
            same |= np.isfinite(wanted) & (abs(got - wanted) <= allowed)
    wrong = [tuple(map(int, index)) for index in np.argwhere(~same)]
    examples = ", ".join(f"{i}: {actual[i]} for {expected[i]}" for i in wrong[:6])
    assert not wrong, f"{what} is wrong in {len(wrong)} of {actual.size} places: {examples}"
