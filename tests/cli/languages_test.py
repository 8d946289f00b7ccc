"""MLIR's gpu dialect, LLVM IR, PTX and CUDA C++ through the command. gpu_test.py runs them."""

import os
import re
import subprocess

import pytest
from library.support import EXAMPLES

LANGUAGES = ["mlir", "llir", "ptx", "cu"]
CUDA = {"CUDA_HOME": os.environ["CONDA_PREFIX"]}
PUT = b'extern "C" __global__ void put(int* out) { *out = VALUE; }\n'


def saxpy(language):
    return (EXAMPLES / f"languages/saxpy.{language}").read_bytes()


def stored_value(work, *words):
    """What a kernel that ends in PUT stores."""
    work.compile(*words, "--emit", "ptx", env=CUDA)
    return int(re.search(rb"mov.\w+\s+%r\d+, (\d+);", work.read("put.ptx"))[1])


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_is_compiled_once_however_it_was_saved(cold, language):
    cold.write(f"unix.{language}", saxpy(language))
    cold.write(f"windows.{language}", b"\xef\xbb\xbf" + saxpy(language).replace(b"\n", b"\r\n"))
    result = cold.compile(f"unix.{language}", f"windows.{language}", "--engine", "auto", env=CUDA)
    assert cold.counts(result) == (1, 1, 0)
    assert cold.read("unix.cubin") == cold.read("windows.cubin")
    pointer = "b64" if language in ("ptx", "cu") else "*void"
    assert cold.metadata("unix")["signatures"] == {"saxpy": [pointer, pointer, "fp32", "i32"]}
    assert "saxpy" in cold.sandbox.run("explain").stdout


