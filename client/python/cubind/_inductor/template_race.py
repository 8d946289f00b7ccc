"""Times max-autotune's hopeless candidates only briefly.

Inductor takes the least of about a hundred times. The least of ten is close to that, so it is
enough to tell that a candidate is far behind. Every other candidate gets Inductor's full timing.
"""

import math
from contextvars import ContextVar
from typing import Any

from .. import _race
from .._patching import Function, setting, wrap, wrap_class_method
from . import release

# Inductor launches five more for its estimate.
_BRIEF_LAUNCHES = 5
# A hopeless candidate takes this many times as long as the best, and this many milliseconds more.
_HOPELESS_RATIO, _HOPELESS_MARGIN = 1.25, 0.002

# The templates' times so far. A library's kernel does not count, since Inductor needs the best
# template even if that kernel wins: only a template can be fused with the next operation.
_times: ContextVar[list[float] | None] = ContextVar("cubind_template_times", default=None)
_hopeless_above: ContextVar[float] = ContextVar("cubind_hopeless_above", default=math.inf)


def install(select_algorithm: Any) -> None:
    if release.is_checked():
        from torch._inductor.runtime.benchmarking import InductorBenchmarker

        selector = select_algorithm.AlgorithmSelectorCache
        wrap_class_method(selector, "benchmark_choices", _benchmark_choices)
        wrap_class_method(selector, "benchmark_choice", _benchmark_choice)
        wrap(InductorBenchmarker, "benchmark_gpu", _benchmark_gpu)


def _benchmark_choices(stock: Function, *args: Any, **kwargs: Any) -> Any:
    from torch._inductor import config

    # A CUDA graph may hold several launches, so its time cannot be compared with the limit.
    is_on = _race.is_on() and not getattr(config, "autotune_cudagraph_benchmarking", False)
    with setting(_times, [math.inf] if is_on else None):
        return stock(*args, **kwargs)


def _benchmark_choice(stock: Function, cls: Any, choice: Any, *args: Any, **kwargs: Any) -> Any:
    # Other candidates, such as subgraphs, may compile and time kernels of their own.
    if (times := _times.get()) is None or type(choice).__name__ != "TritonTemplateCaller":
        return stock(cls, choice, *args, **kwargs)
    with setting(_hopeless_above, min(times) * _HOPELESS_RATIO + _HOPELESS_MARGIN):
        times.append(stock(cls, choice, *args, **kwargs))
    return times[-1]


def _benchmark_gpu(
    stock: Function, benchmarker: Any, launch: Any, *args: Any, **kwargs: Any
) -> Any:
    limit = _hopeless_above.get()
    with setting(_hopeless_above, math.inf):
        if limit < math.inf and not args and kwargs.get("return_mode", "min") == "min":
            brief = stock(benchmarker, launch, **kwargs | {"benchmark_iters": _BRIEF_LAUNCHES})
            if brief > limit:
                return brief
        return stock(benchmarker, launch, *args, **kwargs)
