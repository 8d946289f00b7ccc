"""IR that cannot be compiled gets an error with its kind, line and cause."""

import re

import front_end
import numpy as np
import pytest
import triton
import triton.language as tl
from emulated_gpu import CompileError

# As compiler/limits.h states them.
MAX_IR_BYTES = 64 << 20
MAX_NESTING = 256
MAX_TENSOR_ELEMENTS = 1 << 20

# The operations of a test start on line 7. Their locations name other lines, as Triton's do.
FIRST_LINE = 7
KERNEL = """\
module {{
  tt.func public @kernel(%p: !tt.ptr<i32>, %n: i32, %flag: i1) {{
    %i = tt.make_range {{start = 0 : i32, end = 64 : i32}} : tensor<64xi32> loc("k.py":90:1)
    %base = tt.splat %p : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %ptrs = tt.addptr %base, %i : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %x = arith.sitofp %i : tensor<64xi32> to tensor<64xf32>
    {body} loc("k.py":99:1)
    tt.return
  }}
{functions}
}}
"""


def kernel(body, functions=""):
    return KERNEL.format(body=body, functions=functions)


def refusal(gpu, text):
    """The line, kind and cause of the error."""
    with pytest.raises(CompileError) as error:
        gpu.compile(text)
    match = re.search(rf"kernel\.{gpu.form}(?::(\d+))?(?::\d+)?: (.+?): (.+)", str(error.value))
    assert match, error.value
    return int(match[1] or 0), match[2], match[3]


def line_of(needle, text):
    return text[: text.index(needle)].count("\n") + 1


def reduce(operand="%i", size=64, axis=0, result="i32", returned="%sum : i32"):
    return (
        f'%r = "tt.reduce"({operand}) <{{axis = {axis} : i32}}> ({{ ^bb0(%a: i32, %b: i32): '
        f"%sum = arith.addi %a, %b : i32 tt.reduce.return {returned} "
        f"}}) : (tensor<{size}xi32>) -> {result}"
    )


def assembly(text="mov.b32 $0, $1;", constraints="=r,r", pack=1):
    return (
        f'%r = tt.elementwise_inline_asm "{text}" {{constraints = "{constraints}", '
        f"packed_element = {pack} : i32, pure = false}} %i : tensor<64xi32> -> tensor<64xi32>"
    )


MATRIX = "%m = tt.reshape %x : tensor<64xf32> -> tensor<8x8xf32>"
DESCRIPTOR = (
    "%s = arith.extsi %n : i32 to i64 "
    "%d = tt.make_tensor_descriptor %p, [%n], [%s] : <i32>, <tensor<64xsi32>>"
)

INVALID = {
    f"{MATRIX} %r = tt.dot %m, %x, %m "
    ": tensor<8x8xf32> * tensor<64xf32> -> tensor<8x8xf32>": "tt.dot",
    f"{MATRIX} %r = tt.dot_scaled %m scale %x, %m, %m lhs = bf16 rhs = bf16 {{fastMath = false}} "
    ": tensor<8x8xf32>, tensor<64xf32> * tensor<8x8xf32> -> tensor<8x8xf32>": "scales",
    f"{DESCRIPTOR} %r = tt.descriptor_load %d[%n] "
    ": !tt.tensordesc<tensor<64xsi32>> -> tensor<32xi32>": "block",
    DESCRIPTOR.replace("64xsi32", "8x8xsi32"): "block",
    '"tt.tile.commit"() : () -> ()': "unknown operation",
    'tt.print "x" {hex = false, isSigned = array<i32>} : %n : i32': "sign",
    assembly(text="mov.b32 $0, $2;"): "$",
    assembly(constraints="=r"): "constraints",
    assembly(pack=3): "pack",
    "%r = tt.frobnicate %i : tensor<64xi32>": "tt.frobnicate",
    '%r = "tt.frobnicate"(%i) : (tensor<64xi32>) -> i32': "tt.frobnicate",
    "%r = nonsense.add %n, %n : i32": "nonsense",
    "%r = arith.addi %n, %missing : i32": "undeclared",
    "%r = arith.addi %n, %i : i32": "%i",
    "%r = arith.addi %r, %n : i32": "dominate",
    "%r = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<64xi32>": "tt.make_range",
    "%r = tt.splat %n : i32 -> tensor<48xi32>": "power of two",
    "%r = tt.splat %n : i32 -> tensor<0xi32>": "power of two",
    "%r = tt.splat %n : i32 -> tensor<?xi32>": "tensor<?xi32>",
    "%r = tt.splat %n : i32 -> tensor<64xf32>": "tt.splat",
    "%r = tt.broadcast %i : tensor<64xi32> -> tensor<128xi32>": "tt.broadcast",
    "%r = tt.reshape %i : tensor<64xi32> -> tensor<8x4xi32>": "tt.reshape",
    "%r = tt.expand_dims %i {axis = 5 : i32} : tensor<64xi32> -> tensor<64x1xi32>": "expand_dims",
    "%r = tt.trans %i {order = array<i32: 1>} : tensor<64xi32> -> tensor<64xi32>": "tt.trans",
    "%r = tt.bitcast %i : tensor<64xi32> -> tensor<64xf64>": "tt.bitcast",
    "%r = tt.join %i, %i : tensor<64xi32> -> tensor<2x64xi32>": "tt.join",
    "%r, %s = tt.split %i : tensor<64xi32> -> i32": "tt.split",
    "%r = tt.addptr %p, %i : !tt.ptr<i32>, tensor<64xi32>": "tt.addptr",
    "%r = tt.load %ptrs, %flag : tensor<64x!tt.ptr<i32>>": "%flag",
    "tt.store %ptrs, %x : tensor<64x!tt.ptr<i32>>": "%x",
    "%r = tt.atomic_rmw fadd, relaxed, gpu, %p, %n : (!tt.ptr<i32>, i32) -> i32": "tt.atomic_rmw",
    "%r = tt.gather %i[%i] {axis = 1 : i32} "
    ": (tensor<64xi32>, tensor<64xi32>) -> tensor<64xi32>": "tt.gather",
    "%r = tt.get_program_id w : i32": "axis",
    "tt.call @absent() : () -> ()": "absent",
    "scf.if %n {}": "%n",
    reduce(axis=1): "tt.reduce",
    reduce(axis=-1): "tt.reduce",
    reduce(result="f32"): "tt.reduce",
    reduce(returned="%a, %b : i32, i32"): "tt.reduce",
}

