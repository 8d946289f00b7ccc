"""Counts the compilers that really run, from /proc, so that no launcher reports on itself."""

import contextlib
import os
import threading
from collections import Counter
from pathlib import Path

from benchmarks.processes import resident_megabytes

# A process belongs to the node that this variable of its environment names.
NODE_VARIABLE = "BENCHMARK_NODE"
_PROGRAMS = {"nvcc", "cicc", "ptxas", "cudafe++", "fatbinary", "cc1plus", "as"}
# A unit runs these one after another.
_STEPS = {"cicc", "ptxas", "cudafe++", "cc1plus"}
_SECONDS_BETWEEN_SAMPLES = 0.05


class Watch:
    """While it is entered, this samples the nodes whose folders are under `root`.

    `unit` is the program that runs once for each unit: cicc for nvcc with one target, and cc1plus
    for g++. A probe or a run of the preprocessor builds nothing, and counts only for the memory.
    """

    def __init__(self, root: Path, unit: str) -> None:
        self._marker, self._unit = f"{NODE_VARIABLE}={root}/".encode(), unit
        self._units: set[int] = set()
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._watch)
        # Of any one node.
        self.peak_compilers = 0
        self.peak_megabytes = 0.0

    def __enter__(self) -> "Watch":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._thread.join()

    @property
    def units(self) -> int:
        return len(self._units)

    def _watch(self) -> None:
        while not self._is_over.wait(_SECONDS_BETWEEN_SAMPLES):
            compilers: Counter[bytes] = Counter()
            megabytes: Counter[bytes] = Counter()
            for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
                # The process may end at any moment.
                with contextlib.suppress(OSError, ValueError):
                    name = Path(f"/proc/{pid}/comm").read_text().strip()
                    if name in _PROGRAMS:
                        self._sample(pid, name, compilers, megabytes)
            self.peak_compilers = max([self.peak_compilers, *compilers.values()])
            self.peak_megabytes = max([self.peak_megabytes, *megabytes.values()])

    def _sample(
        self, pid: int, name: str, compilers: Counter[bytes], megabytes: Counter[bytes]
    ) -> None:
        variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        [node] = [variable for variable in variables if variable.startswith(self._marker)]
        words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
        megabytes[node] += round(resident_megabytes(pid))
        if name in _STEPS and not {b"-E", b"--version", b"/dev/null"} & set(words):
            compilers[node] += 1
            if name == self._unit:
                self._units.add(pid)
