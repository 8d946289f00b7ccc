"""Runs copies of a training script on a GPU, stock and under cubind. See docs/benchmarks.md."""

import argparse
import ctypes
import importlib.util
import os
import re
import shlex
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.processes import tree_cpu_seconds
from sandbox import Sandbox

COPIES = 8
PR_SET_CHILD_SUBREAPER = 36


def counting_ptxas(folder: Path) -> Path:
    """The ptxas that Inductor would run, behind a script that logs a digest of each input."""

    def package(name: str) -> Path:
        return Path(importlib.util.find_spec(name).origin).parent

    candidates = package("torch") / "bin/ptxas", package("triton") / "backends/nvidia/bin/ptxas"
    script = folder / "ptxas"
    script.write_text(f"""#!/bin/sh
        for word; do
          case $word in *.ptx) grep -v '\\.file\\|\\.b8\\|//' "$word" | cksum >>"$0.log"; esac
        done
        exec {shlex.quote(str(next(filter(Path.exists, candidates))))} "$@"
    """)
    script.chmod(0o755)
    return script


def measure(what: str, sandbox: Sandbox, command: list[str], folders: str) -> None:
    ptxas = counting_ptxas(sandbox.writable)
    log = ptxas.with_suffix(".log")
    log.write_text("")
    env = os.environ | {name: value for name, value in sandbox.env.items() if "CUBIND" in name}
    env["TRITON_PTXAS_PATH"] = str(ptxas)
    env["TRITON_CACHE_DIR"] = str(sandbox.root / folders / "triton")
    env["TORCHINDUCTOR_CACHE_DIR"] = str(sandbox.root / folders / "inductor")

    before = tree_cpu_seconds(os.getpid())
    copies = [
        subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) for _ in range(COPIES)
    ]
    printed = "".join(copy.communicate()[0] for copy in copies)
    cpu = tree_cpu_seconds(os.getpid()) - before
    steps = re.findall(r"first step ([\d.]+) s, results (.*)", printed)
    assert len(steps) == COPIES, printed
    seconds = statistics.mean(float(seconds) for seconds, _ in steps)
    assembled = log.read_text().splitlines()
    results = "; ".join(sorted({results for _, results in steps}))
    imports = sum(map(float, re.findall(r"imports took ([\d.]+) s", printed)))
    times = f"{seconds:.1f}", f"{cpu:.0f}", f"{cpu - imports:.0f}"
    cells = what, *times, len(assembled), len(set(assembled)), results
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_step", description=__doc__)
    parser.add_argument("--cold", action="store_true", help="leave out the warm runs")
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument("script", nargs="+", help="prints 'first step SECONDS s, results ...'")
    arguments = parser.parse_args()
    # Daemons and compile workers outlive their parents, and are to be counted.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)

    print("| Run | First step, s | CPU, s | Imports aside | ptxas runs | Distinct | Results |")
    print("| --- " * 7 + "|")
    with Sandbox(arguments.prefix.resolve()) as sandbox:
        stock = [sys.executable, *arguments.script]
        ours = [str(sandbox.command), "run", "--", *stock]
        measure("Stock, cold", sandbox, stock, "stock")
        measure("cubind, cold", sandbox, ours, "cold")
        if not arguments.cold:
            measure("Stock, all caches warm", sandbox, stock, "stock")
            measure("cubind warm, the job's folders empty", sandbox, ours, "empty")
        print(sandbox.stats(), file=sys.stderr)


if __name__ == "__main__":
    main()
