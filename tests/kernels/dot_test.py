"""Matrix products: every type, shape and precision. Small whole numbers make them exact."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl
from elements import TYPES, Near, assert_same, in_triton, small

SUMS = [
    ("fp16", "fp32"),
    ("fp16", "fp16"),
    ("bf16", "fp32"),
    ("fp32", "fp32"),
    ("fp64", "fp64"),
    ("i8", "i32"),
    ("fp8e4nv", "fp32"),
    ("fp8e5", "fp32"),
    ("fp8e5", "fp16"),
]


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def instructions(compiled, pattern):
    return set(re.findall(rf"\b{pattern}\S*", compiled.ptx))


@pytest.mark.parametrize(("name", "total"), SUMS)
@pytest.mark.parametrize("shape", [(32, 64), (1, 1), (64, 2), (4, 32), (2, 16, 16)], ids=str)
def test_types_and_shapes(gpu, rng, name, total, shape):
    k = int(rng.choice([32, 64]))
    a, b = small(rng, name, (*shape[:-1], k), 3), small(rng, name, (*shape[:-2], k, shape[-1]), 3)
    c = small(rng, total, shape)
    expected = (product(a, b) + c).astype(c.dtype)
    gpu.check({f"tl.dot(a, b, c, out_dtype={in_triton(total)})": expected}, a=a, b=b, c=c)


@pytest.mark.parametrize(
    ("arch", "left", "right", "opcode"),
    [
        ("sm_75", "fp16", "fp16", "m16n8k8.row.col.f32.f16.f16.f32"),
        ("sm_80", "fp16", "fp16", "m16n8k16.row.col.f32.f16.f16.f32"),
        ("sm_86", "bf16", "bf16", "m16n8k16.row.col.f32.bf16.bf16.f32"),
        ("sm_90a", "fp32", "fp32", "m16n8k8.row.col.f32.tf32.tf32.f32"),
        ("sm_100a", "i8", "i8", "m16n8k32.row.col.satfinite.s32.s8.s8.s32"),
        ("sm_89", "fp8e4nv", "fp8e5", "m16n8k32.row.col.f32.e4m3.e5m2.f32"),
        ("sm_90", "fp8e5", "fp8e4nv", "m16n8k32.row.col.f32.e5m2.e4m3.f32"),
        ("sm_80", "fp8e5", "fp8e5", "m16n8k16.row.col.f32.f16.f16.f32"),
        ("sm_75", "bf16", "bf16", None),
        ("sm_90", "fp64", "fp64", None),
    ],
)
def test_each_target_uses_its_tensor_cores(gpu, rng, arch, left, right, opcode):
    a, b = small(rng, left, (32, 32), 4), small(rng, right, (32, 32), 4)
    total = {"i8": "i32", "fp64": "fp64"}.get(left, "fp32")
    expected = {f"tl.dot(a, b, out_dtype={in_triton(total)})": product(a, b).astype(TYPES[total])}
    compiled = gpu.using(arch=arch).check(expected, a=a, b=b)
    assert instructions(compiled, r"mma\.") == ({f"mma.sync.aligned.{opcode}"} if opcode else set())


@pytest.mark.parametrize(
    ("precision", "ulps"),
    [("ieee", 4), ("bf16x6", 4), ("tf32x3", 16), ("bf16x3", 16), ("tf32", 1 << 14)],
)
def test_precision(gpu, rng, precision, ulps):
    a, b = (rng.uniform(1, 2, (32, 32)).astype(np.float32) for _ in range(2))
    a[3, 5] = np.inf
    expected = Near(product(a, b).astype(np.float32), ulps)
    dot = f"tl.dot(a, b, input_precision='{precision}')"
    compiled = gpu.using(arch="sm_80").check({dot: expected}, a=a, b=b)
    assert ("mma.sync" in compiled.ptx) == (ulps > 4)


@pytest.mark.parametrize(("limit", "additions"), [(None, 0), (128, 1), (64, 2), (0, 4)])
def test_fp8_sums_leave_the_tensor_cores_as_often_as_asked(gpu, rng, limit, additions):
    a, b, c = (
        small(rng, "fp8e4nv", (16, 128)),
        small(rng, "fp8e4nv", (128, 8)),
        small(rng, "fp32", (16, 8)),
    )
    expected = {f"tl.dot(a, b, c, max_num_imprecise_acc={limit})": (product(a, b) + c).astype("f4")}
    compiled = gpu.using(arch="sm_90a", warps=1).check(expected, a=a, b=b, c=c)
    assert compiled.llir.count("fadd float") == 4 * additions


@pytest.mark.parametrize("name", ["fp16", "fp32", "i8"])
def test_operands_that_are_views_or_computed(gpu, rng, name):
    a, b, row = (
        small(rng, name, (32, 32), 2),
        small(rng, name, (2, 16, 32), 2),
        small(rng, name, 32, 2),
    )
    flat, dtype = b.reshape(32, 32), np.int32 if name == "i8" else np.float32
    expected = {
        "tl.dot(a.T, b.reshape(32, 32))": product(a.T, flat),
        "tl.dot(a, a.T) + a": product(a, a.T) + a,
        "tl.dot(a + a, tl.abs(b).reshape(32, 32).T)": product(a + a, abs(flat).T),
        "tl.dot(row[None, :].broadcast_to(16, 32), a)": product(np.tile(row, (16, 1)), a),
        "tl.dot(a, tl.full((32, 8), 2, a.dtype))": product(a, np.full((32, 8), 2)),
    }
    gpu.check({text: (x + 0.0).astype(dtype) for text, x in expected.items()}, a=a, b=b, row=row)


@pytest.mark.parametrize("name", ["fp16", "bf16", "fp32", "fp8e4nv", "i8"])
@pytest.mark.parametrize("rows", [16, 128])
def test_chains(gpu, rng, name, rows):
    a, b, c = (
        small(rng, name, (rows, 32), 2),
        small(rng, name, (32, 64), 2),
        small(rng, name, (64, 32), 2),
    )
    middle = product(a, b).astype(int) & 7
    dtype = np.int32 if name == "i8" else np.float32
    expected = {
        "tl.dot(middle, c)": product(middle, c),
        "tl.dot(c.T, middle.T)": product(middle, c).T,
    }
    narrow = "middle = (tl.dot(a, b).to(tl.int32) & 7).to(tl.float32).to(a.dtype)"
    gpu.check(
        {text: (x + 0.0).astype(dtype) for text, x in expected.items()}, narrow, a=a, b=b, c=c
    )


@pytest.mark.parametrize(
    ("rows", "sum_of_products", "is_dot"),
    [
        (16, "tl.sum(a[:, :, None] * b[None, :, :], 1)", True),
        (8, "tl.sum(a[:, :, None] * b[None, :, :], 1)", False),
        (16, "tl.max(a[:, :, None] * b[None, :, :], 1) * 0 + tl.dot(a, b)", True),
        (16, "tl.sum(a[:, None, :] * b.T[None, :, :], 2)", False),
    ],
)
def test_a_sum_of_products_is_a_dot(gpu, rng, rows, sum_of_products, is_dot):
    a, b = small(rng, "fp32", (rows, 16)), small(rng, "fp32", (16, 32))
    expected = {f"{sum_of_products} + 0.0": (product(a, b) + 0.0).astype(np.float32)}
    compiled = gpu.using(form="source").check(expected, a=a, b=b)
    assert compiled.layout.count("tt.tile.dot") == is_dot


@triton.jit
def square_unless(x, out, stop):
    i = tl.arange(0, 1024).reshape(32, 32)
    values = tl.load(x + i).T
    if stop:
        return
    tl.store(out + i, tl.dot(values, values))


@pytest.mark.parametrize("form", ["source", "ttir"])
def test_an_operand_from_before_an_early_return(gpu, rng, form):
    x, out = small(rng, "fp16", (32, 32)), np.ones((32, 32), np.float32)
    gpu.using(form=form).run(square_unless, x, out, False)
    assert_same(out, (product(x.T, x.T) + 0.0).astype(np.float32))


@triton.jit
def scaled(a, a_scales, b, b_scales, out, LEFT: tl.constexpr, RIGHT: tl.constexpr):
    i, runs = tl.arange(0, 32), tl.arange(0, 2)
    LEFT_K: tl.constexpr = 32 if LEFT == "e2m1" else 64
    RIGHT_K: tl.constexpr = 32 if RIGHT == "e2m1" else 64
    x = tl.load(a + i[:, None] * LEFT_K + tl.arange(0, LEFT_K)[None, :])
    y = tl.load(b + tl.arange(0, RIGHT_K)[:, None] + i[None, :] * RIGHT_K)
    x_scales = tl.load(a_scales + i[:, None] * 2 + runs[None, :])
    y_scales = None if RIGHT == "fp16" else tl.load(b_scales + i[:, None] * 2 + runs[None, :])
    result = tl.dot_scaled(x, x_scales, LEFT, y, y_scales, RIGHT)
    tl.store(out + i[:, None] * 32 + i[None, :], result)


@pytest.mark.parametrize(
    ("left", "right"), [("e2m1", "e2m1"), ("e4m3", "e5m2"), ("bf16", "e2m1"), ("e2m1", "fp16")]
)
def test_scaled(gpu, rng, left, right):
    def operand(form):
        """As it is stored, its scales, and its values."""
        scales = rng.integers(125, 130, (32, 2)).astype(np.uint8)
        scales[7, 1] = 255
        factors = np.where(scales == 255, np.nan, 2.0 ** (scales - 127.0)).repeat(32, 1)
        if form == "e2m1":
            codes = rng.integers(0, 16, (32, 64)).astype(np.uint8)
            magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes & 7]
            values = np.where(codes & 8, -magnitudes, magnitudes)
            return codes[:, ::2] | codes[:, 1::2] << 4, scales, values * factors
        stored = small(rng, {"e4m3": "fp8e4nv", "e5m2": "fp8e5"}.get(form, form), (32, 64))
        return stored, scales, stored.astype(float) * (1 if form == "fp16" else factors)

    (*a, x), (*b, y), out = operand(left), operand(right), np.zeros((32, 32), np.float32)
    gpu.run(scaled, *a, *b, out, LEFT=left, RIGHT=right)
    assert_same(out + 0, (x @ y.T + 0).astype(np.float32))
