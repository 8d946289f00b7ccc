"""Elementwise operations, for every type, on extreme and random values."""

import math

import front_end
import numpy as np
import pytest
from elements import (
    FLOATS,
    INTEGERS,
    TYPES,
    Near,
    assert_same,
    in_triton,
    pairs,
    quotient,
    random,
    small,
)


def comparisons(x, y):
    return {
        "x < y": x < y,
        "x <= y": x <= y,
        "x > y": x > y,
        "x >= y": x >= y,
        "x == y": x == y,
        "x != y": x != y,
        "tl.where(x < y, y, x)": np.where(x < y, y, x),
    }


def bitwise(x, y):
    return {"x & y": x & y, "x | y": x | y, "x ^ y": x ^ y, "~x": ~x}


def rounded(function, *arrays):
    """Applies a function of Python floats, and rounds once."""
    wide = np.vectorize(function, otypes=[np.float64])(*(a.astype(np.float64) for a in arrays))
    return wide.astype(arrays[0].dtype)


@pytest.mark.parametrize("name", INTEGERS)
def test_integers(gpu, rng, name):
    x, y = pairs(rng, name)
    divisor = y >> rng.integers(0, 8 * y.itemsize, y.shape).astype(y.dtype)
    divisor[(divisor == 0) | (divisor == -1)] = 7
    shift = rng.integers(0, 8 * x.itemsize, x.shape).astype(x.dtype)
    expected = {
        "x + y": x + y,
        "x - y": x - y,
        "x * y": x * y,
        "-x": -x,
        "x // divisor": quotient(x, divisor),
        "x % divisor": np.fmod(x, divisor),
        "x // 8": quotient(x, 8),
        "x % 24": np.fmod(x, 24),
        "x << shift": x << shift,
        "x >> shift": x >> shift,
        "tl.minimum(x, y)": np.minimum(x, y),
        "tl.maximum(x, y)": np.maximum(x, y),
        "tl.abs(x)": np.abs(x),
        "x + 1 > x": x + 1 > x,
    }
    gpu.check(expected | bitwise(x, y) | comparisons(x, y), x=x, y=y, divisor=divisor, shift=shift)


def test_booleans(gpu, rng):
    x, y = random(rng, "i1", 128), random(rng, "i1", 128)
    wrapping = {"x + y": x ^ y, "x - y": x ^ y, "x * y": x & y, "tl.maximum(x, y)": x | y}
    gpu.check(wrapping | bitwise(x, y) | comparisons(x, y), x=x, y=y)


@pytest.mark.parametrize("name", ["u32", "u64"])
def test_high_half_of_a_product(gpu, rng, name):
    x, y = pairs(rng, name)
    high = (x.astype(object) * y.astype(object) >> 8 * x.itemsize).astype(x.dtype)
    gpu.check({"tl.umulhi(x, y)": high}, x=x, y=y)


@pytest.mark.parametrize("name", FLOATS)
def test_floats(gpu, rng, name):
    x, y = pairs(rng, name)
    # Before Triton 3.9, a negation is a subtraction from zero.
    negated = -x if front_end.IS_3_9 else np.zeros_like(x) - x
    expected = {"x + y": x + y, "x - y": x - y, "x * y": x * y, "-x": negated}
    expected |= {"tl.abs(x)": np.abs(x), "x / y": Near(x / y, 2), "x != x": np.isnan(x)}
    gpu.check(expected | comparisons(x, y), x=x, y=y)


@pytest.mark.parametrize("name", FLOATS)
def test_minimum_maximum_and_clamp_treat_nan_as_asked(gpu, rng, name):
    x, y = pairs(rng, name)
    y[y == 0] = 3  # The order of the two zeros is open.
    low, high = np.full_like(x, -1.5), np.abs(random(rng, name, x.shape)) + x.dtype.type(1)
    keep = "propagate_nan=tl.PropagateNan.ALL"
    expected = {
        "tl.minimum(x, y)": np.fmin(x, y),
        "tl.maximum(x, y)": np.fmax(x, y),
        f"tl.minimum(x, y, {keep})": np.minimum(x, y),
        f"tl.maximum(x, y, {keep})": np.maximum(x, y),
        "tl.clamp(x, low, high)": np.fmin(np.fmax(x, low), high),
        f"tl.clamp(x, low, high, {keep})": np.minimum(np.maximum(x, low), high),
        f"tl.clamp(x, -high, high, {keep})": np.minimum(np.maximum(x, -high), high),
    }
    gpu.check(expected, x=x, y=y, low=low, high=high)


