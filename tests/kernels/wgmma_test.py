"""Dots on Hopper's warpgroups. Small whole numbers make them exact.

Tests end by checking that their dots did use wgmma, or did not.
"""

import re
import textwrap
from dataclasses import replace

import front_end
import numpy as np
import numpy_triton
import pytest
import triton
import triton.language as tl
from benchmarks import hopper_kernels
from dot_test import instructions, product
from elements import FP8, TYPES, Near, assert_same, in_triton, small
from triton.backends.compiler import GPUTarget

WGMMA = "wgmma.mma_async"


def configured(gpu, **options):
    return gpu.using(options=gpu.options | options)


def size_of(name):
    return np.dtype(TYPES[name]).itemsize


def sum_type(name):
    return "i32" if name == "i8" else "fp32"


def exact(values, name="fp32"):
    """Adding zero drops the sign that NumPy may give a zero."""
    return (values + 0.0).astype(TYPES[name])


def assert_only_wgmma(compiled):
    assert WGMMA in compiled.ptx
    assert "mma.sync" not in compiled.ptx


def multiply(gpu, rng, shape, left="fp16", right=None, total=None, orders=None):
    """One dot. `orders` says of each operand whether rows ("C") or columns ("F") are contiguous."""
    (m, n, k), total = shape, total or sum_type(left)
    orders = orders or rng.choice(["C", "F"], 2)
    a = small(rng, left, (m, k), 3).copy(orders[0])
    b = small(rng, right or left, (k, n), 3).copy(orders[1])
    c = front_end.reordered(rng, small(rng, total, (m, n)))
    text = f"""
        @triton.jit
        def kernel(a, b, c):
            x, y = tl.load(a + {front_end.offsets(a)}), tl.load(b + {front_end.offsets(b)})
            sums = c + {front_end.offsets(c)}
            tl.store(sums, tl.dot(x, y, tl.load(sums), out_dtype={in_triton(total)}))
        """
    expected = exact(product(a, b) + c, total)
    compiled = gpu.run(front_end.define(textwrap.dedent(text)), a, b, c)
    assert_same(c, expected)
    return compiled


@pytest.mark.parametrize(
    ("left", "right", "total", "suffix"),
    [
        ("fp16", "fp16", "fp32", "k16.f32.f16.f16"),
        ("fp16", "fp16", "fp16", "k16.f16.f16.f16"),
        ("bf16", "bf16", "fp32", "k16.f32.bf16.bf16"),
        ("fp32", "fp32", "fp32", "k8.f32.tf32.tf32"),
        ("i8", "i8", "i32", "k32.s32.s8.s8"),
        ("fp8e4nv", "fp8e4nv", "fp32", "k32.f32.e4m3.e4m3"),
        ("fp8e4nv", "fp8e5", "fp32", "k32.f32.e4m3.e5m2"),
        ("fp8e5", "fp8e4nv", "fp32", "k32.f32.e5m2.e4m3"),
        ("fp8e5", "fp8e5", "fp16", "k32.f16.e5m2.e5m2"),
    ],
)
def test_types(hopper, rng, left, right, total, suffix):
    compiled = multiply(hopper, rng, (64, 32, 64), left, right, total)
    assert_only_wgmma(compiled)
    assert all(suffix in x.replace(".satfinite", "") for x in instructions(compiled, WGMMA))


@pytest.mark.parametrize("row_bytes", [32, 64, 128, 256])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_each_swizzle_in_each_memory_order(hopper, rng, row_bytes, orders):
    extent, name = row_bytes // 2, str(rng.choice(["fp16", "bf16"]))
    # Along its contiguous axis, each operand has `extent` elements, or the least that it can.
    m = max(64, extent) if orders[0] == "F" else 64
    n = extent if orders[1] == "C" else 32
    k = 32 if orders == "FC" else extent
    assert_only_wgmma(multiply(hopper, rng, (m, n, k), name, orders=orders))


