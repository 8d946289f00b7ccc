"""Measures an installed cubind beside stock Triton. docs/benchmarks.md has the method."""

import argparse
import contextlib
import os
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import triton
from benchmarks import cold, corpus, processes, warm
from library.binding import Client, Library
from sandbox import Sandbox


@contextlib.contextmanager
def fresh_daemon(prefix: Path) -> Iterator[tuple[Client, Path]]:
    """A client of a default daemon with an empty cache, and a scratch folder."""
    with Sandbox(prefix) as sandbox:
        os.environ["CUBIND_RUNTIME_DIR"] = str(sandbox.runtime)
        with Library(prefix).client(cache_dir=sandbox.cache) as client:
            yield client, sandbox.home


def report_cold(title: str, kernels: int, *costs: cold.Cost) -> None:
    columns = "CPU, ms a kernel", "Triton's is this many times that", "Stages, ms of wall time"
    print(f"\n| {kernels} kernels {title} | {' | '.join(columns)} |\n| --- | --- | --- | --- |")
    names = "cubind", "cubind, with `ptxas` named", f"Triton {triton.__version__}"
    for name, cost in zip(names, costs, strict=True):
        stages = ", ".join(f"{stage} {1e3 * t / kernels:.1f}" for stage, t in cost.stages().items())
        cpu, ratio = 1e3 * cost.cpu_seconds / kernels, costs[-1].cpu_seconds / cost.cpu_seconds
        print(f"| {name} | {cpu:.1f} | {ratio:.2f} | {stages} |", flush=True)


def report_warm(hits: list[float], empty: float) -> None:
    print("\n| Call through the library | Microseconds | Empty calls |\n| --- | --- | --- |")
    for name, microseconds in [
        ("Empty", empty),
        ("Hit, median kernel", statistics.median(hits)),
        ("Hit, mean of the kernels", statistics.mean(hits)),
        ("Hit, slowest kernel", max(hits)),
    ]:
        print(f"| {name} | {microseconds:.0f} | {microseconds / empty:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument("corpus", metavar="CORPUS", type=Path, help="a folder of .ttir files")
    parser.add_argument("--every", metavar="N", type=int, default=1, help="take every Nth file")
    parser.add_argument(
        "--ptxas", default=shutil.which("ptxas"), help="for both sides; by default, the one on PATH"
    )
    arguments = parser.parse_args()
    if not arguments.ptxas:
        parser.error("there is no ptxas on PATH")
    if arguments.every < 1:
        parser.error("--every must be positive")
    paths = sorted(arguments.corpus.rglob("*.ttir"))[:: arguments.every]
    copies = tempfile.TemporaryDirectory()
    if triton.__version__.startswith("3.9"):
        paths = [corpus.respelled_for_3_9(path, Path(copies.name)) for path in paths]

    with fresh_daemon(arguments.prefix) as (client, _):
        cases, left_out = corpus.distinct_cases(paths, client)
    if not cases:
        parser.error(f"cubind compiles none of the {len(paths)} .ttir files in {arguments.corpus}")
    reasons = ", ".join(f"{count} {reason}" for reason, count in left_out.items()) or "none"
    print(f"{len(cases)} distinct kernels from {len(paths)} files; left out: {reasons}.")
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{len(os.sched_getaffinity(0))} CPUs of {models[0]}.", flush=True)

    with fresh_daemon(arguments.prefix) as (client, scratch):
        daemon = client.pid()
        memory = {"Daemon, just started": processes.resident_megabytes(daemon)}
        cold.warm_up(client, scratch, arguments.ptxas)
        for title, has_dot in ("without a dot", False), ("with a dot", True):
            if group := [case for case in cases if (b"tt.dot" in case.ir) == has_dot]:
                report_cold(title, len(group), *cold.measure(group, client, arguments.ptxas))
        workers = processes.children(daemon)
        memory["Largest worker, idle after the compiles"] = max(
            map(processes.resident_megabytes, workers)
        )
        report_warm(*warm.measure(cases, client))
        time.sleep(1)
        memory["Daemon, idle after the whole run"] = processes.resident_megabytes(daemon)
    print("\n| Process | Resident MB |\n| --- | --- |")
    for name, megabytes in memory.items():
        print(f"| {name} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
