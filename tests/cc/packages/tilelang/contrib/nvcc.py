"""Builds a kernel as TileLang does: with -lineinfo, in a temporary folder."""

import os
import subprocess
import tempfile
from pathlib import Path


def compile_cuda(code: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "tvm_kernels.cu"), Path(folder, "tvm_kernels.cubin")
        source.write_text(code)
        command = [f"{os.environ['CUDA_HOME']}/bin/nvcc", f"-ccbin={os.environ['CXX']}"]
        command += ["--cubin", "-lineinfo", "-arch=sm_90a", "-o", str(cubin), str(source)]
        assert subprocess.Popen(command).wait() == 0
        return cubin.read_bytes()
