"""Has the daemon compile at once the kernels that Inductor asks for one after another.

Inductor's own code still asks for each kernel in its own order, and handles each failure. It just
finds that the compile has already begun.
"""

import contextlib
import copy
import functools
import inspect
import sys
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from .._interruption import ignoring_failure
from .._patching import Function, setting, wrap
from . import neighbours, provenance, release

# A rank runs its front ends one after another, which keeps about this many workers busy.
_WORKERS_FOR_A_RANK = 4
# Roughly how many of a graph's nodes there are for each kernel that Inductor makes of it.
_NODES_FOR_A_KERNEL = 16


class Postponed(BaseException):
    """Unwinds Inductor's `precompile` once its compiles have started, under `postponing`."""


_is_postponing: ContextVar[bool] = ContextVar("cubind_is_postponing", default=False)
# The kernel that coordinate descent is tuning, and the configurations that it has moved to.
_descent: ContextVar[tuple[Any, list[Any]] | None] = ContextVar("cubind_descent", default=None)
_precompile_seconds = 0.0


def start_configs(triton_heuristics: Any) -> None:
    if release.is_checked():
        wrap(triton_heuristics.CachingAutotuner, "precompile", _precompile)
        wrap(triton_heuristics.CachingAutotuner, "_coordinate_descent_tuning", _descend)
        wrap(triton_heuristics.CoordescTuner, "compare_config", _compare)


def start_fused_kernels(scheduler: Any) -> None:
    if release.is_checked():
        wrap(scheduler.Scheduler, "compile_kernel", _compile_fused_kernel)


def prepare_for_graphs(compile_fx: Any) -> None:
    if release.is_checked():
        wrap(compile_fx, "fx_codegen_and_compile", _compile_graph)


def is_on() -> bool:
    """A job that sets `compile_threads` to 1 wants its kernels compiled in turn."""
    from torch._inductor.async_compile import get_compile_threads

    if "triton" not in sys.modules or get_compile_threads() <= 1:
        return False
    from .._triton import background

    return background.is_useful() and not calls_jobs_code()


def calls_jobs_code() -> bool:
    """A wrapper of `triton.compile` would see each call twice, and callbacks the wrong thread."""
    from .._triton import callbacks

    return not provenance.is_own(sys.modules["triton"].compile) or callbacks.follow_front_end()


def postponing() -> contextlib.AbstractContextManager[bool]:
    return setting(_is_postponing, True)


def cpu_seconds() -> float:
    """What this process has spent on compiling Inductor's kernels."""
    from .._triton import background

    return _precompile_seconds + background.cpu_seconds


def _precompile(stock: Function, tuner: Any, *args: Any, **kwargs: Any) -> Any:
    global _precompile_seconds
    if tuner.compile_results or not tuner.configs:
        return stock(tuner, *args, **kwargs)
    began = time.thread_time()
    try:
        if _is_postponing.get():
            _start(tuner, tuner.configs)
            raise Postponed
        with _cancelling_unused(tuner):
            if len(tuner.configs) > 1:
                _start(tuner, tuner.configs)
            return stock(tuner, *args, **kwargs)
    finally:
        _precompile_seconds += time.thread_time() - began


def _descend(stock: Function, tuner: Any, *args: Any, **kwargs: Any) -> Any:
    with setting(_descent, (tuner, [])), _cancelling_unused(tuner):
        return stock(tuner, *args, **kwargs)


def _compare(stock: Function, search: Any, func: Any, candidate: Any, best: Any, *rest: Any) -> Any:
    """Unless one of them wins, the search will time all the neighbours of its best so far."""
    tuner, visited = _descent.get() or (None, [])
    if tuner and tuner.coordesc_tuner is search and not any(each is best for each in visited):
        visited.append(best)
        with ignoring_failure():
            configs = [candidate, *_neighbours(search, best)]
            _start(tuner, [each for each in configs if search.lookup_in_cache(each) is None])
    return stock(search, func, candidate, best, *rest)


def _neighbours(search: Any, config: Any) -> Iterator[Any]:
    from torch._inductor.runtime.coordinate_descent_tuner import get_field, set_field

    for field in search.tunable_fields:
        if (value := get_field(config, field)) is not None:
            for other in search.get_neighbour_values(field, value):
                set_field(neighbour := copy.deepcopy(config), field, other)
                if search.is_valid_config(neighbour):
                    yield neighbour


def _compile_fused_kernel(stock: Function, *args: Any, **kwargs: Any) -> Any:
    """Without its pool, Inductor compiles such a kernel only when it comes to time it."""
    future, module = stock(*args, **kwargs)
    if future is None and (tuner := getattr(module, "triton_", None)):
        _start(tuner, tuner.configs or ())
    return future, module


def _compile_graph(stock: Function, *args: Any, **kwargs: Any) -> Any:
    """Runs only if the graph missed. Workers start while Inductor generates the first kernels."""
    import torch

    arguments = inspect.signature(stock).bind(*args, **kwargs).arguments
    inputs = arguments["example_inputs"]
    devices = (each.device for each in inputs if isinstance(each, torch.Tensor) and each.is_cuda)
    with contextlib.ExitStack() as stack:
        if (device := next(devices, None)) is not None and torch.version.cuda and is_on():
            from .._triton import background, prepare

            stack.callback(background.cancel)
            with ignoring_failure():
                major, minor = torch.cuda.get_device_capability(device)
                call = prepare.default_call(10 * major + minor)
                stack.callback(prepare.stop, prepare.start(call, _workers_for(arguments["gm"])))
        return stock(*args, **kwargs)


def _workers_for(module: Any) -> int:
    from torch._inductor import config

    most: int = config.compile_threads
    if config.max_autotune or config.max_autotune_gemm:
        return most
    # A process that is alone has its pool, which asks for all the kernels at once.
    at_once = 0 if neighbours.exist() else len(module.graph.nodes) // _NODES_FOR_A_KERNEL
    return min(max(at_once, _WORKERS_FOR_A_RANK), most)


def _start(tuner: Any, configs: Iterable[Any]) -> None:
    for config in configs:
        if is_on():
            from .._triton import background

            background.start(tuner.fn, functools.partial(tuner._precompile_config, config))


@contextlib.contextmanager
def _cancelling_unused(tuner: Any) -> Iterator[None]:
    from .._triton import background

    try:
        yield
    finally:
        background.cancel(tuner.fn)
