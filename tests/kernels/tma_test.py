"""Tensor descriptors through Hopper's TMA.

Each test ends by checking that its descriptors did use TMA, or did not.
"""

import textwrap

import front_end
import numpy as np
import numpy_triton
import pytest
import triton
import triton.language as tl
from benchmarks import hopper_kernels
from dot_test import instructions, product
from elements import TYPES, assert_same, random, small
from placement import Descriptor
from wgmma_test import WGMMA, configured, exact, size_of, sum_type
from window_test import block_of

TMA = "cp.async.bulk.tensor"
TMA_REDUCTION = "cp.reduce.async.bulk.tensor"


def directions(compiled):
    """Which of "load", "store" and "reduce" go through TMA."""
    copies = instructions(compiled, TMA)
    found = {"store" if ".global.shared" in copy else "load" for copy in copies}
    return found | ({"reduce"} if TMA_REDUCTION in compiled.ptx else set())


def run_with_descriptor(gpu, statement, array, block, other, *, on_host, padding="zero"):
    """Runs `statement` with `d`, a descriptor of the array, and `p`, pointers to all of `other`."""
    descriptor = Descriptor(array, block, padding)
    layout = f"{list(array.shape)}, {descriptor.strides}, {list(block)}, '{padding}'"
    text = f"""
        @triton.jit
        def kernel(x, other):
            d = {"x" if on_host else f"tl.make_tensor_descriptor(x, {layout})"}
            p = other + {front_end.offsets(other)}
            {statement}
        """
    whole = array if array.base is None else array.base
    return gpu.run(front_end.define(textwrap.dedent(text)), descriptor if on_host else whole, other)


def assert_launch_convention(compiled, on_host):
    assert len(compiled.metadata.get("tensordesc_meta") or []) == on_host
    assert (compiled.metadata["global_scratch_size"] > 0) != on_host


