"""The tree that `./dev install` makes works anywhere, and by itself."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox import Sandbox, wait_until

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ROOT / "examples/vector_add.ttir"
PROGRAMS = [
    "bin/cubind",
    "bin/cubind-admin",
    "bin/cubind-cc",
    "libexec/cubind/cubind-daemon",
    "libexec/cubind/cubind-direct",
    "libexec/cubind/cubind-native-worker",
]
GLIBC = re.compile(r"(ld-linux-x86-64|lib(c|m|dl|rt|pthread|resolv))\.so\.\d")


@pytest.fixture(scope="module")
def moved(prefix, tmp_path_factory):
    path = tmp_path_factory.mktemp("install") / "moved trée"
    shutil.copytree(prefix, path, symlinks=True)
    yield path
    shutil.rmtree(path)


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def compile_example(sandbox, **options):
    sandbox.run("compile", EXAMPLE, "--arch", "sm_90a", "-o", "out", **options)
    assert (sandbox.root / "out/vector_add.cubin").read_bytes().startswith(b"\x7fELF")


def test_a_moved_tree_compiles_with_its_own_daemon(moved):
    with Sandbox(moved) as sandbox:
        compile_example(sandbox)
        (daemon,) = sandbox.daemons()
        assert Path(f"/proc/{daemon}/exe").resolve().is_relative_to(moved)


def test_a_moved_tree_hits_the_cache_that_it_filled_before(sandbox, moved):
    compile_example(sandbox)
    sandbox.run("stop")
    sandbox.command = moved / "bin/cubind"
    compile_example(sandbox)
    stats = sandbox.stats()
    assert (stats["hits"], stats["compiles"]) == (1, 0)


def test_the_command_works_through_a_symbolic_link(sandbox):
    link = sandbox.root / "cubind"
    link.symlink_to(sandbox.command)
    sandbox.command = link
    compile_example(sandbox)


def test_a_jobs_own_libraries_are_not_picked_up(sandbox):
    for library in (sandbox.prefix / "lib/cubind").iterdir():
        (sandbox.home / library.name).write_text("another version")
    compile_example(sandbox, env={"LD_LIBRARY_PATH": sandbox.home})


@pytest.mark.parametrize(
    "binary", [*PROGRAMS, "lib/libcubind.so", "libexec/cubind/libcubind-s3.so"]
)
def test_only_glibc_comes_from_outside(moved, binary):
    listing = output("ldd", moved / binary, env={"PATH": os.defpath})
    assert "not found" not in listing
    loaded = [Path(path).resolve() for path in re.findall(r"=> (.*) \(0x", listing)]
    outside = [path.name for path in loaded if not path.is_relative_to(moved)]
    assert outside and all(map(GLIBC.fullmatch, outside)), outside


@pytest.mark.parametrize("binary", [*PROGRAMS, "lib/libcubind.so"])
def test_no_program_starts_with_the_aws_sdk(prefix, binary):
    assert "libaws" not in output("ldd", prefix / binary, env={"PATH": os.defpath})


def test_no_file_leads_back_to_where_it_was_built(prefix):
    # Only at the start of a path, since a checkout may be called /src.
    origins = [re.escape(os.fsencode(path)) for path in (sys.base_prefix, ROOT, prefix)]
    # Python leaves its own caches in a tree that a job has used.
    for path in (path for path in prefix.rglob("*") if path.parent.name != "__pycache__"):
        assert not path.is_symlink(), path
        content = path.read_bytes() if path.is_file() else b""
        for origin in origins:
            assert not re.search(rb"%b(?<![\w.-]%b)/" % (origin, origin), content), (path, origin)


def test_every_user_can_read_it(prefix):
    for path in prefix.rglob("*"):
        assert path.stat().st_mode & 0o004, path


def test_a_c_program_builds_against_it(moved, tmp_path):
    source = "#include <cubind.h>\n#include <stdio.h>\nint main(void) { puts(cubind_version()); }"
    program = tmp_path / "version"
    flags = [f"-I{moved}/include", f"-L{moved}/lib", f"-Wl,-rpath,{moved}/lib", "-lcubind"]
    output("clang", "-xc", "-", "-o", program, *flags, input=source)
    assert output(program).strip() in output(moved / "bin/cubind", "--version").split()


def test_its_protocol_files_compile(moved, tmp_path):
    output("protoc", "proto/service.proto", f"--python_out={tmp_path}", cwd=moved / "share/cubind")
    assert (tmp_path / "proto/service_pb2.py").exists()


def test_the_systemd_unit_runs_a_daemon_that_the_command_finds(sandbox):
    unit = (sandbox.prefix / "share/systemd/user/cubind.service").read_text()
    (sandbox.home / ".local").symlink_to(sandbox.prefix)
    command = re.search(r"^ExecStart=(.*)", unit, re.M)[1].replace("%h", str(sandbox.home)).split()
    with subprocess.Popen(command, env=sandbox.environment()) as service:
        try:
            wait_until(lambda: list(sandbox.runtime.rglob("*.sock")), "the socket")
            compile_example(sandbox)
            assert sandbox.daemons() == [service.pid]
        finally:
            service.terminate()
    assert service.returncode == 0