UNSUPPORTED = {
    f"{DESCRIPTOR} tt.descriptor_reduce inc, %d[%n], %i "
    ": !tt.tensordesc<tensor<64xsi32>>, tensor<64xi32>": "tt.descriptor_reduce inc",
    f"%r = arith.constant dense<{list(range(64))}> : tensor<64xi32> "
    "tt.store %ptrs, %r : tensor<64x!tt.ptr<i32>>": "constant",
    "%r = tt.splat %n : i32 -> tensor<64xi32, 1>": "type",
    "%r = arith.extsi %n : i32 to i128": "i128",
    "%r = arith.constant 1.0 : f8E4M3FNUZ": "f8E4M3FNUZ",
    "%r = tt.int_to_ptr %n : i32 -> !tt.ptr<i32, 3>": "address space",
    f"{MATRIX} %r = tt.dot_scaled %m, %m, %m lhs = e2m3 rhs = e4m3 {{fastMath = false}} "
    ": tensor<8x8xf32> * tensor<8x8xf32> -> tensor<8x8xf32>": "6-bit",
    "tt.call @kernel(%p, %n, %flag) : (!tt.ptr<i32>, i32, i1) -> ()": "recursive",
    "%q = tt.bitcast %p : !tt.ptr<i32> -> !tt.ptr<i8> %b = arith.trunci %n : i32 to i8 "
    "%r = tt.atomic_rmw add, relaxed, gpu, %q, %b : (!tt.ptr<i8>, i8) -> i8": "on 'i8'",
    reduce().replace(
        "tt.reduce.return", "tt.store %p, %a : !tt.ptr<i32> tt.reduce.return"
    ): "combiner",
}

PAST_A_LIMIT = {
    f"%r = tt.splat %n : i32 -> tensor<{2 * MAX_TENSOR_ELEMENTS}xi32>": "elements",
    f"%r = tt.splat %n : i32 -> tensor<{2**40}x{2**40}xi32>": "elements",
    "scf.if %flag {" * MAX_NESTING + "}" * MAX_NESTING: "nest",
    "%r = arith.constant dense<" + "[" * 100_000: "nest",
}


@pytest.mark.parametrize(
    ("kind", "cases"),
    [("invalid IR", INVALID), ("unsupported", UNSUPPORTED), ("limit exceeded", PAST_A_LIMIT)],
    ids=["invalid", "unsupported", "limit"],
)
def test_bad_operations(gpu, kind, cases):
    wrong = {}
    for body, cause in cases.items():
        error = refusal(gpu, kernel(body))
        if error[:2] != (FIRST_LINE, kind) or cause not in error[2]:
            wrong[body[:100]] = error
    assert wrong == {}


@pytest.mark.parametrize(
    "text",
    [
        "module {}",
        "def kernel(): pass",
        "module { tt.func private @hidden() { tt.return } }",
        "module { tt.func public @declared() }",
        "module { tt.func public @unfinished() { %a = arith.constant 0 : i32 } }",
        "module { tt.func public @a() { tt.return } tt.func public @b() { tt.return } }",
        "module { tt.func public @k(%t: tensor<4xi32>) { tt.return } }",
        'module { tt.func public @"two words"() { tt.return } }',
    ],
)
def test_text_without_one_kernel(gpu, text):
    assert refusal(gpu, text)[:2] == (1, "invalid IR")


