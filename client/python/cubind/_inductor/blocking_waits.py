"""Lets a rank sleep while the GPU times Inductor's candidates.

CUDA keeps a core busy while it waits, and the machine's other ranks need that core for their
compiles. So just before each of Inductor's waits, the rank waits for a blocking event, which puts
its thread to sleep. Inductor's own wait then returns at once.
"""

from collections.abc import Iterator
from typing import Any

from .._patching import Function, wrap
from . import neighbours, release


class _Batch(list[Any]):
    """Inductor loops over these events to queue its launches, and then waits for the GPU."""

    def __iter__(self) -> Iterator[Any]:
        yield from super().__iter__()
        _sleep_until_idle()


def install(benchmarking: Any) -> None:
    if release.is_checked():
        wrap(benchmarking.InductorBenchmarker, "benchmark_gpu", _benchmark_gpu)
        wrap(benchmarking.InductorBenchmarker, "get_event_pairs", _get_event_pairs)


def _is_wanted() -> bool:
    """A process that is alone has cores to spare, and wakes sooner if it does not sleep."""
    import torch

    return bool(torch.cuda.is_initialized()) and neighbours.exist()


def _benchmark_gpu(
    stock: Function, benchmarker: Any, _callable: Function, *args: Any, **kwargs: Any
) -> Any:
    """Inductor also waits before and after the first launch, which it does not time."""
    if not _is_wanted():
        return stock(benchmarker, _callable, *args, **kwargs)
    is_first = True

    def launch() -> None:
        nonlocal is_first
        _callable()
        if is_first:
            is_first = False
            _sleep_until_idle()

    _sleep_until_idle()
    return stock(benchmarker, launch, *args, **kwargs)


def _get_event_pairs(stock: Function, *args: Any, **kwargs: Any) -> Any:
    pairs = stock(*args, **kwargs)
    return _Batch(pairs) if _is_wanted() else pairs


def _sleep_until_idle() -> None:
    import torch

    # On a shared GPU, even an event in an empty stream must wait for this process's turn.
    if not (stream := torch.cuda.current_stream()).query():
        stream.record_event(torch.cuda.Event(blocking=True)).synchronize()
