"""The benchmark of autotuning runs on a simulated GPU, and notices a poor winner."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
# In the second job, which times the winners again, another candidate may be the fastest.
SCRIPT = """
import pathlib, sys
import absent_gpu, simulated_gpu as gpu
from kernels import *
mark = pathlib.Path(__file__).with_suffix(".ran")
fastest = int(sys.argv[1]) if mark.exists() else 2
mark.touch()
gpu.duration = lambda metadata, *_: 1 if metadata.num_warps == fastest else 1.5
configs = [triton.Config({"FACTOR": 2}, num_warps=warps) for warps in (1, 2)]
triton.autotune(configs, [])(scale)[(1,)](absent_gpu.Tensor(), 100)
print(f"first step {gpu.clock.gpu / 1000:.3f} s, results none")
"""
POOR = "scale takes 1500.0 us (1500.0 to 1500.0) against 1000.0 us (1000.0 to 1000.0)"


@pytest.mark.parametrize(
    "sides, fastest, status, words",
    [
        (["stock", "race,auto"], 2, 0, "1 tunings: 1.000 in sum"),
        (["race,auto"], 1, 1, POOR),
        (["exhaustive,auto"], 1, 0, POOR),
    ],
)
def test_winners_are_timed_again(prefix, tmp_path, sides, fastest, status, words):
    (script := tmp_path / "step.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "benchmarks.tuning", *(f"--side={side}" for side in sides)]
    env = os.environ | {"PYTHONPATH": f"{TESTS}:{TESTS}/plugin/jobs"}
    result = subprocess.run(
        [*command, prefix, script, str(fastest)], env=env, text=True, capture_output=True
    )
    assert result.returncode == status and words in result.stdout, result.stderr
