"""Inductor's C++ under `cubind run`."""

import pytest
from packages_rig import Job
from plugin.jobs_rig import python_with

# Prints the result, and the names of the shared objects, which are Inductor's own keys.
JOB = """
    import os, pathlib, torch
    from torch._inductor import config
    config.cpp.vec_isa_ok = False  # Saves half a minute of probing.
    config.cpp_cache_precompile_headers = "PRECOMPILE" in os.environ
    config.compile_threads = 1
    print(torch.compile(lambda x: x * x + 1)(torch.arange(3.0)).tolist())
    print([path.name for path in pathlib.Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).rglob("*.so")])
"""


@pytest.mark.parametrize("triton", ["3.6", "3.9"])
def test_a_rank_with_an_empty_folder_builds_nothing(sandbox, triton):
    job = Job(sandbox, JOB, python_with(triton))
    first = job.run(TORCHINDUCTOR_CACHE_DIR=sandbox.root / "rank0")
    assert (first.splitlines()[0], job.outcomes) == ("[1.0, 2.0, 5.0]", ["stored"])
    assert job.run(TORCHINDUCTOR_CACHE_DIR=sandbox.root / "rank1") == first
    assert job.outcomes == ["hit"]
    assert "reused" in job.stderr
    # With another key, Inductor would build a second shared object.
    assert job.run(under=[], TORCHINDUCTOR_CACHE_DIR=sandbox.root / "rank1") == first


def test_jobs_with_their_own_temporary_folders_share_the_precompiled_header(sandbox):
    job = Job(sandbox, JOB, python_with("3.6"), PRECOMPILE=1)
    for name, outcome in ("job0", "stored"), ("job1", "hit"):
        (folder := sandbox.root / name).mkdir()
        printed = job.run(TMPDIR=folder, TORCHINDUCTOR_CACHE_DIR=folder / "inductor")
        assert (printed.splitlines()[0], job.outcomes) == ("[1.0, 2.0, 5.0]", [outcome] * 2)
