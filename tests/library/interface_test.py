"""The C interface, against a real daemon."""

import ctypes
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from library.binding import CubindError, declarations
from library.support import EXAMPLES, VECTOR_ADD, named


def test_exports_exactly_what_the_header_declares(prefix):
    command = ["llvm-nm", "-D", "--defined-only", "-j", prefix / "lib/libcubind.so"]
    exported = subprocess.check_output(command, text=True).split()
    assert sorted(exported) == sorted(declarations(prefix))


def test_needs_only_glibc(prefix):
    dynamic = subprocess.check_output(
        ["llvm-readelf", "-d", prefix / "lib/libcubind.so"], text=True
    )
    needed = re.findall(r"NEEDED.*\[(.*)\]", dynamic)
    assert {name.split(".")[0] for name in needed} - {"ld-linux-x86-64"} == {
        "libc",
        "libdl",
        "libm",
        "libpthread",
    }


@pytest.mark.parametrize("sanitizer", [None, "address", "thread"])
def test_the_example_builds_as_c99_and_starts_a_daemon(sandbox, sanitizer):
    program, lib = sandbox.root / "example", sandbox.prefix / "lib"
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{sandbox.prefix}/include"]
    flags += [f"-fsanitize={sanitizer}"] if sanitizer else []
    link = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lcubind", "-o", program]
    subprocess.check_call(["clang", *flags, EXAMPLES / "compile.c", *link])
    output = subprocess.check_output([program, "sm_80"], input=VECTOR_ADD, env=sandbox.env)
    metadata = json.loads(output.splitlines()[1])
    assert (metadata["name"], metadata["num_warps"]) == ("vector_add", 8)


def test_a_kernel_is_compiled_then_found_in_memory_then_on_disk(client):
    first = client.compile(VECTOR_ADD)
    second = client.compile(VECTOR_ADD, emit=["ptx"])
    client.stop()
    third = client.compile(VECTOR_ADD)

    assert [k.origin for k in (first, second, third)] == ["compiled", "memory", "disk"]
    assert first.binary.startswith(b"\x7fELF")
    assert first.binary == second.binary == third.binary
    assert re.fullmatch("[0-9a-f]{64}", first.key)
    assert list(second.texts) == ["ttir", "layout", "llir", "ptx", "cubin"]
    assert [name for name, text in second.texts.items() if text] == ["ptx"]
    assert second.microseconds == first.microseconds
    assert first.microseconds["cubin"] > 0


def test_an_error_has_a_kind_and_a_place(client):
    with pytest.raises(CubindError) as caught:
        client.compile(VECTOR_ADD.replace(b"arith.addf", b"arith.mistake"))
    line = VECTOR_ADD[: VECTOR_ADD.index(b"arith.addf")].count(b"\n") + 1
    assert (caught.value.kind, caught.value.line) == ("invalid IR", line)
    assert caught.value.column > 0
    assert "arith.mistake" in caught.value.message


def test_a_request_far_larger_than_the_socket_buffer_arrives(client):
    padded = VECTOR_ADD + b"// padding\n" * 1_000_000
    assert client.compile(padded).metadata["name"] == "vector_add"


def test_threads_share_a_client_and_each_gets_its_own_reply(client):
    names = [f"kernel_{i % 4}" for i in range(200)]
    with ThreadPoolExecutor(16) as pool:
        kernels = list(pool.map(lambda name: client.compile(named(name)), names))
    assert [kernel.metadata["name"] for kernel in kernels] == names
    assert client.stats()["compiles"] == 4


@pytest.mark.parametrize(
    ("setter", "arguments", "cause"),
    [
        ("request_set_arch", [None], "NULL"),
        ("request_set_input", [2, None, 5], "NULL"),
        ("request_set_flag", [999, 1], "flag"),
        ("request_set_metadata", [b'{"a": "\xe9"}'], "the metadata is not UTF-8"),
        ("request_set_option", [b"\xff", b"1"], "name is not UTF-8"),
    ],
)
def test_a_bad_value_is_reported_by_the_compile(sandbox, library, client, setter, arguments, cause):
    with library.request(VECTOR_ADD) as request:
        getattr(library, setter)(request, *arguments)
        with pytest.raises(CubindError, match=f"invalid argument: .*{cause}"):
            client.send(request)
    assert not sandbox.daemons()


def test_null_handles_are_errors_and_may_be_freed(prefix, library, client):
    out = ctypes.c_void_p(1)
    with pytest.raises(CubindError, match="invalid argument"):
        library.check(library.compile(client.handle, None, ctypes.byref(out)))
    assert out.value is None
    for name in declarations(prefix):
        if name.endswith("_free"):
            getattr(library, name.removeprefix("cubind_"))(None)


def test_an_index_past_the_end_gives_nothing(library, client):
    with (
        library.request(VECTOR_ADD) as request,
        library.obtain(library.compile, library.kernel_free, client.handle, request) as kernel,
    ):
        assert library.kernel_stage_name(kernel, 99) is None
        assert library.kernel_stage_text(kernel, 99, None) is None
        assert library.kernel_stage_microseconds(kernel, 99) == 0
        assert library.kernel_warning(kernel, 99, None, None) is None


def test_the_library_and_its_daemon_are_one_release(library, client):
    with library.obtain(library.ping, library.daemon_info_free, client.handle) as info:
        assert library.daemon_info_version(info) == library.version()