def padded_rows(rng, name, shape):
    """An array whose rows start at multiples of 16 bytes, as a view of one with longer rows."""
    unit = 16 // size_of(name)
    whole = random(rng, name, (*shape[:-1], (shape[-1] // unit + 1) * unit)).copy()
    return whole[..., : shape[-1]]


BLOCKS = [
    ("i8", (8, 16)),
    ("fp8e5", (16, 32)),
    ("fp16", (16, 32)),
    ("bf16", (8, 64)),
    ("fp16", (16, 128)),
    ("fp32", (2, 16)),
    ("i32", (1, 64)),
    ("fp64", (4, 32)),
    ("i16", (128,)),
    ("fp32", (2, 4, 64)),
    ("i64", (2, 1, 4, 4)),
    ("fp16", (2, 2, 1, 2, 16)),
    # One copy moves at most 256 elements along an axis.
    ("i8", (1024,)),
    ("fp16", (512, 8)),
    ("fp16", (2, 512)),
]


@pytest.mark.parametrize(("name", "block"), BLOCKS, ids=str)
def test_loads_that_reach_past_every_side(hopper, rng, name, block):
    on_host, unit = bool(rng.integers(2)), 16 // size_of(name)
    x = padded_rows(rng, name, [max(1, extent - 1) for extent in block])
    corners = [[-(extent > 1) for extent in block], [int(extent > 2) for extent in block]]
    corners[0][-1], corners[1][-1] = (-unit, unit) if block[-1] > unit else (0, 0)
    padding = "nan" if name in ("fp16", "fp32", "fp64") and rng.random() < 0.5 else "zero"
    out = random(rng, name, (2, *block))
    loads = [
        f"tl.store(other + {i * out[0].size} + {front_end.offsets(out[0])}, d.load({corner}))"
        for i, corner in enumerate(corners)
    ]
    compiled = run_with_descriptor(
        hopper, "; ".join(loads), x, block, out, on_host=on_host, padding=padding
    )
    for corner, actual in zip(corners, out, strict=True):
        places = np.indices(block).T + corner
        inside = ((places >= 0) & (places < x.shape)).all(-1).T
        expected = np.full(block, np.nan if padding == "nan" else 0, x.dtype)
        expected[inside] = x[tuple(axis[inside] for axis in places.T)]
        assert_same(actual, expected, f"the block at {corner}")
    assert directions(compiled) == {"load"}
    assert_launch_convention(compiled, on_host)


@pytest.mark.parametrize(("name", "block"), BLOCKS, ids=str)
def test_stores_that_reach_past_the_end(hopper, rng, name, block):
    on_host, unit = bool(rng.integers(2)), 16 // size_of(name)
    corner = [*[1] * (len(block) - 1), unit]
    shape = [max(extent, 2 * start) for extent, start in zip(block, corner, strict=True)]
    x, values = padded_rows(rng, name, shape), front_end.reordered(rng, random(rng, name, block))
    expected = x.base.copy()
    target = expected[tuple(map(slice, corner, shape))]
    target[...] = values[tuple(map(slice, target.shape))]
    statement = f"d.store({corner}, tl.load(p))"
    compiled = run_with_descriptor(hopper, statement, x, block, values, on_host=on_host)
    assert_same(x.base, expected)
    assert directions(compiled) == {"store"}
    assert_launch_convention(compiled, on_host)


def test_a_store_fills_the_last_16_bytes_of_a_row(hopper, rng):
    """The hardware does so under Triton too. Such a row has room, since strides are aligned."""
    x, values = padded_rows(rng, "fp16", (8, 27)), random(rng, "fp16", (8, 32))
    x, expected = x[:7], x.base.copy()
    expected[:7] = values[:7]
    statement = "d.store([0, 0], tl.load(p))"
    compiled = run_with_descriptor(hopper, statement, x, (8, 32), values, on_host=False)
    assert_same(x.base, expected)
    assert directions(compiled) == {"store"}


@pytest.mark.parametrize("on_host", [False, True])
@pytest.mark.parametrize("name", ["bf16", "fp32"])
def test_a_block_wholly_outside_is_all_padding(hopper, rng, name, on_host):
    x, out = random(rng, name, (8, 32)), random(rng, name, (8, 32))
    before, statement = x.copy(), "d.store([0, 32], tl.load(p)); tl.store(p, d.load([1 << 30, 0]))"
    compiled = run_with_descriptor(
        hopper, statement, x, (8, 32), out, on_host=on_host, padding="nan"
    )
    assert_same(out, np.full_like(out, np.nan))
    assert_same(x, before)
    assert directions(compiled) == {"load", "store"}


@pytest.mark.parametrize("on_host", [False, True])
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("add", "fp16"),
        ("add", "bf16"),
        ("add", "fp32"),
        ("add", "u64"),
        ("min", "i32"),
        ("min", "u64"),
        ("max", "u32"),
        ("max", "i64"),
        ("and", "i32"),
        ("or", "u64"),
        ("xor", "u32"),
    ],
)
def test_reductions(hopper, rng, kind, name, on_host):
    """The descriptor's element type tells TMA whether integers have a sign."""
    x, values = random(rng, name, (6, 40)), random(rng, name, (8, 32))
    expected = x.copy()
    expected[1:, 16:] = numpy_triton.REDUCTIONS[kind](x[1:, 16:], values[:5, :24])
    statement = f"d.atomic_{kind}([1, 16], tl.load(p))"
    compiled = run_with_descriptor(hopper, statement, x, (8, 32), values, on_host=on_host)
    assert_same(x, expected)
    assert directions(compiled) == {"reduce"}


def test_bitwise_reductions_of_signed_64_bits_stay_atomics(hopper, rng):
    """TMA faults on them."""
    x, values = random(rng, "i64", (8, 32)), random(rng, "i64", (8, 32))
    expected, statement = x | values, "d.atomic_or([0, 0], tl.load(p))"
    assert not directions(run_with_descriptor(hopper, statement, x, (8, 32), values, on_host=True))
    assert_same(x, expected)


@pytest.mark.parametrize(
    ("block", "extra", "changes"),
    [
        ((2, 16), "pass", {}),
        (
            (8, 16),
            "tl.make_tensor_descriptor(other, [8, 16], [16, 1], [1, 16]).store([0, 0], row)",
            {},
        ),
        ((8, 16), "pass", {"arch": "sm_90"}),
        ((8, 16), "pass", {"options": {"enable_tma": False}}),
    ],
    ids=["small_block", "another_small_block", "target", "option"],
)
def test_what_stays_with_plain_accesses(hopper, rng, block, extra, changes):
    x, out = random(rng, "fp16", (6, 32)), random(rng, "fp16", block)
    statement = f"row = tl.zeros((1, 16), tl.float16); {extra}; tl.store(p, d.load([1, 16]))"
    compiled = run_with_descriptor(hopper.using(**changes), statement, x, block, out, on_host=True)
    assert_same(out, block_of(x, (1, 16), block))
    assert not directions(compiled)
    assert not compiled.metadata.get("tensordesc_meta")
    assert compiled.metadata["global_scratch_size"] == 0


PROGRAM_KERNEL = """
@triton.jit
def describe(base, rows):
    return tl.make_tensor_descriptor(base, [rows, 64], [64, 1], [16, 64])

@triton.jit
def kernel(host, x, alias, y, out, count):
    places = tl.reshape(tl.arange(0, 1024), (16, 64))
    d, twin, other = describe(x, 128), describe(alias, 128), describe(y, 120)
    total = places
{body}
    tl.store(out + places, total)
"""


def run_program(gpu, rng, body):
    """`host`, `d` and `twin` all describe `x`, to which `alias` points too."""
    text = PROGRAM_KERNEL.format(body=textwrap.indent(textwrap.dedent(body), "    "))
    x, y = random(rng, "i32", 128 * 64), random(rng, "i32", 128 * 64)
    arguments = {"host": Descriptor(x.reshape(128, 64), (16, 64)), "x": x, "alias": x[:], "y": y}
    arguments |= {"out": np.ones(1024, np.int32), "count": np.int32(7)}
    compiled = gpu.compile(front_end.define(text), *arguments.values())
    for count in 0, 1, 7:
        arguments["count"] = np.int32(count)
        case = numpy_triton.run(text, numpy_triton.Grid(1), arguments)
        gpu.launch(compiled, *arguments.values())
        for name in "x", "y", "out":
            assert_same(arguments[name], case.expected[name], f"{name}, with a count of {count},")
    return compiled


# Each overlaps the others, and gives an element to another thread than they do.
ACCESSES = {
    "load": "total = total * 3 + host.load([3, 0])",
    "store": "d.store([5, 0], total + 1)",
    "reduce": "twin.atomic_add([2, 0], total)",
    "plain_load": "total = total * 5 + tl.load(alias + (1023 - places))",
    "plain_store": "tl.store(x + (places ^ 777), total + 2)",
    "plain_atomic": "total = total + tl.atomic_add(alias + (places ^ 300), total)",
}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("store", "load"),
        ("store", "plain_load"),
        ("plain_store", "load"),
        ("plain_store", "plain_load"),
        ("store", "plain_store"),
        ("store", "reduce"),
        ("reduce", "load"),
        ("reduce", "plain_atomic"),
        ("plain_atomic", "load"),
    ],
)
def test_accesses_to_the_same_memory_keep_their_order(hopper, rng, first, second):
    """The loop also brings the first after the second. The last load is ordered after both."""
    body = f"""
        for i in range(count):
            {ACCESSES[first]}
            {ACCESSES[second]}
        total = total + twin.load([8, 0])"""
    expected = {first, second, "load"} & {"load", "store", "reduce"}
    assert directions(run_program(hopper, rng, body)) == expected


