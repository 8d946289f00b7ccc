"""CUDA C++ as people write it: headers that macros name, and NVRTC's own options."""

import os
import re
import shutil

import pytest

CUDA = {"CUDA_HOME": os.environ["CONDA_PREFIX"]}
PUT = b'\nextern "C" __global__ void put(int* out) { *out = VALUE; }\n'
CUB = b"""#include <cub/block/block_reduce.cuh>
extern "C" __global__ void __launch_bounds__(256) total(const float* x, float* out) {
  using Reduce = cub::BlockReduce<float, 256>;
  __shared__ typename Reduce::TempStorage storage;
  const float sum = Reduce(storage).Sum(x[blockIdx.x * 256 + threadIdx.x]);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}"""
FMA = b'extern "C" __global__ void fma3(float* x) { x[0] = x[1] * x[2] + x[3] / x[4] * x[5]; }'


def stored_value(work, *words):
    work.compile("put.cu", *words, "--emit", "ptx", env=CUDA)
    return int(re.search(rb"mov.\w+\s+%r\d+, (\d+);", work.read("put.ptx"))[1])


def test_cub_needs_no_flag_and_then_hits(cold):
    cold.write("total.cu", CUB)
    assert cold.counts(cold.compile("total.cu", "--emit", "ptx", env=CUDA)) == (1, 0, 0)
    assert b"shfl.sync" in cold.read("total.ptx")
    assert cold.counts(cold.compile("total.cu", env=CUDA | {"CUBIND_STRICT": 1})) == (0, 1, 0)


@pytest.mark.parametrize(
    "source",
    [
        '#define NAME "lib/v1.h"\n#include NAME',
        "#define STD(name) <lib/name>\n#include STD(v1.h)",
        "#define S(...) #__VA_ARGS__\n#define X(x) S(x)\n#define DIR lib\n#include X(DIR/v1.h)",
        "#define P(a, b) <lib/a##b.h>\n#define Q(a, b) P(a, b)\n#include Q(v, NUMBER)",
        "#if !NUMBER\n#define V v2\n#else\n#define V v1\n#endif\n#define H <lib/V.h>\n#include H",
        '#include "names.h"\n#include FIRST\n#include SECOND',
        "#define lib lib\n#define H \\\n <lib/v1.h> // a\n/* b */ # /* c */ include H",
        "#include FROM_FLAG",
        "#include <lib/v1.h>\n#define AGAIN <lib/../lib/v1.h>\n#include AGAIN",
    ],
    ids=range(9),
)
def test_a_header_that_a_macro_names_is_found_and_keyed(work, source):
    work.write("put.cu", source.encode() + PUT)
    work.write("names.h", b'#define FIRST "more.h"')
    work.write("more.h", b"#define SECOND <lib/v1.h>")
    work.write("include/lib/v2.h", b"#error not this one")
    for value in 11, 12:
        work.write("include/lib/v1.h", b"#pragma once\nconstexpr int VALUE = %d;" % value)
        assert stored_value(work, "-Iinclude", "-DNUMBER=1", "-DFROM_FLAG=<lib/v1.h>") == value


def test_a_header_with_functions_that_lack_an_execution_space(work):
    work.write("plain.h", b"constexpr int twice(int x) { return 2 * x; }")
    work.write("put.cu", b'#include "plain.h"\n#define VALUE twice(21)' + PUT)
    assert stored_value(work) == 42


def test_one_spelling_never_stands_for_another_file(work):
    work.write("v.h", b"constexpr int outer = 1;")
    work.write("sub/v.h", b"constexpr int inner = 20;")
    work.write("sub/a.h", b'#define NAME "v.h"\n#include NAME')
    work.write("put.cu", b'#include "v.h"\n#include "sub/a.h"\n#define VALUE outer + inner' + PUT)
    assert stored_value(work) == 21
    work.write("put.cu", b'#include "sub/a.h"\n#include NAME\n#define VALUE 1' + PUT)
    assert "not the same file" in work.compile("put.cu", status=1, env=CUDA).stderr
    work.write("other/b.h", b'#include "v.h"')
    work.write("put.cu", b'#include "v.h"\n#include "other/b.h"\n#define VALUE 1' + PUT)
    assert "open source file" in work.compile("put.cu", status=1, env=CUDA).stderr


