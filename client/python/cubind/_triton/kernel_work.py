"""The job's wait for one kernel, while its other threads may wait for others."""

import collections
import functools
import itertools
import os

from .._client import Kind
from .._work import Work, now
from . import key_inputs
from .compile_call import CompileCall

# The start and the end of the latest waits. One that goes on has no end yet.
_waits: collections.deque[list[int]] = collections.deque(maxlen=1024)
os.register_at_fork(after_in_child=_waits.clear)


class KernelWork(Work):
    """A context manager, which marks the time of the wait."""

    def __init__(self, call: CompileCall) -> None:
        # A miss needs these as a hit does, so their time is neither a cost nor a saving.
        _ = call.settings, call.is_python and call.inputs
        super().__init__(Kind.KERNEL, call.source.name, functools.partial(key_inputs.of_call, call))
        self._wait = [self.started]

    def __enter__(self) -> "KernelWork":
        _waits.append(self._wait)
        return self

    def __exit__(self, *_: object) -> None:
        self._wait.append(now())

    def end_front_end(self) -> None:
        self.front_end = self.elapsed()

    def share(self, start: int, end: int) -> int:
        """This kernel's part of the wall time between two values of `elapsed`.

        Threads that compile at once slow each other down. Each moment is split evenly between them,
        so that their costs add up to the time that the process waited.
        """
        start, end = self.started + start, self.started + end
        changes = [(start, 0), (end, 0)]
        for wait in _waits.copy():
            began, ended = max(wait[0], start), min([*wait[1:], end])
            if began < ended and wait is not self._wait:
                changes += [(began, 1), (ended, -1)]
        total, threads = 0.0, 1
        for (moment, change), (later, _) in itertools.pairwise(sorted(changes)):
            threads += change
            total += (later - moment) / threads
        return round(total)
