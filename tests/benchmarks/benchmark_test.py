"""The benchmark runs, and counts what it says. Its figures are no targets here."""

import os
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.processes import tree_cpu_seconds
from library.support import VECTOR_ADD, named


def test_both_sides_compile_the_distinct_kernels(prefix, tmp_path):
    (tmp_path / "a.ttir").write_bytes(VECTOR_ADD)
    (tmp_path / "b.ttir").write_bytes(VECTOR_ADD.replace(b"vector_add.py", b"other.py"))
    (tmp_path / "c.ttir").write_bytes(named("c"))
    (tmp_path / "d.ttir").write_bytes(VECTOR_ADD[:500])
    command = [sys.executable, "-m", "benchmarks", prefix, tmp_path]
    report = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert "2 distinct kernels from 4 files; left out: 1 duplicate, 1 invalid IR." in report
    for row in "cubind, with", "Triton 3", "Hit, median", "Largest worker", "Daemon, idle":
        assert float(re.search(rf"^\| {row}.*?\| ([\d.]+)", report, re.M)[1]) > 0


def test_long_kernels_are_measured_beside_short_ones(prefix):
    command = [sys.executable, "-m", "benchmarks.length", prefix, "--steps=1", "--rounds=1"]
    report = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    for row in "Arithmetic", "Accesses", "Reductions", "Loops", "Dots", "Loops of dots":
        assert float(re.search(rf"^\| {row} \| ([\d.]+)", report, re.M)[1]) > 0


def test_the_plug_in_is_measured_beside_stock(prefix):
    command = [sys.executable, "-m", "benchmarks.jobs", prefix, "--kernels", "3"]
    report = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    for row in "CPU seconds", "Miss", "Hit", "First hit":
        assert float(re.search(rf"^\| {row}.*?\| ([\d.]+)", report, re.M)[1]) > 0


def test_the_check_of_a_corpus_counts_identical_cubins(prefix, tmp_path):
    (tmp_path / "a.ttir").write_bytes(VECTOR_ADD)
    (tmp_path / "a.source").write_bytes(named("other"))
    command = [sys.executable, "-m", "benchmarks.identical", prefix, tmp_path]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], text=True, capture_output=True)
    assert result.stdout == "From ttir: 1 of 1 identical\nFrom source: 0 of 1 identical\n"
    assert (result.returncode, result.stderr) == (1, f"{tmp_path}/a.source\n")


def test_a_short_soak_gives_nothing_wrong_and_hangs_nobody(prefix):
    command = [sys.executable, "-m", "benchmarks.soak", prefix, "--seed=4", "--clients=24"]
    command += ["--replies=6000", "--kernels=40", "--faults-per-second=50"]
    report = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert report.startswith("6000 replies") and "\n0 wrong, 0 hung" in report
    for seen in "compiled", "disk", "joined", "kill daemon", "damage entry":
        assert re.search(rf"\b{seen} [1-9]", report), report


def test_a_large_cache_is_measured_beside_a_small_one(prefix):
    command = [sys.executable, "-m", "benchmarks.scale", prefix, "--rounds=1"]
    command += ["--entries", "100", "300"]
    report = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    for row in "Start", "The same on a new node", "Hit from memory", "Hit from disk":
        assert float(re.search(rf"^\| {row}.*?\| ([\d.]+)", report, re.M)[1]) > 0


def test_fetching_is_measured_beside_compiling(prefix, tmp_path):
    (tmp_path / "a.ttir").write_bytes(VECTOR_ADD)
    (tmp_path / "b.ttir").write_bytes(VECTOR_ADD[:500])
    command = [
        sys.executable,
        "-m",
        "benchmarks.fetch",
        prefix,
        tmp_path,
        "--rounds=1",
        "--nodes=2",
    ]
    env = os.environ | {"CUBIND_REMOTE_TIMEOUT": "1m"}
    report = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True, env=env)
    for row in "Compiling, with no tier", "Fetching, with 1 ms", "One of 2 cold nodes":
        assert float(re.search(rf"^\| {row}.*?\| ([\d.]+)", report, re.M)[1]) > 0


def test_a_sick_tier_is_measured_beside_none(prefix):
    command = [sys.executable, "-m", "benchmarks.sick_tier", prefix, "--compiles=2", "--delays=5"]
    command.append("--stores=Valkey")
    report = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    for row in "Down", "Slow by 5 ms", "Frozen":
        assert float(re.search(rf"^\| {row}.*?\| ([\d.]+)", report, re.M)[1]) > 0


def test_a_fresh_node_is_measured_beside_a_warm_one(prefix):
    command = [sys.executable, "-m", "benchmarks.prefetch", prefix, "--kernels=10", "--delay=0"]
    command.append("--rounds=1")
    env = os.environ | {"CUBIND_REMOTE_TIMEOUT": "1m"}
    report = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True, env=env)
    for row in "Valkey", "S3":
        assert float(re.search(rf"^\| {row} .* ([\d.]+) \|$", report, re.M)[1]) > 1


def test_cpu_time_covers_living_and_reaped_descendants():
    code = """if True:
        import os, sys, time
        def burn():
            start = time.process_time()
            while time.process_time() < start + 0.2:
                pass
        if os.fork() == 0:
            burn()
            os._exit(0)
        os.wait()
        if os.fork() == 0:
            burn()
            print(flush=True)
        sys.stdin.read()
        """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        child.stdout.readline()
        assert tree_cpu_seconds(child.pid) > 0.35


def test_the_benchmark_of_builds_names_a_missing_toolkit(prefix, tmp_path):
    command = [sys.executable, "-m", "benchmarks.builds", prefix, "hit", "--peers"]
    command += ["--toolkit", tmp_path]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert (result.returncode, "has no bin/nvcc" in result.stderr) == (2, True)
