"""CUDA C++ through the library, and what reaches the driver. A stand-in for that records it."""

import os
import subprocess

import pytest
from cpp_programs import SYSTEM, driver_flags, stand_in_driver
from library.binding import CubindError

CUDA = {"CUDA_HOME": os.environ["CONDA_PREFIX"]}
KERNELS = """
extern "C" __global__ void __launch_bounds__(256) bounded() {}
extern "C" __global__ void __launch_bounds__(48) small() {}
extern "C" __global__ void any() {}
"""
REQUIRED = """.version 8.0
.target sm_90a
.address_size 64
.visible .entry required() .reqntid 8, 4, 2 { ret; }
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return stand_in_driver(tmp_path_factory.mktemp("driver"), "recording_driver") | {"MAJOR": "9"}


@pytest.fixture
def build(sandbox):
    def build(*flags):
        (sandbox.root / "k.cu").write_text(KERNELS)
        (sandbox.root / "p.ptx").write_text(REQUIRED)
        sandbox.run("compile", "k.cu", "p.ptx", "--arch", "sm_90a", "-o", "out", *flags, env=CUDA)

    return build


def test_the_library_finds_headers_and_keys_only_their_contents(
    library, client, tmp_path, monkeypatch
):
    monkeypatch.setenv("CUDA_HOME", CUDA["CUDA_HOME"])

    def compile(folder, value):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "v.h").write_text(f"#define VALUE {value}")
        source = b"""#define STD(name) <cuda/std/name>
            #include STD(cstdint)
            #include <v.h>
            extern "C" __global__ void put(cuda::std::int32_t* out) { *out = VALUE; }"""
        with library.request(b"", emit=["ptx"]) as request:
            library.request_set_input(request, library.INPUT_CU, source, len(source))
            library.request_add_nvrtc_option(request, b"-I" + bytes(tmp_path / folder))
            return client.send(request)

    assert b"4321" in compile("a", 4321).texts["ptx"]
    assert compile("b", 4321).origin == "memory"
    assert b"8765" in compile("a", 8765).texts["ptx"]
    with pytest.raises(CubindError) as caught:
        compile("a", "unknown")
    assert (caught.value.kind, caught.value.line) == ("compile error", 4)


@pytest.mark.parametrize(
    ("compile_flags", "link_flags", "blocks"),
    [
        ("", "", "256,1,1 48,1,1 128,1,1 8,4,2"),
        ("--num-warps 2", "", "64,1,1 48,1,1 64,1,1 8,4,2"),
        ("", "--block bounded=16,8 --block any=1024", "16,8,1 48,1,1 1024,1,1 8,4,2"),
    ],
)
def test_linked_kernels_get_their_blocks(sandbox, driver, build, compile_flags, link_flags, blocks):
    build(*compile_flags.split())
    sandbox.run("link", "out", "-o", "linked", *link_flags.split())
    names = "bounded", "small", "any", "required"
    calls = " || ".join(f"launch_{name}(0, 1, 1, 1) || launch_{name}(0, 1, 0, 1)" for name in names)
    (sandbox.root / "main.c").write_text(f'#include "linked.h"\nint main() {{ return {calls}; }}')
    command = ["gcc", "main.c", "linked.c", *driver_flags()]
    subprocess.check_call(command, cwd=sandbox.root, env=SYSTEM)
    printed = subprocess.check_output(sandbox.root / "a.out", env=driver, text=True)
    assert printed.split() == blocks.split()


def test_blocks_that_a_kernel_does_not_allow(sandbox, build):
    build()
    for block, words in [
        ("bounded=32,9", "at most 256"),
        ("required=64", "requires blocks of (8, 4, 2)"),
        ("absent=1", "no such kernel"),
        *((text, "KERNEL=X") for text in ("64", "any=0", "any=64,32", "any=1,1,1,1", "any=8x")),
    ]:
        result = sandbox.run("link", "out", "-o", "linked", "--block", block, check=False)
        assert result.returncode == 2 and words in result.stderr


def test_the_librarys_blocks_and_empty_grids(job, driver, build):
    build()
    code = """
        import struct
        c = library
        binary, metadata = Path("out/k.cubin").read_bytes(), Path("out/k.json").read_bytes()
        with c.obtain(c.kernel_new, c.kernel_free, binary, len(binary), metadata) as kernel:
            with c.obtain(c.load, c.function_free, kernel, b"bounded") as function:
                for grid, block in [
                    ((1, 1, 1), 0), ((0, 1, 1), 0), ((1, 0, 1), 0), ((1, 1, 0), 0), ((1, 1, 1), 32)
                ]:
                    config = struct.pack("3IP8I", *grid, 0, block, *[0] * 7)
                    c.check(c.launch(function, config, None, 0))
        """
    assert job(code, driver).split() == ["256,1,1", "32,1,1"]


@pytest.mark.parametrize(("major", "cleared"), [("9", []), ("10", [85]), ("12", [85])])
def test_a_small_tensors_map_is_mended_on_blackwell(job, driver, major, cleared):
    code = """
        import ctypes
        c = library
        for rows, stride in (4, 1024), (129, 512), (2**31 - 1, 2**38):
            sizes = [(ctypes.c_int64 * 2)(*pair) for pair in ((rows, 8), (stride, 1), (4, 8))]
            with c.obtain(c.descriptor_new, c.descriptor_free, 256, b"fp16", 2, *sizes) as tensor:
                encoded = ctypes.create_string_buffer(128)
                c.check(c.descriptor_encode(tensor, 0, encoded))
                bits = int.from_bytes(encoded.raw, "little")
                print([i for i in range(1024) if not bits >> i & 1])
        """
    assert job(code, driver | {"MAJOR": major}).splitlines() == [str(cleared), "[]", "[]"]
