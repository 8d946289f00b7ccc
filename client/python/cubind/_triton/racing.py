"""Runs a race among the candidates of `triton.autotune`.

Triton's `_bench` still makes each candidate's launch, with the hooks that reset and restore its
arguments, and decides which failures to skip. The race only takes the place of `do_bench`.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from triton import testing

from .. import _race
from .._interruption import ignoring_failure
from . import timer
from .patches import is_shipped


def applies_to(tuner: Any) -> bool:
    """Not if the job has its own way to time, or has said for how long."""
    if not _race.is_on() or tuner._do_bench is not None:
        return False
    with ignoring_failure():
        is_tritons = tuner.do_bench is testing.do_bench and is_shipped(testing.do_bench)
        return is_tritons and is_shipped(tuner._bench.__wrapped__) and timer.is_supported()
    return False


class _TunerView:
    """A tuner with another `do_bench`. The tuner itself stays as it is, for other threads."""

    def __init__(self, tuner: Any) -> None:
        self._tuner = tuner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tuner, name)


class Racing:
    def __init__(self, tuner: Any, bench: Callable[[Any, Any], Any]) -> None:
        """`bench` calls Triton's `_bench` with a tuner and a configuration."""
        self._tuner, self._bench = tuner, bench
        self._race, self._timer = _race.Race(), timer.Timer()
        self._quantiles: Sequence[float] = ()
        # By the configuration's id: its candidate, or else what Triton gives for a failure.
        self._entries: dict[int, Any] = {}

    def enter(self, config: Any) -> None:
        """Does nothing the second time. Raises the errors that Triton does not skip."""
        if id(config) in self._entries:
            return
        view: Any = _TunerView(self._tuner)
        view.do_bench = self._enter_launch
        try:
            self._entries[id(config)] = self._bench(view, config)
        finally:
            # The launch refers to the view, and a cycle would keep the job's tensors in memory.
            del view.do_bench

    def finish(self) -> dict[int, Any]:
        """Returns the timings, by the configuration's id. The winner's is the lowest."""
        timings, winner = dict(self._entries), self._race.run()
        for config, entry in self._entries.items():
            if winner and isinstance(entry, _race.Candidate):
                timings[config] = self._timing(entry, winner)
        return timings

    def _enter_launch(self, launch: Callable[[], object], quantiles: Sequence[float]) -> Any:
        self._quantiles = quantiles
        self._timer.warm_up(launch)
        return self._race.enter(functools.partial(self._timer.measure, launch))

    def _timing(self, candidate: _race.Candidate, winner: _race.Candidate) -> list[float]:
        """Triton compares the first quantile, which is the median."""
        ordered = sorted(candidate.samples or [candidate.first])
        others = (ordered[round(share * (len(ordered) - 1))] for share in self._quantiles[1:])
        if candidate is winner:
            return [candidate.median(), *others]
        # One that was dropped early can look faster, since the GPU slows down as it gets hot.
        return [max(candidate.median(), math.nextafter(winner.median(), math.inf)), *others]
