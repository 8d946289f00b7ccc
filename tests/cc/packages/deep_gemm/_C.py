"""Runs nvcc as DeepGEMM's C++ does: its path must exist, and goes to a shell without quotes."""

import os
import subprocess
import tempfile
from pathlib import Path

toolkit = ""


def init(library: str, cuda_home: str) -> None:
    global toolkit
    toolkit = cuda_home


def nvcc(arguments: str) -> str:
    path = os.environ.get("DG_JIT_NVCC_COMPILER") or f"{toolkit}/bin/nvcc"
    assert os.path.exists(path)
    return subprocess.check_output(f"{path} {arguments}", shell=True, text=True)


def build(code: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cu").write_text(code)
        nvcc(f"{folder}/kernel.cu -cubin -o {folder}/kernel.cubin -ccbin {os.environ['CXX']}")
        return Path(folder, "kernel.cubin").read_bytes()
