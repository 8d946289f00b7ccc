"""Times a piece of the job's work, and tells the daemon and the summary how it ended.

A stored result carries what it cost. The summary and the daemon work out from those costs, and from
when each hit happened, how much wall time the job saved. Times are in microseconds.
"""

import atexit
import collections
import contextlib
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable

from . import _daemon
from ._client import ORIGIN_JOINED, ORIGIN_REMOTE, Kind, Outcome, Report
from ._interruption import ignoring_failure

# What a key covers, in the user's terms.
Inputs = Iterable[tuple[str, str]]

# The hits of kernels that the daemon has counted already. Only their times are missing, so these
# wait for the next call, and a hit stays one call.
_unsent: collections.deque[Report] = collections.deque(maxlen=256)
# Inductor asks for a tuning result several times, but needs it once.
_reported_keys: set[bytes | str] = set()


class Work:
    """Starts when it is made. `describe` is called only for a miss, or for a recording."""

    def __init__(
        self, kind: Kind, name: str, describe: Callable[[], Inputs] = tuple, age: int = 0
    ) -> None:
        """`age` is for work that started so long ago."""
        self.kind, self.name, self.describe = kind, name, describe
        self.began = time.time_ns() // 1000 - age
        self.started = now() - age
        self.front_end = 0
        # For `_daemon.find` and `_daemon.once` to fill.
        self.origins: list[int] = []

    def elapsed(self) -> int:
        return now() - self.started

    def hit(self, key: bytes | str, serial_cost: int, parallel_cost: int = 0) -> None:
        """`key` is a value's, or else the text of a key of the daemon's."""
        report = self._report(Outcome.HIT, key, has_inputs=_daemon.is_recording())
        report.serial_cost, report.parallel_cost = serial_cost, parallel_cost
        slower = (each for each in (ORIGIN_JOINED, ORIGIN_REMOTE) if each in self.origins)
        report.origin = next(slower, self.origins[-1] if self.origins else 0)
        if isinstance(key, str) and not report.inputs:
            _daemon.tally(report)
            _unsent.append(report)
        else:
            _send(report)

    def first_hit(self, key: bytes, serial_cost: int) -> None:
        """Does nothing if this process has reported the tuning result before."""
        if key not in _reported_keys:
            self.hit(key, serial_cost)

    def made(self, key: bytes | str, unstored_cause: str = "", duration: int | None = None) -> None:
        report = self._report(Outcome.NOT_STORED if unstored_cause else Outcome.STORED, key)
        report.detail = unstored_cause
        report.duration = report.duration if duration is None else duration
        _send(report)

    def failed(self, key: bytes, error: Exception) -> None:
        report = self._report(Outcome.FAILED, key)
        with ignoring_failure():
            report.detail = str(error)
        _send(report)

    def missed_strictly(self, key: bytes) -> str:
        """Returns how the inputs differ from earlier ones, or "" if the daemon cannot say."""
        report = self._report(Outcome.NOT_CACHED, key)
        report.detail = "it is not in the cache, and strict mode compiles nothing"
        return _send(report)

    def _report(self, outcome: Outcome, key: bytes | str, has_inputs: bool = True) -> Report:
        report = Report(self.kind, outcome, self.name, key, self.began, self.elapsed())
        report.front_end = self.front_end
        if self.kind == Kind.TUNING:
            _reported_keys.add(key)
        if has_inputs:
            report.inputs = listed(self.describe)
        return report


def now() -> int:
    return time.perf_counter_ns() // 1000


def listed(describe: Callable[[], Inputs]) -> list[tuple[str, str]]:
    """If `describe` fails, this keeps what it gave until then."""
    inputs: list[tuple[str, str]] = []
    with ignoring_failure():
        inputs += describe()
    return inputs


def short_digest(value: object) -> str:
    """For an input that is too long to show."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def take_unsent() -> list[Report]:
    reports = []
    with contextlib.suppress(IndexError):  # Other threads take them too.
        while True:
            reports.append(_unsent.popleft())
    return reports


def _send(report: Report) -> str:
    _daemon.tally(report)
    _send_unsent()
    return _daemon.report(report)


def _send_unsent() -> None:
    for report in take_unsent():
        _daemon.report(report)


atexit.register(_send_unsent)
os.register_at_fork(after_in_child=_unsent.clear)
