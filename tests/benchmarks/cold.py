"""Cold compiles from .ttir: cubind's CPU time beside stock Triton's."""

import contextlib
import resource
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import triton
from benchmarks.corpus import Case, read_case
from benchmarks.processes import tree_cpu_seconds
from library.binding import Client
from library.support import EXAMPLES
from triton.backends.compiler import GPUTarget


@dataclass
class Cost:
    cpu_seconds: float = 0
    wall_seconds: float = 0
    stage_microseconds: Counter[str] = field(default_factory=Counter)

    @contextlib.contextmanager
    def charged(self) -> Iterator[None]:
        """Adds what this process, and the children that it reaps, spend in the block."""
        cpu, wall = _own_cpu_seconds(), time.perf_counter()
        yield
        self.wall_seconds += time.perf_counter() - wall
        self.cpu_seconds += _own_cpu_seconds() - cpu

    def stage_shares(self) -> dict[str, float]:
        """Of the wall time, which is what both sides record for a stage."""
        shares = {name: t / 1e6 / self.wall_seconds for name, t in self.stage_microseconds.items()}
        return shares | {"the rest": 1 - sum(shares.values())}


def _own_cpu_seconds() -> float:
    reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + reaped.ru_utime + reaped.ru_stime


def _compile_with_cubind(client: Client, case: Case, cost: Cost) -> None:
    with cost.charged():
        kernel = client.compile(case.path.read_bytes(), **case.options)
    assert kernel.origin == "compiled", case.path
    cost.stage_microseconds.update(kernel.microseconds)


def _compile_with_triton(case: Case, cost: Cost) -> None:
    def record(times, cache_hit, **_) -> None:
        assert not cache_hit, case.path
        cost.stage_microseconds.update(
            dict([("parse", times.ir_initialization), *times.lowering_stages])
        )

    triton.knobs.compilation.listener = record
    with cost.charged():
        triton.compile(str(case.path), target=GPUTarget("cuda", 90, 32), options=case.options)


def measure(cases: list[Case], client: Client, triton_cache: Path) -> tuple[Cost, Cost]:
    """Returns cubind's cost and Triton's. Both caches must be empty."""
    triton.knobs.cache.dir = str(triton_cache)
    # Starts the worker, and has Triton hash itself. The option keeps it apart from every case.
    warm_up = read_case(EXAMPLES / "vector_add.ttir")
    warm_up.options["maxnreg"] = 251
    _compile_with_cubind(client, warm_up, Cost())
    _compile_with_triton(warm_up, Cost())

    ours, stock = Cost(), Cost()
    daemon = client.pid()
    daemon_before = tree_cpu_seconds(daemon)
    # In turns, so that a change in the machine's speed reaches both sides alike.
    for case in cases:
        _compile_with_cubind(client, case, ours)
        _compile_with_triton(case, stock)
    ours.cpu_seconds += tree_cpu_seconds(daemon) - daemon_before
    return ours, stock
