import importlib.util
import shutil
from pathlib import Path

import pytest
from builds_rig import Checkout, locked


@pytest.fixture(params=["gcc", "clang"])
def compiler(request):
    return locked(f"bin/{request.param}")


@pytest.fixture
def gcc():
    return locked("bin/gcc")


@pytest.fixture
def checkout(sandbox):
    return lambda files, name="checkout": Checkout(sandbox, name, files)


@pytest.fixture
def nvcc(sandbox):
    """The start of a command. The locked toolkit lacks a profile and crt/, which Triton has."""
    toolkit = sandbox.root / "toolkit"
    (toolkit / "bin").mkdir(parents=True)
    (toolkit / "include").mkdir()
    shutil.copy(locked("bin/nvcc"), toolkit / "bin")
    for name in ("ptxas", "cudafe++", "fatbinary"):
        (toolkit / "bin" / name).symlink_to(locked(f"bin/{name}"))
    shutil.copytree(locked("nvvm/libdevice"), toolkit / "libdevice")
    triton = Path(importlib.util.find_spec("triton").origin).parent
    for name in ("crt", "fatbinary_section.h"):
        (toolkit / "include" / name).symlink_to(triton / "backends/nvidia/include" / name)
    (toolkit / "bin/nvcc.profile").write_text(
        f"CICC_PATH = {locked('nvvm/bin')}\n"
        f"NVVMIR_LIBRARY_DIR = {toolkit}/libdevice\n"
        "PATH += $(_HERE_):\n"
        f'INCLUDES += "-I{locked("targets/x86_64-linux/include")}" "-I{toolkit}/include"\n'
    )
    return [toolkit / "bin/nvcc", "-ccbin", locked("bin/g++"), "-arch=sm_90"]