@pytest.mark.parametrize(
    ("name", "k", "orders"),
    [
        ("fp32", 16, "CF"),
        ("fp32", 32, "FC"),
        ("fp32", 64, "CC"),
        ("i8", 32, "FC"),
        ("i8", 256, "CF"),
        ("fp8e5", 32, "CF"),
        ("fp8e5", 64, "FF"),
        ("fp8e4nv", 128, "CC"),
    ],
)
def test_types_that_the_hardware_cannot_transpose(hopper, rng, name, k, orders):
    assert_only_wgmma(multiply(hopper, rng, (64, 32, k), name, orders=orders))


@pytest.mark.parametrize(
    ("m", "n", "warps"),
    [
        (64, 8, 4),
        (64, 256, 4),
        (256, 16, 4),
        (512, 8, 8),
        (512, 32, 32),
        (128, 256, 8),
        (64, 512, 8),
        (256, 64, 16),
        # These have more warpgroups than blocks of 64 rows.
        (64, 8, 8),
        (64, 16, 32),
        (64, 128, 16),
        (128, 128, 32),
    ],
)
def test_shapes_and_warps(hopper, rng, m, n, warps):
    assert_only_wgmma(multiply(hopper.using(warps=warps), rng, (m, n, 32)))


@pytest.mark.parametrize(("registers", "n"), [(128, 64), (128, 256), (64, 128), (32, 32)])
def test_a_limit_on_registers(hopper, rng, registers, n):
    """The assembler refuses a wgmma whose operands do not fit at once. A sum takes n / 2."""
    compiled = multiply(configured(hopper.using(warps=4), maxnreg=registers), rng, (64, n, 32))
    assert compiled.metadata["n_regs"] <= registers
    # With less room, either instruction will do.
    assert WGMMA in compiled.ptx or n >= registers


@pytest.mark.parametrize(
    ("shape", "changes"),
    [
        ((32, 64, 32), {}),
        ((64, 4, 32), {}),
        ((64, 32, 32), {"warps": 2}),
        ((64, 32, 32), {"arch": "sm_90"}),
        ((64, 32, 32), {"options": {"enable_wgmma": False}}),
    ],
    ids=["rows", "columns", "warps", "target", "option"],
)
def test_what_stays_with_mma_sync(hopper, rng, shape, changes):
    ptx = multiply(hopper.using(**changes), rng, shape).ptx
    assert "mma.sync" in ptx
    assert WGMMA not in ptx


def test_batches_stay_with_mma_sync(hopper, rng):
    a, b = small(rng, "fp16", (2, 64, 16)), small(rng, "fp16", (2, 16, 16))
    assert WGMMA not in hopper.check({"tl.dot(a, b)": exact(product(a, b))}, a=a, b=b).ptx


def test_both_instructions_read_one_tile(hopper, rng):
    a, b, c = (small(rng, "fp16", shape) for shape in [(64, 32), (32, 32), (16, 32)])
    expected = {"tl.dot(a, b)": exact(product(a, b)), "tl.dot(c, b)": exact(product(c, b))}
    ptx = hopper.check(expected, a=a, b=b, c=c).ptx
    assert "mma.sync" in ptx
    assert WGMMA in ptx


@pytest.mark.parametrize(("precision", "ulps"), [("ieee", 4), ("tf32x3", 32), ("tf32", 1 << 14)])
def test_precision(hopper, rng, precision, ulps):
    a, b = (rng.uniform(1, 2, shape).astype(np.float32) for shape in [(64, 16), (16, 16)])
    a[3, 5] = np.inf
    expected = {f"tl.dot(a, b, input_precision='{precision}')": Near(exact(product(a, b)), ulps)}
    assert (WGMMA in hopper.check(expected, a=a, b=b).ptx) == (precision == "tf32")