@triton.jit
def subtract_the_largest(x):
    pointers = x + tl.arange(0, 64)
    tl.store(pointers, tl.load(pointers) - tl.max(tl.load(pointers)))


def ir_of(gpu, function, **constants):
    arguments = [np.zeros(1, np.float32)]
    return front_end.to_ir(function, arguments, constants, form=gpu.form, aligned=True, debug=False)


@pytest.mark.parametrize("form", ["source", "ttir"])
def test_truncated_ir(gpu, rng, form):
    gpu = gpu.using(form=form)
    text = ir_of(gpu, subtract_the_largest)
    for size in rng.integers(text.index("module") + 1, len(text.rstrip()), 20):
        line, kind, _ = refusal(gpu, text[:size])
        assert kind == "invalid IR"
        assert 1 <= line <= text[:size].count("\n") + 1


def test_damaged_ir_compiles_or_is_refused(gpu, rng):
    text = ir_of(gpu.using(form="ttir"), subtract_the_largest)
    words = re.split(r"(\s+|[<>x,])", re.sub(r" loc\(#loc\d*\)|#loc.*\n", "", text))
    places = [i for i, word in enumerate(words) if word.strip()]
    for _ in range(40):
        damaged = list(words)
        damaged[rng.choice(places)] = words[rng.choice(places)]
        try:
            gpu.compile("".join(damaged))
        except CompileError as error:
            assert re.search(r":\d+: (invalid IR|unsupported): ", str(error))


@pytest.mark.parametrize("symbol", ["__nv_absent", "__nv_exp"])
def test_a_library_function_that_is_missing_or_of_another_type(gpu, symbol):
    attributes = f'{{libname = "", libpath = "", pure = false, symbol = "{symbol}"}}'
    body = f"%r = tt.extern_elementwise %x {attributes} : (tensor<64xf32>) -> tensor<64xf32>"
    line, kind, cause = refusal(gpu, kernel(body))
    assert (line, kind) == (FIRST_LINE, "invalid IR")
    assert symbol in cause


@triton.jit
def gather_from_a_large_tensor(x, N: tl.constexpr):
    i = tl.arange(0, N)
    values = tl.load(x + i)
    tl.store(x + i, tl.gather(values, values.to(tl.int32), 0))


def test_too_much_shared_memory(gpu):
    gpu = gpu.using(warps=32, arch="sm_75")
    text = ir_of(gpu, gather_from_a_large_tensor, N=32768)
    line, kind, cause = refusal(gpu, text)
    assert (line, kind) == (line_of("tt.gather", text), "out of resources")
    assert "131072" in cause
    assert "65536" in cause
    assert gpu.using(arch="sm_90a").compile(text).metadata["shared"] == 131072


def calls(depth, width):
    """Each function calls the next `width` times."""
    functions = [
        f"tt.func private @f{i}() {{ {f'tt.call @f{i + 1}() : () -> () ' * width} tt.return }}"
        for i in range(1, depth)
    ]
    functions.append(f"tt.func private @f{depth}() {{ tt.return }}")
    return kernel("tt.call @f1() : () -> ()", "\n".join(functions))


def test_limits_on_calls(gpu):
    assert gpu.compile(calls(MAX_NESTING, 1)).metadata["name"] == "kernel"
    for text, cause in ((calls(MAX_NESTING + 1, 1), "nest"), (calls(60, 2), "operations")):
        line, kind, message = refusal(gpu, text)
        assert kind == "limit exceeded"
        assert "tt.call" in text.splitlines()[line - 1]
        assert cause in message


def test_nesting_below_the_limit(gpu):
    depth = MAX_NESTING - 8
    body = "scf.if %flag {" * depth + "tt.store %ptrs, %i : tensor<64x!tt.ptr<i32>>" + "}" * depth
    out = np.zeros(64, np.int32)
    gpu.run(kernel(body), out, 0, True)
    assert out.tolist() == list(range(64))


def test_the_largest_tensor(gpu):
    tensor = f"tensor<{MAX_TENSOR_ELEMENTS}xi32>"
    total = reduce("%all", MAX_TENSOR_ELEMENTS)
    body = f"%all = tt.splat %n : i32 -> {tensor}\n{total}\ntt.store %p, %r : !tt.ptr<i32>"
    out = np.zeros(1, np.int32)
    gpu.using(warps=32).run(kernel(body), out, 3, True)
    assert out[0] == 3 * MAX_TENSOR_ELEMENTS


def test_the_limit_on_size(gpu):
    text = kernel("tt.store %p, %n : !tt.ptr<i32>")
    text += "//".ljust(MAX_IR_BYTES - len(text), "-")
    assert gpu.compile(text).metadata["name"] == "kernel"
    assert refusal(gpu, text + "-")[1] == "limit exceeded"
