"""Times launches as `triton.testing.do_bench` does, but so that busy cores add nothing."""

import functools
from collections.abc import Callable
from typing import Any

from triton.runtime import driver

# How often the cache is flushed before each launch, attempt by attempt. Once is enough to make it
# cold. More keeps the GPU busy for longer, which gives the host time to queue the launch.
_FLUSHES = (1, 4, 16)
# The GPU's queue is empty before the first launch of an attempt, so that one needs more time.
_FLUSHES_AT_START = 2
# The launches of an attempt. The first attempt in which half are on time sets the pace.
_PROBES = 4


def is_supported() -> bool:
    active = driver.active
    event = getattr(active.get_device_interface(), "Event", None)
    return hasattr(event, "query") and hasattr(active, "clear_cache")


class Timer:
    def __init__(self) -> None:
        self._device = driver.active.get_device_interface()

    def warm_up(self, launch: Callable[[], object]) -> None:
        """The first launch also loads the kernel, and raises if it cannot run."""
        launch()
        self._device.synchronize()

    def measure(self, launch: Callable[[], object], count: int) -> list[float]:
        """Returns between one and `count` times, in milliseconds.

        If the GPU reaches a sample's first event before the host has queued the second, the
        sample includes a wait for the host. Such samples are left out. A hook that waits for
        the GPU makes every sample such a one, and then they all count, as they do in Triton.
        """
        probes = min(count, _PROBES)
        for flushes in _FLUSHES:
            on_time, late = self._sample(launch, probes, flushes)
            if len(on_time) >= len(late):
                # Fewer launches make up for the time of the added flushes.
                return on_time + self._sample(launch, (count - probes) // flushes, flushes)[0]
        rest = self._sample(launch, count - probes, flushes=1)
        return on_time + rest[0] or late + rest[1]

    def _sample(
        self, launch: Callable[[], object], count: int, flushes: int
    ) -> tuple[list[float], list[float]]:
        """Returns the times of the launches that were queued on time, and those of the rest."""
        queued = []
        for number in range(count):
            start, end = (self._device.Event(enable_timing=True) for _ in range(2))
            self._flush(flushes + (_FLUSHES_AT_START if number == 0 else 0))
            start.record()
            launch()
            end.record()
            queued.append((start, end, start.query()))
        self._device.synchronize()
        on_time = [start.elapsed_time(end) for start, end, is_late in queued if not is_late]
        return on_time, [start.elapsed_time(end) for start, end, is_late in queued if is_late]

    def _flush(self, count: int) -> None:
        for _ in range(count):
            driver.active.clear_cache(self._buffer)

    @functools.cached_property
    def _buffer(self) -> Any:
        return driver.active.get_empty_cache_for_benchmark()
