"""The benchmark for Hopper compiles with each setting that it is given. Timing needs a GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path


def test_each_option_gets_a_column(prefix, tmp_path):
    command = [sys.executable, "-m", "benchmarks.hopper", prefix, "--compile-only"]
    command += ["--only=bf16, descriptors, 128x128", "--option=enable_tma=false"]
    env = os.environ | {"TRITON_CACHE_DIR": str(tmp_path)}
    report = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True, env=env)
    counts = re.findall(r"(\d+) wgmma, (\d+) TMA", report)
    used = [(wgmma != "0", tma != "0") for wgmma, tma in counts]
    assert used == [(True, True), (True, True), (True, False)]
