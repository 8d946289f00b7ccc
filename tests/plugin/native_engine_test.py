"""Handwritten kernels in jobs that ask for the native engine."""

import pytest
from jobs_rig import HERE


@pytest.mark.parametrize(("asked", "used"), [("auto", "triton"), ("native", "native")])
def test_only_native_keeps_dots_from_triton(jobs, triton, asked, used):
    code = "from kernels import *; report(engine(product()))"
    assert jobs.value(code, triton=triton, env={"CUBIND_ENGINE": asked}) == used
    assert jobs.sandbox.stats()["fallbacks_unmeasured"] == (asked == "auto")


def test_handwritten_kernels_agree_with_pytorch(jobs, triton, real_gpu):
    code = "import against_pytorch; report(against_pytorch.run_all())"
    settings = {"triton": triton, "env": {"CUBIND_ENGINE": "native"}, "path": [HERE.parent]}
    assert "attention" in jobs.value(code, **settings)
    assert not any(count for name, count in jobs.sandbox.stats().items() if "fallbacks" in name)