@pytest.mark.parametrize("name", ["bf16", "fp32", "i8"])
def test_operands_that_are_views_or_computed(hopper, rng, name):
    a, b, row = (small(rng, name, shape, 2) for shape in [(64, 32), (2, 16, 32), 32])
    flat = b.reshape(32, 32)
    products = {
        "tl.dot(a, b.reshape(32, 32))": product(a, flat),
        "tl.dot(a.reshape(32, 64).T, b.permute(1, 0, 2).reshape(32, 32))": product(
            a.reshape(32, 64).T, b.transpose(1, 0, 2).reshape(32, 32)
        ),
        "tl.dot(a, a.T)": product(a, a.T),
        "tl.dot(a + a, tl.abs(b).reshape(32, 32).T)": product(a + a, abs(flat).T),
        "tl.dot(row[None, :].broadcast_to(64, 32), row[:, None].broadcast_to(32, 16))": product(
            np.tile(row, (64, 1)), np.tile(row, (16, 1)).T
        ),
        "tl.dot(a, tl.full((32, 16), 2, a.dtype))": product(a, np.full((32, 16), 2)),
    }
    expected = {text: exact(value, sum_type(name)) for text, value in products.items()}
    assert_only_wgmma(hopper.check(expected, a=a, b=b, row=row))


@pytest.mark.parametrize(
    ("name", "rows", "warps"),
    [
        ("fp16", 64, 4),
        ("fp16", 64, 8),
        ("bf16", 256, 8),
        ("fp32", 64, 4),
        ("fp8e4nv", 128, 8),
        ("i8", 128, 4),
    ],
)
def test_one_result_as_the_operand_of_several_dots(hopper, rng, name, rows, warps):
    a, b, c = (small(rng, name, shape, 2) for shape in [(rows, 32), (32, 64), (64, 16)])
    middle = product(a, b).astype(int) & 3
    products = {
        "tl.dot(middle, c)": product(middle, c),
        "tl.dot(middle, b.T)": product(middle, b.T),
        "tl.dot(middle.T, a)": product(middle.T, a),
    }
    expected = {text: exact(value, sum_type(name)) for text, value in products.items()}
    narrow = "middle = (tl.dot(a, b).to(tl.int32) & 3).to(tl.float32).to(a.dtype)"
    assert_only_wgmma(hopper.using(warps=warps).check(expected, narrow, a=a, b=b, c=c))


@triton.jit
def ragged_matmul(a, b, out, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    columns = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    total = tl.zeros((M, N), out.dtype.element_ty)
    for done in range(0, k, K):
        inner = done + tl.arange(0, K)
        x = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0.0)
        y = tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0.0)
        total = tl.dot(x, y, total, out_dtype=total.dtype)
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


@pytest.mark.parametrize(
    ("name", "stages", "n", "k", "aligned"),
    [
        ("fp16", 1, 48, 80, True),
        ("fp16", 2, 48, 176, True),
        ("bf16", 3, 48, 240, True),
        ("fp16", 4, 48, 16, True),
        ("fp16", 5, 48, 368, True),
        ("fp16", 3, 48, 0, True),
        ("fp32", 2, 48, 112, True),
        ("i8", 4, 48, 208, True),
        ("fp8e5", 3, 48, 176, True),
        ("fp16", 3, 35, 141, True),
        ("fp16", 2, 48, 112, False),
        ("fp32", 3, 35, 141, False),
    ],
)
def test_any_number_of_stages_and_iterations(hopper, rng, name, stages, n, k, aligned):
    a, b = small(rng, name, (70, k), 3), small(rng, name, (k, n), 3)
    out = np.ones((70, n), TYPES[sum_type(name)])
    gpu = configured(hopper.using(aligned=aligned), num_stages=stages)
    compiled = gpu.run(ragged_matmul, a, b, out, 70, n, k, grid=(2, 2), M=64, N=32, K=32)
    assert_same(out, exact(product(a, b), sum_type(name)))
    assert_only_wgmma(compiled)


