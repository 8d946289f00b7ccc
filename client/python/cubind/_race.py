"""Finds the fastest candidate by timing all in rounds, and dropping those that cannot win.

It knows nothing of GPUs. client/launch/race.cc follows the same rules for the library's tuner,
without the heats.
"""

import functools
import math
import os
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ._report import warn_once

_MODES = ("exhaustive", "race")
_DEFAULT_MODE = "race"

# All times are in milliseconds. The first two are what Triton spends on every candidate.
_WARM_UP = 25.0
_BUDGET = 100.0
# What a launch costs besides its kernel, mostly to flush the L2 cache.
_OVERHEAD = 0.1
# A candidate's time and launches in the first round. Both grow in each later round.
_FIRST_SLICE, _FIRST_COUNT, _GROWTH = 1.5, 3, 1.4
# For kernels so long that fewer would fill the budget.
_MIN_LAUNCHES = 3
# By how much a candidate must surely trail the leader to be dropped, round by round. The negative
# margins end ties: they also drop a candidate that surely does not lead by that much.
_MARGINS = (0.5, 0.1, 0.03, 0.0, -0.005, -0.01)
# Fewer candidates than this race too quickly for a heat to save anything.
_MIN_FOR_HEAT = 8

# Spends about the time of so many launches on a candidate, and returns at least one sample.
# In the rounds it may return none, which means that the candidate has failed.
Measure = Callable[[int], Sequence[float]]


@functools.cache
def is_on() -> bool:
    """Whether CUBIND_TUNING asks for a race. It is read only once, like the engine."""
    mode = os.environ.get("CUBIND_TUNING") or _DEFAULT_MODE
    if mode not in _MODES:
        warn_once(f"CUBIND_TUNING is {mode!r}, but must be race or exhaustive; using exhaustive")
    return mode == "race"


@dataclass(eq=False)
class Candidate:
    measure: Measure
    # The best time on entry. The GPU may have been idle or busy then, so this can only speak for
    # a candidate: it is dropped for what it shows in the rounds.
    first: float
    samples: list[float] = field(default_factory=list)
    # What it has been given in the rounds, which may have yielded fewer samples.
    launches: int = 0
    has_failed: bool = False
    has_lost_heat: bool = False

    def launch(self, count: int) -> Sequence[float]:
        times = self.measure(count)
        self.has_failed = not times
        return times

    def median(self) -> float:
        return statistics.median(self.samples or [self.first])

    def bounds(self) -> tuple[float, float]:
        """The samples between which the true median lies, with a confidence of about 99%."""
        ordered, count = sorted(self.samples), len(self.samples)
        outside = max(0, math.floor(count / 2 - 1.3 * math.sqrt(count)))
        return ordered[outside], ordered[-1 - outside]

    def launches_in(self, milliseconds: float) -> int:
        """Goes by the best time, so that a disturbed candidate does not get fewer launches too."""
        return math.floor(milliseconds / (min([self.first, *self.samples]) + _OVERHEAD))

    def launches_left(self) -> int:
        return max(self.launches_in(_BUDGET), _MIN_LAUNCHES) - self.launches


class Race:
    def __init__(self) -> None:
        self._candidates: list[Candidate] = []

    def enter(self, measure: Measure) -> Candidate:
        """Times a candidate briefly. If that raises, the candidate takes no part."""
        candidate = Candidate(measure, min(measure(1)))
        self._candidates.append(candidate)
        return candidate

    def run_heat(self) -> None:
        """Races those that have entered so far. Only the winner goes on to meet the later ones."""
        left = self._contenders()
        if len(left) >= _MIN_FOR_HEAT and (winner := self._run_once(left)):
            for candidate in left:
                candidate.has_lost_heat = candidate is not winner
            # The GPU's clocks may have changed by then, so it will be timed afresh.
            winner.first, winner.samples, winner.launches = winner.median(), [], 0

    def run(self) -> Candidate | None:
        """Returns the winner, or None if every candidate has failed."""
        while left := self._contenders():
            if winner := self._run_once(left):
                return winner
        return None

    def _contenders(self) -> list[Candidate]:
        return [each for each in self._candidates if not (each.has_failed or each.has_lost_heat)]

    def _run_once(self, left: list[Candidate]) -> Candidate | None:
        # A candidate that fails may have beaten others, so all then start again.
        if not (winner := _run_rounds(left)):
            for candidate in self._candidates:
                candidate.has_lost_heat = False
        return winner


def _run_rounds(left: list[Candidate]) -> Candidate | None:
    """Returns the winner, or None as soon as a candidate fails."""
    if len(left) > 1:
        # An idle GPU lowers its clocks, which would slow whoever comes first.
        fastest = min(left, key=Candidate.median)
        if (count := fastest.launches_in(_WARM_UP)) and not fastest.launch(count):
            return None
    number = 0
    while len(left) > 1 and any(candidate.launches_left() > 0 for candidate in left):
        for candidate in left:
            _take_turn(candidate, _GROWTH**number)
            if candidate.has_failed:
                return None
        # Each round reverses the order, so that a drift of the clocks favors nobody.
        left = _survivors(left, number)[::-1]
        number += 1
    return min(left, key=Candidate.median)


def _take_turn(candidate: Candidate, scale: float) -> None:
    wanted = min(candidate.launches_in(_FIRST_SLICE * scale), round(_FIRST_COUNT * scale))
    # With a single launch, one disturbance could drop a long kernel.
    if (count := min(max(wanted, 2), candidate.launches_left())) > 0:
        candidate.samples += candidate.launch(count)
        candidate.launches += count


def _survivors(candidates: list[Candidate], number: int) -> list[Candidate]:
    leader = min(candidates, key=Candidate.median)

    def can_win(candidate: Candidate) -> bool:
        # A long kernel's few samples do not show its spread.
        step = min(number, (len(candidate.samples) + 1) // 2, len(_MARGINS) - 1)
        best = candidate.bounds()[0]
        if _MARGINS[step] > 0:
            best = min(best, candidate.first)
        return best < leader.bounds()[1] * (1 + _MARGINS[step])

    return [candidate for candidate in candidates if candidate is leader or can_win(candidate)]