@pytest.mark.parametrize("name", FLOATS)
def test_fused_multiply_add_rounds_once(gpu, name):
    epsilon = float(np.spacing(TYPES[name](1)))
    steps = np.arange(1, 9) * epsilon
    x, y, z, error = (
        v.astype(TYPES[name]) for v in (1 + steps, 1 - steps, -(steps**0), -(steps**2))
    )
    gpu.check({"tl.fma(x, y, z)": error}, x=x, y=y, z=z)


@pytest.mark.parametrize("name", FLOATS)
def test_float_remainder_has_the_sign_of_the_dividend(gpu, rng, name):
    x, y = small(rng, name, 64, 100), rng.choice([-8, -2.5, 0.75, 3], 64).astype(TYPES[name])
    gpu.check({"x % y": Near(np.fmod(x, y), 0)}, x=x, y=y)


def test_precise_division_and_root(gpu, rng):
    x, y = pairs(rng, "fp32")
    gpu.check({"tl.div_rn(x, y)": x / y, "tl.sqrt_rn(y)": np.sqrt(y)}, x=x, y=y)


@pytest.mark.parametrize("name", ["fp32", "fp64"])
def test_math(gpu, rng, name):
    x = random(rng, name, 128)
    positive = np.abs(x) + x.dtype.type(0.01)
    expected = {
        "tl.floor(x)": np.floor(x),
        "tl.ceil(x)": np.ceil(x),
        "tl.exp(x)": Near(rounded(math.exp, x), 16),
        "tl.exp2(x)": Near(rounded(math.exp2, x)),
        "tl.sin(x)": Near(rounded(math.sin, x)),
        "tl.cos(x)": Near(rounded(math.cos, x)),
        "tl.erf(x)": Near(rounded(math.erf, x)),
        "tl.log(positive)": Near(rounded(math.log, positive)),
        "tl.log2(positive)": Near(rounded(math.log2, positive)),
        "tl.sqrt(positive)": Near(rounded(math.sqrt, positive)),
        "tl.rsqrt(positive)": Near(rounded(lambda v: v**-0.5, positive)),
    }
    gpu.check(expected, x=x, positive=positive)


@pytest.mark.parametrize("name", ["fp32", "fp64"])
def test_math_at_the_edges(gpu, name):
    x = np.array([0, -0.0, np.inf, -np.inf, np.nan, -1, 1e30, -1e30], TYPES[name])
    functions = {"exp": np.exp, "exp2": np.exp2, "log": np.log, "sqrt": np.sqrt, "floor": np.floor}
    gpu.check({f"tl.{f}(x)": Near(reference(x)) for f, reference in functions.items()}, x=x)


@pytest.mark.parametrize("name", ["fp32", "fp64"])
def test_libdevice(gpu, rng, name):
    x = random(rng, name, 64)
    unit = rng.uniform(0.05, 0.95, 64).astype(x.dtype)
    power = small(rng, "i32", 64)
    special = pairs(rng, name)[0]
    expected = {
        "libdevice.exp(x)": Near(rounded(math.exp, x)),
        "libdevice.tanh(x)": Near(rounded(math.tanh, x)),
        "libdevice.log1p(unit)": Near(rounded(math.log1p, unit)),
        "libdevice.rsqrt(unit)": Near(rounded(lambda v: v**-0.5, unit)),
        "libdevice.pow(unit, x)": Near(rounded(math.pow, unit, x), 8),
        "libdevice.lgamma(unit)": Near(rounded(math.lgamma, unit), 16, floor=1),
        "libdevice.erf(libdevice.erfinv(unit))": Near(unit, 8),
        "libdevice.atan2(x, unit)": Near(rounded(math.atan2, x, unit)),
        "libdevice.ldexp(x, power)": np.ldexp(x, power),
        "libdevice.llrint(x)": np.rint(x).astype(np.int64),
        "libdevice.popc(power)": np.bitwise_count(power.view(np.uint32)).astype(np.int32),
        "libdevice.isinf(special)": np.isinf(special),
    }
    gpu.check(expected, x=x, unit=unit, power=power, special=special)