LOOP_KERNEL = """
@triton.jit
def left(a, i):
    return tl.load(a + i * {m} * 32 + tl.reshape(tl.arange(0, {m} * 32), ({m}, 32)))

@triton.jit
def right(b, i):
    return tl.load(b + i * 1024 + tl.reshape(tl.arange(0, 1024), (32, 32)))

@triton.jit
def narrow(x):
    return tl.cast((tl.cast(x, tl.int32) & 3) - 1, tl.float16)

@triton.jit
def kernel(a, b, out, count):
    places = tl.reshape(tl.arange(0, {m} * 32), ({m}, 32))
    x, y = tl.full(({m}, 32), 0, tl.float32), tl.full(({m}, 32), 1, tl.float32)
{body}
    tl.store(out + places, tl.cast(x, tl.int32))
    tl.store(out + {m} * 32 + places, tl.cast(y, tl.int32))
"""

# Each has the accumulators `x` and `y`, in a loop over `i` unless it has its own.
LOOPS = {
    "plain": "x = tl.dot(left(a, i), right(b, i), x)",
    "read_after": "x = tl.dot(left(a, i), right(b, i), x); y = y + x",
    "read_before": "y = y + x; x = tl.dot(left(a, i), right(b, i), x)",
    "previous_kept": "y = x; x = tl.dot(left(a, i), right(b, i), x)",
    "scaled": "x = tl.dot(left(a, i), right(b, i), x * 2)",
    "reduced": "x = tl.dot(left(a, i), right(b, i), x); y = y + tl.max(x, 1)[:, None]",
    "swapped": "x, y = y, tl.dot(left(a, i), right(b, i), x)",
    "selected": "x = tl.where(i == 2, y, tl.dot(left(a, i), right(b, i), x))",
    "overwritten": "x = tl.dot(left(a, i), right(b, i))",
    "one_start_for_all": "x = x + tl.dot(left(a, i), right(b, i), y)",
    "two_accumulators": """
        tile = right(b, i)
        x, y = tl.dot(left(a, i), tile, x), tl.dot(left(a, i + 1), tl.trans(tile), y)""",
    "two_dots_into_one": """
        x = tl.dot(left(a, i + 1), right(b, i), tl.dot(left(a, i), right(b, i + 1), x))""",
    "one_start_for_two": """
        x, y = tl.dot(left(a, i), right(b, i), x), tl.dot(left(a, i), right(b, i + 1), x)""",
    "chained": """
        middle = narrow(tl.dot(left(a, i), right(b, i)))
        x, y = tl.dot(middle, right(b, i + 1), x), tl.dot(middle, right(b, i + 2), y)""",
    "fed_back": "x = tl.dot(narrow(x), right(b, i), x)",
    "computed_left": "x = tl.dot(narrow(left(a, i) + i), right(b, i), x)",
    "computed_right": "x = tl.dot(left(a, i), narrow(right(b, i) + i), x)",
    "operand_also_read": """
        tile = left(a, i)
        x, y = tl.dot(tile, right(b, i), x), y + tl.cast(tile, tl.float32)""",
    "stored": """
        x = tl.dot(left(a, i), right(b, i), x)
        tl.store(out + (2 + i) * ROWS * 32 + places, tl.cast(x, tl.int32))""",
    "next_operand_stored": """
        x = tl.dot(left(a, i), right(b, i), x)
        tl.store(a + (i + 1) * ROWS * 32 + places, narrow(x))""",
    "under_if": """
        tile = left(a, i)
        if i & 1:
            x = tl.dot(tile, right(b, i), x)
        else:
            y = tl.dot(tile, right(b, i + 1), y)""",
    "flushed_at_times": """
        x = tl.dot(left(a, i), right(b, i), x)
        if i % 3 == 1:
            y = y * 2 + x
            x = tl.full((ROWS, 32), 0, tl.float32)""",
    "nested": """
        tile = left(a, i)
        for j in tl.range(i % 4):
            x = tl.dot(tile, right(b, i + j), x)
        y = tl.dot(narrow(x), right(b, i), y)""",
    "operand_carried": """
        tile = right(b, 9)
        for i in tl.range(count):
            x = tl.dot(left(a, i), tile, x)
            tile = right(b, i)
        y = tl.dot(left(a, 9), tile, y)""",
    "one_after_another": """
        tile = left(a, 9)
        for i in tl.range(count):
            x = tl.dot(tile, right(b, i), x)
        for i in tl.range(count + 1):
            x = tl.dot(left(a, i), right(b, i + 2), x)""",
    "while": """
        i = count * 0
        while (i < count) & (tl.max(x) < 90):
            x = tl.dot(left(a, i), right(b, i), x)
            i += 1""",
}


