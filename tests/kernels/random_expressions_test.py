"""Random integer expressions over mixed widths, where peephole optimizations go wrong."""

import operator
import os

import numpy as np
import pytest
from elements import INTEGERS, TYPES, extremes, in_triton, name_of, quotient, random

SIZE = 512
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, "==": operator.eq}


def with_extremes(rng, name):
    rare = rng.choice(extremes(name), SIZE)
    return np.where(rng.random(SIZE) < 0.3, rare, random(rng, name, SIZE))


def step(rng, values):
    """Returns the text and the value of an operation on some of `values`."""
    a = str(rng.choice(list(values)[-6:]))
    x = values[a]
    b = str(rng.choice([name for name in values if values[name].dtype == x.dtype]))
    y, own, other = values[b], in_triton(name_of(x.dtype)), str(rng.choice(INTEGERS))
    symbol, test = str(rng.choice(list(OPERATORS))), str(rng.choice(list(COMPARISONS)))
    holds, count = COMPARISONS[test](x, y), int(rng.integers(8 * x.itemsize))
    number = x.dtype.type(rng.choice([1, 2, 3, 7, 16, 100, 127]))
    constant = f"tl.full([{SIZE}], {number}, {own})"
    choices = [
        (f"{a} {symbol} {b}", OPERATORS[symbol](x, y)),
        (f"{a} {symbol} {constant}", OPERATORS[symbol](x, number)),
        (f"{a} // {constant}", quotient(x, number)),
        (f"{a} % {constant}", np.fmod(x, number)),
        (f"{a} << {count}", x << count),
        (f"{a} >> {count}", x >> count),
        (f"-{a}", -x),
        (f"tl.abs({a})", np.abs(x)),
        (f"tl.minimum({a}, {b})", np.minimum(x, y)),
        (f"tl.maximum({a}, {b})", np.maximum(x, y)),
        (f"tl.where({a} {test} {b}, {a}, {constant})", np.where(holds, x, number)),
        (f"({a} {test} {b}).to({own})", holds.astype(x.dtype)),
        (f"{a}.to({in_triton(other)})", x.astype(TYPES[other])),
    ]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("number", range(int(os.environ.get("CUBIND_TEST_PROGRAMS", 16))))
def test_random_expression(gpu, rng, number):
    name = rng.choice(["i8", "i8", "i16", "i16", *INTEGERS])
    inputs = {variable: with_extremes(rng, name) for variable in "xyz"}
    values, statements = dict(inputs), []
    for i in range(24):
        text, values[f"v{i}"] = step(rng, values)
        statements.append(f"v{i} = {text}")
    # Values that are not stored are free to be folded into their users.
    expected = {f"v{i}": values[f"v{i}"] for i in range(2, 24, 3)}
    print("\n".join(statements))
    gpu.using(warps=min(gpu.warps, 2)).check(expected, *statements, **inputs)