def test_has_include_sees_a_header_appear(work):
    work.write(
        "put.cu", b'#if __has_include("a.h")\n#define VALUE 7\n#else\n#define VALUE 8\n#endif' + PUT
    )
    assert stored_value(work) == 8
    work.write("a.h", b"")
    assert stored_value(work) == 7


def test_an_include_in_a_string_is_left_alone(work):
    work.write("a.h", b"")
    text = b'\n#include "./a.h"\n'
    source = b'#include "a.h"\nconstexpr int VALUE = sizeof R"x(%s)x";' % text
    work.write("put.cu", source + PUT)
    assert stored_value(work) == len(text) + 1


def compile_with(work, *options, env=None):
    work.write("fma3.cu", FMA)
    flags = [f"--nvrtc-option={option}" for option in options]
    work.compile("fma3.cu", *flags, "--emit", "ptx", env=CUDA | (env or {}))
    return work.metadata("fma3")["key"], work.read("fma3.ptx"), work.read("fma3.cubin")


def test_short_and_long_spellings_are_one_kernel(work):
    short = "-std=c++20 -use_fast_math -default-device -w -D A=1 -UB -Xptxas -O2,-v -arch=sm_90a"
    long = (
        "--std c++20 --use_fast_math --device-as-default-execution-space --disable-warnings "
        "--define-macro=A=1 --undefine-macro=B --ptxas-options=-O2 --ptxas-options=-v"
    )
    key, ptx, _ = compile_with(work, *short.split())
    assert b"div.approx" in ptx
    assert key == compile_with(work, *long.split())[0] != compile_with(work)[0]


def test_line_information_and_fusion(work):
    env = {"TRITON_DISABLE_LINE_INFO": 1}
    plain = compile_with(work, env=env)[1]
    assert b".loc" not in plain and b"fma.rn" in plain
    changed = compile_with(work, "-lineinfo", "-fmad=false", env=env)[1]
    assert b".loc" in changed and b"fma.rn" not in changed


@pytest.mark.parametrize(
    "env", [{}, {"TRITON_PTXAS_PATH": shutil.which("ptxas")}], ids=["built in", "named"]
)
def test_the_assemblers_options_reach_it(work, env):
    plain = compile_with(work, env=env)[2]
    slow = compile_with(work, "--ptxas-options=-O0", "-maxrregcount=32", env=env)[2]
    assert b"-O 0" in slow and b"-maxrregcount 32" in slow
    assert b"-O 0" not in plain


def test_a_linked_header_includes_the_neighbours_of_the_link(cold):
    cold.write("a/x.h", b'#include "value.h"')
    for folder, value in ("a", 1), ("b", 2):
        cold.write(f"{folder}/value.h", f"#define VALUE {value}".encode())
    source = b'#if 0\n#include "a/x.h"\n#else\n#include "b/x.h"\n#endif'
    (cold.write("put.cu", source + PUT).parent / "b/x.h").symlink_to("../a/x.h")
    assert stored_value(cold) == 2


def test_has_include_behind_a_macro_of_any_name(cold):
    cold.write("i/optional.h", b"")
    source = b"#define HAVE(x) __has_include(x)\n#if HAVE(<optional.h>)\n#define VALUE 2\n#endif"
    cold.write("put.cu", source + PUT)
    assert stored_value(cold, "-I", "i") == 2


def test_include_next_is_an_error_rather_than_nothing(cold):
    cold.write("a/x.h", b"#pragma once\n#include_next <x.h>\n")
    cold.write("b/x.h", b"")
    cold.write("put.cu", b"#include <x.h>\n#define VALUE 1" + PUT)
    result = cold.compile("put.cu", "-I", "a", "-I", "b", env=CUDA, status=1)
    assert "include_next" in result.stderr


def test_the_journal_does_not_call_an_error_in_cpp_invalid_ir(cold):
    cold.write("put.cu", PUT)
    cold.compile("put.cu", env=CUDA, status=1)
    trace = cold.sandbox.run("trace", "-o", "-").stdout
    assert "put (compile error)" in trace and "invalid ir" not in trace