@pytest.mark.parametrize("name", LOOPS)
def test_loops(hopper, rng, name):
    rows, body = int(rng.choice([64, 128])), textwrap.dedent(LOOPS[name])
    if not re.search("^(for i|while) ", body, re.M):
        body = "for i in tl.range(count):\n" + textwrap.indent(body, "    ")
    body = textwrap.indent(body.replace("ROWS", str(rows)), "    ")
    text = LOOP_KERNEL.format(m=rows, body=body)
    a, b = small(rng, "fp16", 10 * rows * 32, 2), small(rng, "fp16", 10 * 1024, 2)
    arguments = {"a": a, "b": b, "out": np.ones(9 * rows * 32, np.int32), "count": np.int32(7)}
    gpu = configured(hopper, num_stages=int(rng.choice([1, 2, 3, 3, 4, 5])))
    compiled = gpu.compile(front_end.define(text), *arguments.values())
    for count in 0, 1, 7:
        arguments["count"] = np.int32(count)
        case = numpy_triton.run(text, numpy_triton.Grid(1), arguments)
        gpu.launch(compiled, *arguments.values())
        for buffer, expected in case.expected.items():
            assert_same(arguments[buffer], expected, f"{buffer}, after {count} iterations,")
    assert_only_wgmma(compiled)


@pytest.mark.parametrize(("name", "k"), [("bf16", 64), ("fp8e4nv", 128)])
def test_the_benchmark_matmul(hopper, rng, name, k):
    a, b = small(rng, name, (150, 4 * k), 1), small(rng, name, (80, 4 * k), 1)
    out = np.ones((150, 80), TYPES["bf16"])
    arguments = a, b, out, 150, 80, 4 * k
    compiled = hopper.run(hopper_kernels.pointer_matmul, *arguments, grid=(4,), M=128, N=64, K=k)
    assert_same(out, exact(product(a, b.T), "bf16"))
    assert_only_wgmma(compiled)
    # A dot stays in flight while the next iteration starts.
    assert re.search(r"wgmma\.wait_group\S*\s+[1-9]", compiled.ptx)


def attention_problem(rng, length, depth):
    """Inputs and results for two heads, by the names that the kernels have for them."""
    q, k, v, d_out = (rng.normal(size=(2, length, depth)).astype(np.float16) for _ in range(4))
    scores = np.where(np.tri(length), product(q, k.mT) / depth**0.5, -np.inf)
    mass = np.exp(scores).sum(2, keepdims=True)
    weights = np.exp(scores) / mass
    out = product(weights, v)
    deltas = (out * d_out).sum(2, keepdims=True)
    d_scores = weights * (product(d_out, v.mT) - deltas) / depth**0.5
    matrices = {"q": q, "k": k, "v": v, "d_out": d_out, "out": out, "d_q": product(d_scores, k)}
    matrices |= {"d_k": product(d_scores.mT, q), "d_v": product(weights.mT, d_out)}
    rows = {"logs": exact(np.log2(mass)), "deltas": exact(deltas), "length": length}
    return {name: x.astype(np.float16) for name, x in matrices.items()} | rows


