"""Stand-ins for the packages that run nvcc themselves: DeepGEMM and TileLang."""

import pytest
from packages_rig import Job, install_elsewhere

KERNEL = 'extern "C" __global__ void fill(int* out) { *out = 1; }'

DEEP_GEMM = """
    import hashlib, os, sys
    import deep_gemm
    os.environ["CUDA_HOME"] = "/too/late"
    print(deep_gemm._C.nvcc("--version"), hashlib.sha256(deep_gemm._C.build(sys.argv[1])).digest())
"""

TILELANG = """
    import sys
    from tilelang.contrib.nvcc import compile_cuda
    print(compile_cuda(sys.argv[1]).hex())
"""


def fake_toolkit(sandbox, name):
    """Its nvcc only says which it is."""
    nvcc = sandbox.root / name / "bin/nvcc"
    nvcc.parent.mkdir(parents=True)
    nvcc.write_text(f"#!/bin/sh\necho {name}\n")
    nvcc.chmod(0o755)
    return nvcc


def test_deep_gemm_gets_the_toolkit_that_it_chose_from_any_tree(sandbox, nvcc):
    job = Job(sandbox, DEEP_GEMM, CUDA_HOME=nvcc[0].parents[1])
    stock = job.run(KERNEL, under=[])
    assert (job.run(KERNEL), job.outcomes) == (stock, ["stored"])
    other = install_elsewhere(sandbox, "another tree") / "bin/cubind"
    assert (job.run(KERNEL, under=[other, "run"]), job.outcomes) == (stock, ["hit"])
    named = {"DG_JIT_NVCC_COMPILER": nvcc[0], "CUDA_HOME": "/no/toolkit"}
    assert (job.run(KERNEL, **named), job.outcomes) == (stock, ["hit"])


def test_deep_gemm_keeps_the_users_launcher_and_obeys_the_switch(sandbox):
    theirs = fake_toolkit(sandbox, "theirs")
    theirs = theirs.rename(theirs.with_name("launcher"))
    code = "import deep_gemm; print(deep_gemm._C.nvcc('-cubin a.cu'))"
    job = Job(sandbox, code, CUDA_HOME=fake_toolkit(sandbox, "home").parents[1])
    assert (job.run(DG_JIT_NVCC_COMPILER=theirs), job.outcomes) == ("theirs", [])
    off = [sandbox.command, "run", "env", "CUBIND_BUILDS=0"]
    assert (job.run(under=off), job.outcomes) == ("home", [])


@pytest.mark.parametrize("first", range(4))
def test_deep_gemms_variable_finds_nvcc_in_deep_gemms_order(sandbox, first):
    order = {"DJ_JIT_NVCC_COMPILER": "bin/nvcc", "CUDA_HOME": "", "CUDA_PATH": "", "PATH": "bin"}
    names = list(order)[first:]
    settings = [f"{name}={fake_toolkit(sandbox, name).parents[1] / order[name]}" for name in names]
    probe = ["env", *settings, "/bin/sh", "-c", "$DG_JIT_NVCC_COMPILER --version"]
    assert sandbox.run("run", *probe).stdout == f"{names[0]}\n"


def test_a_tilelang_kernel_hits_although_its_cubin_names_its_source(sandbox, nvcc):
    job = Job(sandbox, TILELANG, CUDA_HOME=nvcc[0].parents[1])
    built = job.run(KERNEL)
    assert (job.outcomes, b"tvm_kernels.cu".hex() in built) == (["stored"], True)
    assert (job.run(KERNEL, TMPDIR=sandbox.writable), job.outcomes) == (built, ["hit"])
    assert job.run(KERNEL.replace("= 1", "= 2")) != built