PROGRAMS = {
    "read_before_it_is_overwritten": """
        early = d.load([0, 0])
        tl.store(alias + (1023 - places), total)
        later = host.load([4, 0])
        twin.store([8, 0], total)
        total = early * 3 + later""",
    "two_stores_to_one_place": """
        d.store([0, 0], total)
        twin.store([count, 0], total + 1)""",
    "stored_in_each_iteration": """
        for i in tl.range(count):
            other.store([i * 16 + 16, 0], total + i)""",
    "stored_over_the_last_iteration": """
        for i in tl.range(count):
            other.store([i, 0], total + i)""",
    "copied_without_a_change": """
        for i in tl.range(count, num_stages=3):
            other.store([i * 16, 0], host.load([i * 8, 0]))""",
    "chosen_by_if": """
        source = d
        if count > 0:
            source = other
        total = source.load([112, 0])""",
    "from_the_host_or_made_here": """
        source = host
        if count == 1:
            source = describe(y, 9)
        total = source.load([0, 0])""",
    "swapped_in_a_loop": """
        for i in tl.range(count, num_stages=3):
            total = total * 3 + d.load([i * 16, 0])
            d, other = other, d""",
    "made_in_each_iteration": """
        for i in tl.range(count, num_stages=3):
            total = total * 3 + describe(x + i * 1024, 16 - i).load([0, 0])""",
    "made_in_each_iteration_for_a_store": """
        for i in tl.range(count):
            describe(y + i * 1024, 16 - i).store([0, 0], total + i)""",
    "made_in_an_outer_loop": """
        for i in tl.range(count):
            source = describe(x + i * 64, 50 - i)
            for j in tl.range(i % 5, num_stages=3):
                total = total * 3 + source.load([j * 16, 0])""",
    "unused_on_one_path": """
        for i in tl.range(count, num_stages=3):
            block = d.load([i * 16, 0])
            if i % 3 == 1:
                total = total * 3 + block
        block = other.load([0, 0])
        if count == 1:
            return
        total = total + block""",
    "loaded_on_one_path": """
        for i in tl.range(count, num_stages=3):
            if i % 3 != 1:
                total = total * 3 + d.load([i * 16, 0])""",
    "carried_to_the_next_iteration": """
        block = other.load([0, 0])
        for i in tl.range(count, num_stages=3):
            total = total * 3 + block
            block = d.load([i * 16, 0])
        total = total - block""",
    "at_a_loaded_coordinate": """
        for i in tl.range(count, num_stages=4):
            total = total * 3 + host.load([tl.load(y + i) & 127, 0])""",
    "at_a_coordinate_from_the_last_block": """
        for i in tl.range(count, num_stages=3):
            total = total + host.load([tl.max(total) & 127, 0])""",
    "in_a_while_loop": """
        i = count * 0
        while i < count:
            total = total * 3 + d.load([i * 16, 0]) - other.load([i, 0])
            i += 1""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_control_flow(hopper, rng, name):
    assert directions(run_program(hopper, rng, PROGRAMS[name]))


@pytest.mark.parametrize("stages", [1, 2, 5])
def test_a_loop_without_a_dot_loads_ahead_if_asked(hopper, rng, stages):
    body = f"""
        for i in tl.range(count + 1, num_stages={stages}):
            total = total * 3 + d.load([i * 16, 0]) - other.load([i * 16, 0])"""
    compiled = run_program(hopper, rng, body)
    assert directions(compiled) == {"load"}
    assert compiled.metadata["shared"] >= (stages - 1) * 2 * 4096


def test_a_descriptor_that_outlives_its_iteration_turns_tma_off(hopper, rng):
    """The next iteration's descriptor would overwrite it."""
    body = """
        for i in tl.range(count):
            fresh = describe(y + i * 1024, 16 - i)
            total = total * 3 + d.load([0, 0]) - fresh.load([1, 0])
            d = fresh"""
    assert not directions(run_program(hopper, rng, body))


@triton.jit
def gather_rows(source, x, out):
    rows = tl.make_tensor_descriptor(x, [16, 64], [64, 1], [1, 64]).gather(15 - tl.arange(0, 8), 0)
    tl.store(out + tl.arange(0, 512).reshape(8, 64), rows + source.load([0, 0]))


def test_a_gather_turns_tma_off(hopper, rng):
    x, out = random(rng, "i32", (16, 64)), np.ones((8, 64), np.int32)
    compiled = hopper.run(gather_rows, Descriptor(x, (8, 64)), x, out)
    assert_same(out, x[:7:-1] + x[:8])
    assert not directions(compiled)


@triton.jit
def own_descriptors(x, out, rows):
    program = tl.program_id(0) + 2 * (tl.program_id(1) + 3 * tl.program_id(2))
    source = tl.make_tensor_descriptor(x + program * 256, [rows, 32], [32, 1], [8, 32])
    target = tl.make_tensor_descriptor(out + program * 256, [8, 32], [32, 1], [8, 32])
    target.store([0, 0], source.load([0, 0]) + program)


@pytest.mark.parametrize("warps", [1, 32])
def test_each_program_of_a_grid_has_its_own_descriptors(hopper, rng, warps):
    x, out = small(rng, "i32", (12, 8, 32)), np.ones((12, 8, 32), np.int32)
    compiled = hopper.using(warps=warps).run(own_descriptors, x, out, 5, grid=(2, 3, 2))
    x[:, 5:] = 0
    assert_same(out, x + np.arange(12, dtype=np.int32)[:, None, None])
    assert directions(compiled) == {"load", "store"}


@triton.jit
def oriented(source, across, along, K_IS_LAST: tl.constexpr):
    """A block whose last axis is k."""
    if K_IS_LAST:
        return source.load([across, along])
    else:
        return source.load([along, across]).T


@triton.jit
def multiply_in_any_order(
    a, b, out, k, K: tl.constexpr, A_IS_MK: tl.constexpr, B_IS_NK: tl.constexpr
):
    M: tl.constexpr = out.block_shape[0]
    N: tl.constexpr = out.block_shape[1]
    total = tl.zeros((M, N), out.dtype)
    for done in range(0, k, K):
        x, y = oriented(a, 0, done, A_IS_MK), oriented(b, 0, done, B_IS_NK)
        total = tl.dot(x, y.T, total, out_dtype=out.dtype)
    out.store([0, 0], total)


@pytest.mark.parametrize(
    ("name", "shape", "k_is_last", "stages", "steps"),
    [
        ("fp16", (64, 16, 16), (True, False), 1, 3),
        ("fp16", (64, 32, 32), (False, True), 2, 5),
        ("bf16", (128, 128, 32), (False, False), 3, 7),
        ("bf16", (64, 32, 128), (True, True), 4, 1),
        ("fp16", (64, 64, 64), (True, False), 5, 12),
        ("fp16", (64, 32, 32), (True, True), 3, 0),
        ("fp16", (512, 16, 16), (True, True), 3, 4),
        ("fp32", (64, 32, 32), (True, True), 3, 4),
        ("fp32", (64, 32, 16), (False, False), 3, 4),
        ("i8", (64, 32, 64), (True, False), 3, 4),
        ("fp8e4nv", (64, 32, 32), (False, True), 2, 4),
        # These are too small for wgmma.
        ("fp16", (32, 32, 64), (True, False), 3, 7),
        ("i8", (16, 32, 32), (True, True), 2, 5),
    ],
    ids=str,
)
def test_operands_of_a_dot(hopper, rng, name, shape, k_is_last, stages, steps):
    (m, n, k), length = shape, max(16, steps * shape[2] - 16)
    a, b = small(rng, name, (m, length), 2), small(rng, name, (n, length), 2)
    operands = [
        Descriptor(x, (len(x), k)) if last else Descriptor(x.T.copy(), (k, len(x)))
        for x, last in zip((a, b), k_is_last, strict=True)
    ]
    out = np.ones((m, n), TYPES[sum_type(name)])
    arguments = *operands, Descriptor(out, (m, n)), steps * k
    orders = {"A_IS_MK": k_is_last[0], "B_IS_NK": k_is_last[1]}
    gpu = configured(hopper, num_stages=stages)
    compiled = gpu.run(multiply_in_any_order, *arguments, K=k, **orders)
    assert_same(out, exact(product(a, b.T) * (steps > 0), sum_type(name)))
    assert directions(compiled) == {"load", "store"}
    assert (WGMMA in compiled.ptx) == (m >= 64)


@triton.jit
def mixed_operands(a, b, out, steps):
    """One operand is a reshaped block with three uses, and the other comes through pointers."""
    places = tl.arange(0, 4096).reshape(64, 64)
    total = tl.zeros((64, 64), tl.float32)
    for step in range(steps):
        x, y = a.load([step, 0, 0]).reshape(64, 64), tl.load(b + step * 4096 + places)
        total = tl.dot(y, x.T, tl.dot(x, y, total)) + x
    tl.store(out + places, total)


@pytest.mark.parametrize("wgmma", [False, True])
def test_tma_and_cp_async_in_one_loop(hopper, rng, wgmma):
    a, b = small(rng, "fp16", (5, 64, 64), 2), small(rng, "fp16", (5, 64, 64), 2)
    out, gpu = np.ones((64, 64), np.float32), configured(hopper, enable_wgmma=wgmma)
    compiled = gpu.run(mixed_operands, Descriptor(a, (1, 64, 64)), b, out, 5)
    assert_same(out, exact((product(a, b) + product(b, a.mT) + a).sum(0)))
    assert directions(compiled) == {"load"}
    assert (WGMMA in compiled.ptx) == wgmma


@pytest.mark.parametrize(("name", "k"), [("bf16", 64), ("fp8e4nv", 128)])
@pytest.mark.parametrize("persistent", [False, True])
def test_the_benchmark_matmuls(hopper, rng, name, k, persistent):
    sizes, m, n = (150, 80, 4 * k + 16), 64, 64
    a, b = (small(rng, name, (rows, sizes[2]), 1) for rows in sizes[:2])
    out = np.ones(sizes[:2], TYPES["bf16"])
    if persistent:
        kernel, tensors, programs = hopper_kernels.persistent_matmul, [a, b, out], 4
    else:
        kernel, programs = hopper_kernels.descriptor_matmul, 6
        tensors = [Descriptor(a, (m, k)), Descriptor(b, (n, k)), Descriptor(out, (m, n))]
    compiled = hopper.run(kernel, *tensors, *sizes, grid=(programs,), M=m, N=n, K=k)
    assert_same(out, exact(product(a, b.T), "bf16"))
    assert directions(compiled) == {"load", "store"}
    assert "ld.global" not in compiled.ptx
    assert WGMMA in compiled.ptx


@triton.jit
def pick(first, second, count):
    if count > 1:
        return first
    return second


@triton.jit
def returned_descriptor(host, other, y, out, count):
    made = tl.make_tensor_descriptor(y, [16, 64], [64, 1], [16, 64])
    total = pick(host, made, count).load([0, 0])
    i = count * 0
    while i < count:
        total += host.load([0, 0])
        host, other = other, host
        i += 1
    if count == 5:
        return
    tl.store(out + tl.arange(0, 1024).reshape(16, 64), total)


@pytest.mark.parametrize("form", ["source", "ttir"])
def test_a_descriptor_that_a_function_returns_early(hopper, rng, form):
    x, z, y = (small(rng, "i32", (32, 64)) for _ in range(3))
    out = np.ones((16, 64), np.int32)
    arguments = Descriptor(x, (16, 64)), Descriptor(z, (16, 64)), y, out
    compiled = hopper.using(form=form).compile(returned_descriptor, *arguments, 2)
    for count, expected in enumerate([y[:16], y[:16] + x[:16], 2 * x[:16] + z[:16]]):
        hopper.launch(compiled, *arguments, count)
        assert_same(out, expected)
    assert directions(compiled) == {"load"}
    assert ".local" not in compiled.ptx


RARE_PROGRAMS = {
    "scalar_atomic_then_load": """
        old = tl.atomic_add(alias + 5, 1)
        total = d.load([0, 0]) + old""",
    "atomic_in_copies_then_load": """
        old = tl.atomic_add(alias + tl.arange(0, 64), 1)
        total = d.load([0, 0]) + old[None, :]""",
    "store_reduce_load": """
        tl.store(alias + (1023 - places), total)
        s = tl.max(total)
        total = d.load([0, 0]) + s""",
    "made_and_used_under_if": """
        for i in tl.range(count, num_stages=3):
            if i % 2 == 0:
                total = total * 3 + describe(x + i * 1024, 16 - i).load([0, 0])
            total = total + other.load([i, 0])""",
    "made_beside_a_ring": """
        for i in tl.range(count, num_stages=3):
            total = total * 3 + describe(x + i * 1024, 16 - i).load([0, 0]) + other.load([i, 0])""",
    "unrolled": """
        for i in tl.range(count, num_stages=3, loop_unroll_factor=2):
            total = total * 3 + describe(x + i * 1024, 16 - i).load([0, 0]) + other.load([i, 0])""",
    "coordinate_from_another_block": """
        for i in tl.range(count, num_stages=3):
            total = total * 3 + other.load([tl.max(d.load([i, 0])) & 63, 0])""",
    "coordinate_from_the_last_iteration": """
        at = count
        for i in tl.range(count, num_stages=3):
            total = total * 3 + other.load([at, 0])
            at = tl.max(d.load([i, 0])) & 63""",
    "only_the_last_is_kept": """
        for i in tl.range(count, num_stages=3):
            total = d.load([i, 0])""",
    "backwards": """
        for i in tl.range(count, -2, -2, num_stages=4):
            total = total * 3 + d.load([i, 0])""",
    "many_stages": """
        for i in tl.range(count * 10, num_stages=40):
            total = total * 3 + d.load([i, 0])""",
    "return_after_a_store": """
        other.store([0, 0], total)
        if count == 1:
            return
        total = other.load([1, 0])""",
}


@pytest.mark.parametrize("name", RARE_PROGRAMS)
def test_rare_control_flow(hopper, rng, name):
    assert directions(run_program(hopper, rng, RARE_PROGRAMS[name]))