@pytest.mark.parametrize(("m", "n", "depth", "warps"), [(64, 32, 64, 4), (128, 64, 32, 8)])
@pytest.mark.parametrize(
    ("kernel", "outputs"),
    [
        (hopper_kernels.attention, ["out", "logs"]),
        (hopper_kernels.key_gradients, ["d_k", "d_v"]),
        (hopper_kernels.query_gradients, ["d_q"]),
    ],
    ids=["forward", "keys", "queries"],
)
def test_causal_attention(hopper, rng, kernel, outputs, m, n, depth, warps):
    expected = attention_problem(rng, 2 * m, depth)
    values = expected | {name: np.full_like(expected[name], np.nan) for name in outputs}
    arguments = [values[name] for name in kernel.arg_names if name in values]
    compiled = hopper.using(warps=warps).run(kernel, *arguments, grid=(2, 2), M=m, N=n, D=depth)
    for name in outputs:
        ulps = 64 if name == "logs" else 8
        assert_same(values[name], Near(expected[name], ulps, floor=1), name)
    assert_only_wgmma(compiled)


@triton.jit
def fp8_product(a, b, c, steps, LIMIT: tl.constexpr):
    rows, columns, inner = tl.arange(0, 64), tl.arange(0, 32), tl.arange(0, 256)
    sums = c + rows[:, None] * 32 + columns[None, :]
    total = tl.load(sums)
    for step in range(steps):
        x = tl.load(a + (step * 64 + rows[:, None]) * 256 + inner[None, :])
        y = tl.load(b + (step * 32 + columns[None, :]) * 256 + inner[:, None])
        total = tl.dot(x, y, total, max_num_imprecise_acc=LIMIT)
    tl.store(sums, total)


