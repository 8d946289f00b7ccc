"""Jobs that build with real packages. Each rank has its own home and cache folders."""

import os
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.builds_nodes import ALONE, CUBIND, Node
from benchmarks.builds_watch import Watch

_TIMED = """
import time
began = time.perf_counter()
work()
print(time.perf_counter() - began)
"""


@dataclass(frozen=True)
class Job:
    code: str  # It defines `work`, which is timed. Imports are not.
    unit: str  # The program that runs once for each unit.


FLASHINFER_UNITS = 2
FLASHINFER = Job(
    """
import os
os.environ["FLASHINFER_CUDA_ARCH_LIST"] = "9.0a"
from flashinfer.jit.norm import gen_norm_module
def work():
    gen_norm_module().build()
""",
    "cicc",
)
INDUCTOR = Job(
    """
import torch, torch._inductor.compile_fx
def work():
    def function(x):
        return (x.sin() + 1).sum()
    x = torch.arange(100.0)
    torch.testing.assert_close(torch.compile(function)(x), function(x))
""",
    "cc1plus",
)
TILELANG = Job(
    """
import tilelang, tilelang.language as T
@T.prim_func
def twice(x: T.Tensor((1024,), "float32"), y: T.Tensor((1024,), "float32")):
    with T.Kernel(8, threads=128) as block:
        for i in T.Parallel(128):
            y[block * 128 + i] = x[block * 128 + i] * 2
def work():
    tilelang.compile(twice, target={"kind": "cuda", "arch": "sm_90a"})
""",
    "cicc",
)


@dataclass
class Result:
    seconds: float | None  # Of the slowest rank. None if the ranks were stopped.
    watch: Watch


def run(job: Job, python: Path, nodes: list[Node], stop_at_units: int | None = None) -> Result:
    """Runs one rank for each item of `nodes`, all at once."""
    root = nodes[0].cluster.sandbox.root
    script = root / "job.py"
    script.write_text(job.code + _TIMED)
    # As in a new container, the temporary folder is empty, and has the same path as before.
    temporary = root / "tmp"
    shutil.rmtree(temporary, ignore_errors=True)
    temporary.mkdir()
    homes = [node.cluster.new_folder("rank") for node in nodes]
    with Watch(root, job.unit) as watch:
        ranks = [_start(job, python, script, *each) for each in zip(nodes, homes, strict=True)]
        try:
            while any(rank.poll() is None for rank in ranks):
                if stop_at_units and watch.units >= stop_at_units:
                    return Result(None, watch)
                time.sleep(0.1)
        finally:
            for rank in ranks:
                if rank.poll() is None:
                    os.killpg(rank.pid, signal.SIGTERM)  # ninja passes it on.
                rank.wait()
    for rank, home in zip(ranks, homes, strict=True):
        if rank.returncode != 0:
            raise SystemExit(f"A rank failed:\n{(home / 'stderr').read_text()}")
    return Result(max(float((home / "stdout").read_text().split()[-1]) for home in homes), watch)


def _start(job: Job, python: Path, script: Path, node: Node, home: Path) -> subprocess.Popen[bytes]:
    env = node.env | {"HOME": str(home), "TORCHINDUCTOR_CACHE_DIR": str(home / "inductor")}
    env["TMPDIR"] = str(script.with_name("tmp"))
    env["PATH"] = f"{python.parent}:{env['PATH']}"  # For ninja.
    del env["PYTHONDONTWRITEBYTECODE"]
    if node.side not in (ALONE, CUBIND):
        env |= _variables_for_peer(job, node)
    with (home / "stdout").open("w") as out, (home / "stderr").open("w") as err:
        return subprocess.Popen(
            [*node.runner, python, script],
            cwd=script.parent,
            env=env,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )


def _variables_for_peer(job: Job, node: Node) -> dict[str, str]:
    """What a user of ccache or sccache would set."""
    if job is FLASHINFER:
        return {"FLASHINFER_NVCC_LAUNCHER": node.launcher[0]}
    if job is INDUCTOR:
        return {"CXX": str(node.wrap("g++"))}
    return {"CUDA_HOME": str(node.wrap("nvcc").parents[1])}
