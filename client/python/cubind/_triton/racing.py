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
from .._interruption import ignoring_failure, is_from_signal_handler
from . import timer
from .patches import is_shipped


def applies_to(tuner: Any, configs: Sequence[Any]) -> bool:
    """Not if the job has its own way to time, or has said for how long."""
    if not _race.is_on() or tuner._do_bench is not None:
        return False
    # What one hook sets stays for a candidate without that hook, so the order would matter.
    if len({id(getattr(config.pre_hook, "__code__", config.pre_hook)) for config in configs}) > 1:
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
        self._errors: dict[int, Exception] = {}

    def enter_early(self, config: Any) -> None:
        """Keeps an error for `enter`, since Triton raises that of the first candidate in order."""
        if self._errors:  # The tuning will fail, and the GPU may be unusable.
            return
        try:
            self.enter(config)
        except Exception as error:
            if is_from_signal_handler(error):
                raise
            self._errors[id(config)] = error

    def use_pause(self) -> None:
        """For when the slowest compiles are all that is left to wait for."""
        if not self._errors:
            self._race.run_heat()

    def enter(self, config: Any) -> None:
        """Does nothing the second time. Raises the errors that Triton does not skip."""
        if id(config) in self._errors:
            raise self._errors.pop(id(config))
        if id(config) not in self._entries:
            self._bench_with(config, functools.partial(self._enter_launch, config))

    def finish(self) -> dict[int, Any]:
        """Returns the timings, by the configuration's id. The winner's is the lowest."""
        winner = self._race.run()
        return {
            config: self._timing(entry, winner)
            if winner and isinstance(entry, _race.Candidate)
            else entry
            for config, entry in self._entries.items()
        }

    def close(self) -> None:
        """Candidates and errors refer to this object and to the job's tensors, which is a cycle."""
        self._race, self._entries, self._errors = _race.Race(), {}, {}

    def _bench_with(self, config: Any, do_bench: Callable[..., Any]) -> None:
        view: Any = _TunerView(self._tuner)
        view.do_bench = do_bench
        try:
            self._entries[id(config)] = self._bench(view, config)
        finally:
            # The launch refers to the view, and a cycle would keep the job's tensors in memory.
            del view.do_bench

    def _enter_launch(
        self, config: Any, launch: Callable[[], object], quantiles: Sequence[float]
    ) -> Any:
        self._quantiles = quantiles
        self._timer.warm_up(launch)
        return self._race.enter(functools.partial(self._measure, config, launch))

    def _measure(self, config: Any, launch: Callable[[], object], count: int) -> list[float]:
        try:
            return self._timer.measure(launch, count)
        except Exception:
            if id(config) not in self._entries:  # It is entering, so `_bench` is the caller.
                raise
            # Only `_bench` knows whether to skip this failure.
            self._bench_with(config, _raise_again)
            return []

    def _timing(self, candidate: _race.Candidate, winner: _race.Candidate) -> list[float]:
        """Triton compares the first quantile, which is the median."""
        ordered = sorted(candidate.samples or [candidate.first])
        others = (ordered[round(share * (len(ordered) - 1))] for share in self._quantiles[1:])
        if candidate is winner:
            return [candidate.median(), *others]
        # One that was dropped early can look faster, since the GPU slows down as it gets hot.
        return [max(candidate.median(), math.nextafter(winner.median(), math.inf)), *others]


def _raise_again(*_: Any, **__: Any) -> None:
    """Raises the error that is being handled. As an argument, it would be in its own traceback."""
    raise