@pytest.fixture
def compile_both(hopper, monkeypatch, tmp_path):
    """Compiles `fp8_product` with cubind and with Triton, for the same way of launching."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))

    def compile_both(*arguments, limit):
        gpu = configured(hopper.using(warps=4), num_stages=1)
        ours = gpu.compile(fp8_product, *arguments, LIMIT=limit)
        source = front_end.specialize(fp8_product, arguments, {"LIMIT": limit}, aligned=True)
        stock = triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": 4, "num_stages": 1})
        metadata = ours.metadata | {"shared": stock.metadata.shared}
        return ours, replace(ours, ptx=stock.asm["ptx"], cubin=stock.kernel, metadata=metadata)

    return compile_both


LIMITS = [None, 256, 128, 96, 40, 32]


def fp8_inputs(rng, draw):
    left, right = rng.choice(FP8, 2)
    a, b = draw((3, 64, 256)).astype(TYPES[left]), draw((3, 32, 256)).astype(TYPES[right])
    return a, b, draw((64, 32)).astype(np.float32), np.int32(3)


@pytest.mark.parametrize("limit", LIMITS)
def test_fp8_sums_leave_the_tensor_cores_as_often_as_in_triton(hopper, rng, compile_both, limit):
    a, b, c, steps = fp8_inputs(rng, lambda shape: small(rng, "fp32", shape, 3))
    expected = exact(product(a, b.mT).sum(0) + c)
    ours, stock = compile_both(a, b, c, steps, limit=limit)
    hopper.launch(ours, a, b, c, steps)
    assert_same(c, expected)

    def counts(ptx):
        return ptx.count(WGMMA), len(re.findall(r"\badd(\.rn)?\.f32\b", ptx))

    assert counts(ours.ptx) == counts(stock.ptx)


def test_fp8_with_a_limit_below_one_instruction_stays_with_mma_sync(hopper, rng):
    a, b = small(rng, "fp8e4nv", (64, 64), 3), small(rng, "fp8e4nv", (64, 16), 3)
    expected = {"tl.dot(a, b, max_num_imprecise_acc=16)": exact(product(a, b))}
    assert WGMMA not in hopper.check(expected, a=a, b=b).ptx


@pytest.mark.parametrize("limit", LIMITS)
def test_fp8_rounds_as_in_triton(hopper, rng, compile_both, limit):
    if not hopper.on_device:
        pytest.skip("only a GPU rounds fp8 sums as the tensor cores do")
    a, b, c, steps = fp8_inputs(rng, lambda shape: rng.normal(0, 4, shape))
    ours, stock = compile_both(a, b, c, steps, limit=limit)
    expected = c.copy()
    hopper.launch(stock, a, b, expected, steps)
    hopper.launch(ours, a, b, c, steps)
    assert_same(c, expected)
    assert_only_wgmma(ours)


# No dot here adds to the last iteration's `x`.
FRESH_SUMS = {
    "from_zero": "y = y + tl.max(y, 1)[:, None]; x = tl.dot(left(a, i), right(b, i))",
    "from_a_fixed_start": "x = tl.dot(left(a, i), right(b, i), y)",
    "from_a_computed_start": "y = y + left(a, i + 1); x = tl.dot(left(a, i), right(b, i), y)",
}


@pytest.mark.parametrize("name", FRESH_SUMS)
def test_sums_that_the_next_iteration_drops_do_not_stay_in_flight(hopper, rng, name):
    """The assembler would give their registers to other values, while `wgmma` writes them."""
    body = f"""
        y = tl.cast(left(a, 9), tl.float32)
        for i in tl.range(count):
            {FRESH_SUMS[name]}"""
    text = LOOP_KERNEL.format(m=64, body=textwrap.indent(textwrap.dedent(body), "    "))
    a, b = small(rng, "fp16", 10 * 2048, 2), small(rng, "fp16", 10 * 1024, 2)
    arguments = {"a": a, "b": b, "out": np.ones(2 * 2048, np.int32), "count": np.int32(7)}
    expected = numpy_triton.run(text, numpy_triton.Grid(1), arguments).expected["out"]
    compiled = hopper.using(warps=4).run(front_end.define(text), *arguments.values())
    assert_same(arguments["out"], expected)
    assert not re.search(r"wgmma\.wait_group\S*\s+[1-9]", compiled.ptx)


@pytest.mark.parametrize("name", ["fp8e4nv", "i8"])
def test_eight_columns_of_bytes_stay_with_mma_sync(hopper, rng, name):
    """As in Triton. `wgmma` would round sums of 8-bit floats more, and wrap those of integers."""
    assert WGMMA not in multiply(hopper, rng, (64, 8, 64), name).ptx


@triton.jit
def half_of_the_sums(a, b, x, out):
    i, j = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    sums = tl.dot(tl.load(a + i * 64 + j), tl.load(b + i * 64 + j))
    places = i * 32 + tl.arange(0, 32)[None, :]
    meanwhile = tl.load(x + places)
    even, _ = sums.reshape(64, 32, 2).split()
    tl.store(out + places, even + meanwhile * meanwhile)


def test_sums_that_are_never_used_keep_their_registers_while_in_flight(hopper, rng):
    a, b, x = (small(rng, *each) for each in [("fp16", (64, 64))] * 2 + [("fp32", (64, 32))])
    out = np.ones((64, 32), np.float32)
    assert WGMMA in hopper.using(warps=4).run(half_of_the_sums, a, b, x, out).ptx
    assert_same(out + 0, exact(product(a, b)[:, ::2] + x * x))


def test_a_few_registers_give_way_to_another_block(hopper, rng):
    """By itself, the assembler uses a few more than the 168 with which three blocks fit."""
    x, logs = np.zeros((64, 64), TYPES["bf16"]), np.zeros(64, np.float32)
    arguments, constants = (x, x, x, x, logs, logs, x, x, 64), {"M": 64, "N": 64, "D": 64}
    gpu = configured(hopper.using(warps=4), num_stages=2)
    assert (
        gpu.compile(hopper_kernels.key_gradients, *arguments, **constants).metadata["n_regs"] <= 168
    )
