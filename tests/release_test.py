"""The wheel, a git URL and the tarball each give a cubind that works away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from sandbox import Sandbox

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "examples"
JOB = """
import json, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def put(out):
    tl.store(out, 1)

kernel = triton.compile(triton.compiler.ASTSource(put, {"out": "*i32"}), GPUTarget("cuda", 90, 32))
print(kernel.metadata.engine)
"""


def outside():
    """This machine's settings for pip and conda, without the build environment on any path."""
    build = os.environ["CONDA_PREFIX"]
    path = [folder for folder in os.environ["PATH"].split(":") if not folder.startswith(build)]
    kept = {name: value for name, value in os.environ.items() if build not in value}
    return kept | {"PATH": ":".join(path)}


def installed(folder, requirement):
    subprocess.check_call([f"{sys.base_prefix}/bin/python", "-m", "venv", folder])
    pip = [folder / "bin/pip", "install", "-q", "triton==3.6.0", requirement]
    subprocess.check_call(pip, env=outside(), cwd=folder)
    return folder


def check_environment(venv):
    with Sandbox(venv) as sandbox:
        (sandbox.root / "job.py").write_text(JOB)
        python = venv / "bin/python"
        assert sandbox.run("run", "--", python, "job.py").stdout == "triton\n"
        env = sandbox.environment({"CUBIND_ENABLE": 1, "CUBIND_ENGINE": "native"})
        assert subprocess.check_output([python, "job.py"], env=env, cwd=sandbox.root) == b"native\n"
        assert sandbox.stats()["compiles"] == 2

        # Every tool comes from NVIDIA's packages.
        kernel = "--kernel", "vector_add", "--signature", "*fp32, *fp32, *fp32, i32, 64"
        flags = "--arch", "sm_90a", "-o", "out", "--emit", "sass"
        sandbox.run("compile", EXAMPLES / "vector_add.py", *kernel, *flags, "--driver", "12.2")
        assert json.loads((sandbox.root / "out/vector_add.json").read_text())["engine"] == "native"
        (sandbox.root / "half.cu").write_text(
            "#include <cuda_fp16.h>\n__global__ void k(__half*) {}"
        )
        sandbox.run("compile", "half.cu", *flags)


# One test, so that only one Bazel runs at a time.
def test_the_wheel_the_tarball_and_a_git_url(tmp_path):
    subprocess.check_call([ROOT / "dev", "release", tmp_path])
    [wheel], [tarball] = tmp_path.glob("*manylinux_2_28_x86_64.whl"), tmp_path.glob("*.tar.xz")
    venv = installed(tmp_path / "from wheel", wheel)
    check_environment(venv)

    with tarfile.open(tarball) as archive:
        archive.extractall(tmp_path / "unpacked", filter="tar")
    [tree] = (tmp_path / "unpacked").iterdir()
    with Sandbox(tree) as sandbox:
        sandbox.run("compile", EXAMPLES / "vector_add.ttir", "--arch", "sm_80", "-o", "out")

    # The working tree as it is, so that the test does not depend on what was committed.
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    clone = tmp_path / "clone"
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    git = "git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@localhost"
    for words in ["init", "-q"], ["add", "."], ["commit", "-qm", "All"]:
        subprocess.check_call([*git, *words])
    shutil.rmtree(venv)
    check_environment(installed(tmp_path / "from git", f"git+file://{clone}"))
    shutil.rmtree(tmp_path)


def test_it_needs_no_later_glibc_than_2_28(prefix):
    binaries = [p for p in prefix.rglob("*") if p.is_file() and p.read_bytes()[:4] == b"\x7fELF"]
    symbols = subprocess.check_output(["llvm-readelf", "--version-info", *binaries], text=True)
    assert max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", symbols))) <= 28


@pytest.mark.parametrize("work", ["llvmdev", "libgrpc", "openssl", "libnghttp2", "cuda-nvvm-tools"])
def test_the_tree_has_the_licences_of_what_it_holds(prefix, work):
    assert re.search(
        rf"^{work} .*\n=+$", (prefix / "share/doc/cubind/THIRD_PARTY").read_text(), re.M
    )


def test_every_file_that_states_the_version_agrees(prefix, cubind):
    version = cubind("--version").stdout.split()[1]
    for path in (
        "lib/cmake/cubind/cubind-config-version.cmake",
        "lib/pkgconfig/cubind.pc",
        "share/cubind/python/cubind/__init__.py",
    ):
        assert version in (prefix / path).read_text(), path
