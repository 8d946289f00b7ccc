"""The benchmark of the time saved runs. Its figures are no targets here."""

import re
import subprocess
import sys
from pathlib import Path


def test_the_time_saved_is_measured_beside_the_difference(prefix):
    command = [sys.executable, "-m", "benchmarks.saved", prefix, "--size=1", "--rounds=1"]
    command += ["--cases", "tuning"]
    report = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    [row] = re.findall(r"^\| Autotuning \| (.*) \|$", report, re.M)
    assert all(float(cell) > 0 for cell in row.split(" | ")[:5])