@pytest.mark.parametrize("flush", [False, True])
def test_libdevice_flushes_subnormals_as_the_option_says(gpu, flush):
    x = np.full(32, 1e-40, np.float32)
    gpu = gpu.using(options={"enable_reflect_ftz": flush})
    gpu.check({"libdevice.ceil(x)": np.full_like(x, 0 if flush else 1), "x + x": x + x}, x=x)


@pytest.mark.parametrize("name", ["i8", "i64", "u32", *FLOATS])
def test_constants_and_scalars(gpu, name):
    x, dtype = np.array(3, TYPES[name]), TYPES[name]
    expected = {
        f"tl.full((4, 16), 100, {in_triton(name)})": np.full((4, 16), 100, dtype),
        f"tl.zeros((8,), {in_triton(name)}) + x": np.full(8, 3, dtype),
        "x * x - 2": dtype(7),
    }
    gpu.check(expected, x=x)


def operations_kernel(type_, operations):
    """IR that stores the result of each operation on `%x` and `%y` in a row of `%out`."""
    tensor, pointers = f"tensor<64x{type_}>", f"tensor<64x!tt.ptr<{type_}>>"
    lines = ["%range = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>"]
    for v in ("x", "y", "out"):
        lines.append(f"%{v}s = tt.splat %{v}_in : !tt.ptr<{type_}> -> {pointers}")
        lines.append(f"%{v}0 = tt.addptr %{v}s, %range : {pointers}, tensor<64xi32>")
    lines += [f"%{v} = tt.load %{v}0 : {pointers}" for v in "xy"]
    lines.append("%row = arith.constant dense<64> : tensor<64xi32>")
    for i, operation in enumerate(operations):
        lines.append(f"%r{i} = {operation} : {tensor}")
        if operation.startswith("arith.cmp"):
            lines[-1] = f"%c{i} = {operation} : {tensor}"
            lines.append(f"%r{i} = arith.uitofp %c{i} : tensor<64xi1> to {tensor}")
        lines.append(f"tt.store %out{i}, %r{i} : {pointers}")
        lines.append(f"%out{i + 1} = tt.addptr %out{i}, %row : {pointers}, tensor<64xi32>")
    parameters = ", ".join(f"%{v}_in: !tt.ptr<{type_}>" for v in ("x", "y", "out"))
    return "\n".join([f"module {{ tt.func public @k({parameters}) {{", *lines, "tt.return }}"])


def check_operations(gpu, type_, x, y, expected):
    out = np.zeros((len(expected), 64), x.dtype)
    gpu.run(operations_kernel(type_, expected), x, y, out)
    for row, (operation, value) in zip(out, expected.items(), strict=True):
        assert_same(row, value.astype(x.dtype), operation)


def test_float_operations_that_python_cannot_spell(gpu, rng):
    x, y = (rng.choice([np.nan, -1, 0, 2], 64).astype(np.float32) for _ in "xy")
    unordered = np.isnan(x) | np.isnan(y)
    orders = {"eq": x == y, "ne": x != y, "lt": x < y, "le": x <= y, "gt": x > y, "ge": x >= y}
    predicates = {"ord": ~unordered, "uno": unordered}
    for name, holds in orders.items():
        predicates |= {f"o{name}": holds & ~unordered, f"u{name}": holds | unordered}
    expected = {f"arith.cmpf {name}, %x, %y": value for name, value in predicates.items()}
    check_operations(gpu, "f32", x, y, expected | {"arith.negf %x": -x})
