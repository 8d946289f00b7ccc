"""`cubind compile --engine triton` beside stock Triton, on the files that stock has cached."""

import pytest
from jobs_rig import python_with

FILL_CACHE = """
    import gluon_kernels
    from kernels import *
    half = ["*fp16"] * 4
    if os.getenv("AMD"):
        product(target=MI300), scaled(target=MI300)
    else:
        scaled(), product(options={"num_warps": 8}), gluon_kernels.reversed_sign()
        build(attention, *half, "i32", HEAD=64)
        build(tma_square, "tensordesc<fp16[64,64]>", "*fp16", "i32")
    report(0)
"""


@pytest.mark.parametrize("arch, binary", [("sm_90a", "cubin"), ("gfx942", "hsaco")])
def test_each_kind_of_input_gives_stocks_binary(jobs, sandbox, triton, arch, binary):
    cache = sandbox.root / "stock"
    # Text has no locations for loops' variables, which line information may use.
    lines = {"TRITON_DISABLE_LINE_INFO": 1 if binary == "hsaco" else None}
    env = {"TRITON_CACHE_DIR": cache, "AMD": 1 if binary == "hsaco" else None}
    jobs.run(FILL_CACHE, triton=triton, plugin=False, env=env | lines)
    for kind in "source", "ttir", "ttgir":
        flags = ["--engine", "triton", "--from", kind, "--arch", arch, "--keep-source-paths"]
        python = {"CUBIND_TRITON_PYTHON": python_with(triton)}
        sandbox.run("compile", cache, *flags, "-o", kind, env=python | lines)
        inputs = list(cache.rglob(f"*.{kind}"))
        assert len(inputs) >= 2
        for path in inputs:
            ours = (sandbox.root / kind / path.relative_to(cache)).with_suffix(".cubin")
            assert ours.read_bytes() == path.with_suffix(f".{binary}").read_bytes(), path
