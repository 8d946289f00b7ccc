"""Measures an installed cubind beside stock Triton. docs/benchmarks.md has the method."""

import argparse
import contextlib
import os
import re
import statistics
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


def report_cold(kernels: int, ours: cold.Cost, stock: cold.Cost) -> None:
    print("\n| Cold compile | CPU, ms a kernel | Wall, ms a kernel | Shares of the wall time |")
    print("| --- | --- | --- | --- |")
    for name, cost in ("cubind", ours), (f"Triton {triton.__version__}", stock):
        shares = ", ".join(f"{stage} {share:.0%}" for stage, share in cost.stage_shares().items())
        cpu, wall = (1e3 * seconds / kernels for seconds in (cost.cpu_seconds, cost.wall_seconds))
        print(f"| {name} | {cpu:.1f} | {wall:.1f} | {shares} |")
    cpu, wall = stock.cpu_seconds / ours.cpu_seconds, stock.wall_seconds / ours.wall_seconds
    print(f"| Triton / cubind | {cpu:.2f} | {wall:.2f} | |")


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
    arguments = parser.parse_args()
    if arguments.every < 1:
        parser.error("--every must be positive")
    paths = sorted(arguments.corpus.rglob("*.ttir"))[:: arguments.every]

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
        report_cold(len(cases), *cold.measure(cases, client, scratch))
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
