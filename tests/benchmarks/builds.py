"""Measures `cubind cc` beside the compiler alone, ccache and sccache. It needs no GPU.

ccache and sccache must be on PATH. g++ is the system's. The rows are:

  hit       a local hit on a kernel with CUB
  miss      a miss on such a kernel
  ranks     8 ranks on two nodes with Valkey build FlashInfer's norm module at once
  fresh     a node with an empty cache builds that module, after its cluster has
  inductor  a second torch.compile on the CPU, with empty folders
  tilelang  a second compile of a TileLang kernel, with empty folders
"""

import argparse
import contextlib
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from benchmarks import builds_jobs as jobs
from benchmarks import builds_units as units
from benchmarks.builds_nodes import ALONE, BUDGET_MEGABYTES, CUBIND, SIDES, WORKERS, Cluster, Node

ROWS = ("hit", "miss", "ranks", "fresh", "inductor", "tilelang")
RANKS = 8


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


class Benchmark:
    """Each row is a method that prints a table."""

    def __init__(self, clusters: list[Cluster], arguments: argparse.Namespace) -> None:
        self.clusters, self.arguments = clusters, arguments
        self.with_module: set[str] = set()  # The sides whose Valkey has FlashInfer's module.

    def hit(self) -> None:
        self._print_times("A local hit", units.hits(self._nodes()), "ccache")

    def miss(self) -> None:
        self._print_times("A miss", units.misses(self._nodes(), self.arguments.misses), ALONE)

    def ranks(self) -> None:
        print_header(
            f"{RANKS} ranks, {jobs.FLASHINFER_UNITS} units",
            "Units built",
            f"Most compilers on a node (budget {WORKERS})",
            f"Their most MB (budget {BUDGET_MEGABYTES})",
            "Seconds",
        )
        for cluster in self.clusters:
            nodes = [Node(cluster, shares=True) for _ in range(2)] * (RANKS // 2)
            # Once every rank builds every unit, waiting only costs minutes and gigabytes.
            stop = None if self.arguments.to_the_end else RANKS * jobs.FLASHINFER_UNITS
            result = jobs.run(jobs.FLASHINFER, self.arguments.python, nodes, stop)
            watch = result.watch
            if result.seconds is None:
                ending = [f"over {watch.peak_megabytes}", "stopped"]
            else:
                ending = [f"{watch.peak_megabytes}", f"{result.seconds:.1f}"]
                self.with_module.add(cluster.side)
            print_row(cluster.side, watch.units, watch.peak_compilers, *ending)

    def fresh(self) -> None:
        def build(cluster: Cluster) -> jobs.Result:
            return jobs.run(jobs.FLASHINFER, self.arguments.python, [Node(cluster, shares=True)])

        for cluster in self.clusters:
            if cluster.side not in {ALONE, *self.with_module}:
                build(cluster)
        self._print_jobs("A fresh node", map(build, self.clusters))

    def inductor(self) -> None:
        self._print_second_runs("A warm torch.compile", jobs.INDUCTOR)

    def tilelang(self) -> None:
        self._print_second_runs("A TileLang kernel", jobs.TILELANG)

    def _nodes(self) -> list[Node]:
        return [Node(cluster) for cluster in self.clusters]

    def _print_times(self, title: str, seconds: list[float], peer: str) -> None:
        times = dict(zip((cluster.side for cluster in self.clusters), seconds, strict=True))
        peer = peer if peer in times else ALONE
        print_header(title, "Seconds", f"Relative to {peer}")
        for side, time in times.items():
            print_row(side, f"{time:.3f}", f"{time / times[peer]:.2f}")

    def _print_second_runs(self, title: str, job: jobs.Job) -> None:
        def second_run(node: Node) -> jobs.Result:
            if node.side != ALONE:  # Without a cache, each run is like the first.
                jobs.run(job, self.arguments.python, [node])
            return jobs.run(job, self.arguments.python, [node])

        self._print_jobs(title, map(second_run, self._nodes()))

    def _print_jobs(self, title: str, results: Iterable[jobs.Result]) -> None:
        print_header(title, "Units built", "Seconds", f"Times faster than {ALONE}")
        alone = None
        for cluster, result in zip(self.clusters, results, strict=True):
            assert result.seconds
            alone = alone or result.seconds
            ratio = f"{alone / result.seconds:.1f}"
            print_row(cluster.side, result.watch.units, f"{result.seconds:.2f}", ratio)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.builds",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument("rows", metavar="ROW", nargs="+", choices=ROWS)
    parser.add_argument(
        "--python",
        type=lambda path: Path(path).absolute(),
        default=sys.executable,
        help="one with torch, flashinfer-python, tilelang and ninja",
    )
    parser.add_argument(
        "--peers", nargs="*", choices=SIDES[2:], default=SIDES[2:], help="by default, both"
    )
    parser.add_argument("--toolkit", type=Path, default="/usr/local/cuda", help="with bin/nvcc")
    parser.add_argument("--misses", metavar="N", type=int, default=3, help="for each side")
    parser.add_argument(
        "--to-the-end", action="store_true", help="wait even if all ranks build all units"
    )
    arguments = parser.parse_args()
    if arguments.misses < 1:
        parser.error("--misses must be positive")
    if missing := [name for name in arguments.peers if not shutil.which(name)]:
        parser.error(f"there is no {' or '.join(missing)} on PATH")
    if arguments.rows != ["inductor"] and not (arguments.toolkit / "bin/nvcc").exists():
        parser.error(f"{arguments.toolkit} has no bin/nvcc; name another with --toolkit")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    prefix = arguments.prefix.resolve()
    # ./dev puts the project's own compilers first on PATH, and they are not a whole toolkit.
    path = f"{arguments.toolkit.absolute()}/bin:/usr/bin:/bin"
    with contextlib.ExitStack() as stack:
        sides = [ALONE, CUBIND, *arguments.peers]
        clusters = [stack.enter_context(Cluster(prefix, side, path)) for side in sides]
        benchmark = Benchmark(clusters, arguments)
        for row in ROWS:
            if row in arguments.rows:
                getattr(benchmark, row)()


if __name__ == "__main__":
    main()