@pytest.mark.parametrize(
    ("language", "good", "bad", "kind", "words"),
    [
        ("mlir", "math.fma %a,", "math.fma %n,", "invalid IR", "'i32'"),
        ("mlir", "gpu.block_id x", "gpu.nonsense x", "invalid IR", "gpu.nonsense"),
        (
            "mlir",
            "%width = gpu.block_dim x",
            "%width = gpu.num_subgroups : index",
            "unsupported",
            "gpu.num_subgroups",
        ),
        ("mlir", "%thread = gpu", "[" * 300, "limit exceeded", "256"),
        ("llir", "mul i32", "mul float", "invalid IR", "'float'"),
        ("llir", "%i = add i32 %first,", "%i = add i32 %i,", "invalid IR", "reference their own"),
        ("llir", "@__nv_fmaf(float %a", "@llvm.nonsense(float %a", "invalid IR", "llvm.nonsense"),
        ("llir", "nvptx64-nvidia-cuda", "x86_64-pc-linux-gnu", "unsupported", "x86_64"),
        ("llir", "%thread = call", "[" * 300, "limit exceeded", "256"),
        ("ptx", "fma.rn.f32 %to, %a", "fma.rn.f32 %to, %b", "invalid IR", "%b"),
        ("ptx", "@%outside bra done;", "what?", "invalid IR", "syntax error"),
        ("cu", "a * x[i]", "b * x[i]", "compile error", 'identifier "b" is undefined'),
        ("cu", "  const int i", '#include "absent.h"\nconst int i', "compile error", "absent.h"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_gets_its_compilers_words_and_the_line(work, language, good, bad, kind, words):
    text = saxpy(language).decode()
    line = text[: text.index(good)].count("\n") + 1
    work.write(f"bad.{language}", text.replace(good, bad, 1).encode())
    stderr = work.compile(f"bad.{language}", status=1, env=CUDA).stderr
    assert re.match(rf"bad\.{language}:{line}(:\d+)?: {kind}: ", stderr), stderr
    assert words in stderr


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_file_without_a_kernel(work, language):
    work.write(
        f"none.{language}", saxpy("ptx").split(b".visible")[0] if language == "ptx" else b"\n"
    )
    assert "defines no kernel" in work.compile(f"none.{language}", status=1, env=CUDA).stderr


def test_the_stages_of_a_triton_kernel_compile_by_themselves(work):
    work.write("first.ttir")
    work.run("first.ttir", "--arch", "sm_90a", "-o", "in", "--num-warps", 8, "--emit", "llir,ptx")
    for kind in "llir", "ptx":
        work.write("in/first.json", {"shared": 4096})
        work.compile("in", "--from", kind)
        metadata = work.metadata("first")
        assert (metadata["num_warps"], metadata["shared"]) == (8, 4096)
        # Nothing says that the last two are scratch pointers.
        assert len(metadata["signatures"]["vector_add"]) == 6
    work.write("in/first.json", {"shared": 1 << 20})
    assert "out of resources" in work.compile("in", "--from", "ptx", status=1).stderr


def test_every_entry_of_ptx_has_a_signature(work):
    head = saxpy("ptx").split(b".visible")[0]
    work.write(
        "two.ptx",
        head
        + b"""// .entry hidden(.param .u32 a) {
        .entry first(.param .align 4 .b8 s[0x14], /* , */ .param .u64 .ptr.global.align 16 p,
                     .param.b32 word) .reqntid 32, 3 .pragma "nounroll"; { ret; }
        .visible .entry second .maxntid 64, 1, 1 { ret; }""",
    )
    work.compile("two.ptx")
    metadata = work.metadata("two")
    assert metadata["signatures"] == {"first": ["b8[20]", "*void", "b32"], "second": []}
    assert (metadata["name"], metadata["num_warps"]) == ("first", 3)


def test_each_launch_in_host_code_becomes_a_kernel(work):
    launch = """gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one)
                threads(%g, %h, %i) in (%j = %one, %k = %one, %l = %one) {
      memref.store %value, %out[%g] : memref<8xf32>
      gpu.terminator
    }
    """
    head = "func.func @fill(%out: memref<8xf32>, %value: f32) { %one = arith.constant 1 : index\n"
    work.write("host.mlir", f"{head} {launch * 2} return }}".encode())
    work.compile("host.mlir")
    assert list(work.metadata("host")["signatures"].values()) == [["fp32", "*void"]] * 2


def test_headers_are_found_as_a_c_compiler_finds_them(work):
    work.write("src/put.cu", b'#include "sub/a.h"\n#include "b.h"\n  #  include <c.h>\n' + PUT)
    work.write("src/b.h", b"#pragma once\nconstexpr int outer = 1;")
    work.write("src/sub/b.h", b"\xef\xbb\xbfconstexpr int inner = 20; // caf\xe9\r\n")
    work.write(
        "src/sub/a.h", b'#include "b.h"\n#include "../b.h"\n#if 0\n#include "gone.h"\n#endif'
    )
    header = work.write("include/c.h", b"#define VALUE outer + inner + MORE + 300")
    flags = "src/put.cu", "-Iinclude", "-D", "MORE=4000"
    assert stored_value(work, *flags) == 4321
    header.write_bytes(b"#define VALUE outer + inner + MORE + 500")
    assert stored_value(work, *flags) == 4521


def test_the_toolkits_headers_and_one_that_is_given_by_name(work):
    work.write("value.h", b"#define VALUE sizeof(__half) + sizeof(cuda::std::int64_t)")
    includes = (
        b'#include <cuda_fp16.h>\n#include <cuda/std/cstdint>\n#define NAME "v.h"\n#include NAME\n'
    )
    work.write("put.cu", includes + PUT)
    assert stored_value(work, "put.cu", "--header", "v.h=value.h") == 10


@pytest.mark.parametrize("sandboxed", ["on", "off"])
def test_nvrtc_opens_no_file(cold, sandboxed):
    secret = cold.write("writable/secret.h", b"#define VALUE 5")
    # The client does not look for this spelling of '#', so the request lacks the header.
    cold.write("put.cu", f'\n%:include "{secret}"\n'.encode() + PUT)
    stderr = cold.compile("put.cu", status=1, env=CUDA | {"CUBIND_SANDBOX": sandboxed}).stderr
    assert "put.cu:2: compile error" in stderr
    assert "open source file" in stderr


@pytest.mark.parametrize(
    "option",
    ["-I", "--pre-include=a.h", "-D", "--std=c++98", "-Xptxas=-o,a", "-arch=sm_80", "-dlto"],
)
def test_options_that_nvrtc_is_not_given_or_refuses(work, option):
    work.write("saxpy.cu", saxpy("cu"))
    stderr = work.compile("saxpy.cu", f"--nvrtc-option={option}", status=1, env=CUDA).stderr
    assert "invalid option" in stderr


def test_cuda_keeps_its_warnings_and_what_looks_like_a_location(work):
    location = b'__device__ int loc(const char* text) { return text[0]; }\n#define VALUE loc("A")\n'
    work.write("put.cu", location + b"#warning careful\n" + PUT)
    assert stored_value(work, "put.cu") == ord("A")
    assert re.match(r"put.cu:3: warning: .*careful", work.compile("put.cu", env=CUDA).stderr)


def test_a_reproducer_of_cuda_has_its_headers(cold, gate):
    cold.write("put.cu", b'#include "sub/value.h"\n' + PUT)
    cold.write("sub/value.h", b"#define VALUE MORE")
    gate.rewrite("echo refused >&2; exit 255")
    env = CUDA | {"TRITON_PTXAS_PATH": gate.path}
    script = re.search(
        r"run: sh (\S+)", cold.compile("put.cu", "-DMORE=1", status=1, env=env).stderr
    )
    options = {"env": cold.sandbox.environment(CUDA), "capture_output": True, "text": True}
    assert "refused" in subprocess.run(f"sh {script[1]}", shell=True, **options).stderr
