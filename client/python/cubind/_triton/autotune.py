"""Has `triton.autotune` compile in parallel, and all ranks agree on the winner.

Triton prunes the candidates, asks for each one's timing, and takes the best. Here the first
question settles all the timings, which are the first ones that any rank has published.
"""

import contextlib
import contextvars
import functools
import inspect
import json
import math
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from triton.runtime import autotuner, driver
from triton.runtime.jit import JITFunction

from .. import _daemon
from .._patching import Function, wrap
from . import identity

# They only wait for the daemon, which decides how many compile.
_MAX_THREADS = 32


def install(_: object) -> None:
    wrap(autotuner.Autotuner, "prune_configs", _prune)
    wrap(autotuner.Autotuner, "_bench", _timing_of)
    if hasattr(autotuner.Autotuner, "check_disk_cache"):
        wrap(autotuner.Autotuner, "check_disk_cache", _check_disk_cache)


@dataclass
class _Round:
    """One tuning of one kernel, for one value of its key."""

    configs: list[Any]
    settings: str
    timings: dict[int, Any] = field(default_factory=dict)


def _prune(stock: Function, tuner: Any, *args: Any, **kwargs: Any) -> Any:
    configs = list(stock(tuner, *args, **kwargs))
    settings = _daemon.is_available() and _kernel_of(tuner) and identity.code_settings()
    tuner.cubind_round = _Round(configs, settings) if settings else None
    return configs


def _check_disk_cache(stock: Function, tuner: Any, key: Any, configs: Any, tune: Function) -> Any:
    if not getattr(tuner, "cubind_round", None):
        return stock(tuner, key, configs, tune)
    tune()  # A rank's own folder may hold another winner than the published one.
    return False


def _timing_of(stock: Function, tuner: Any, *args: Any, config: Any, **meta: Any) -> Any:
    def time(config: Any) -> Any:
        return stock(tuner, *args, config=config, **meta)

    tuning: _Round | None = getattr(tuner, "cubind_round", None)
    if not tuning or not any(config is candidate for candidate in tuning.configs):
        return time(config)
    if not tuning.timings:
        timings = _agreed_timings(tuner, tuning, args, meta, time)
        tuning.timings = dict(zip(map(id, tuning.configs), timings, strict=True))
    return tuning.timings[id(config)]


def _agreed_timings(
    tuner: Any, tuning: _Round, args: Any, meta: dict[str, Any], time: Callable[[Any], Any]
) -> list[Any]:
    warm_up = functools.partial(_warm_up, tuner, args, meta)
    key = _key(tuner, tuning, meta)
    own = None

    def measure() -> list[Any]:
        contextvars.copy_context().run(_compile_in_parallel, tuning.configs, warm_up)
        return list(map(time, tuning.configs))

    if (published := _daemon.find(key)) is None:
        own = measure()
        if all(math.isinf(min(_numbers(timing))) for timing in own):
            return own
        published = _daemon.publish(key, json.dumps(own, default=_numbers).encode())
    timings: list[Any] = json.loads(published)
    # The arguments that are not in the tuning key can make the winner unfit here.
    with contextlib.suppress(Exception):
        winner = warm_up(tuning.configs[timings.index(min(timings))])
        (winner.result() if hasattr(winner, "result") else winner)._init_handles()
        return timings
    return own or measure()


def _compile_in_parallel(configs: list[Any], warm_up: Callable[[Any], Any]) -> None:
    """Failures are left for the timing to meet, where Triton knows which ones to skip."""
    module = sys.modules.get("triton.runtime._async_compile")
    if not module or "ignore_errors" not in inspect.signature(module.AsyncCompileMode).parameters:
        return
    with (
        contextlib.suppress(Exception),
        ThreadPoolExecutor(_MAX_THREADS, "cubind-autotune") as threads,
        module.AsyncCompileMode(threads, ignore_errors=True),
    ):
        for config in configs:
            with contextlib.suppress(Exception):
                warm_up(config)


def _warm_up(tuner: Any, args: Any, meta: dict[str, Any], config: Any) -> Any:
    """Compiles a candidate, and launches nothing."""
    arguments = {**meta, **config.all_kwargs()}
    if config.pre_hook:  # It may set a descriptor's block shape, which is in the signature.
        config.pre_hook({**tuner.nargs, **arguments})
    return tuner.fn.run(*args, **arguments | {"warmup": True})


def _key(tuner: Any, tuning: _Round, meta: dict[str, Any]) -> bytes:
    arguments = {
        name: value for name, value in {**tuner.nargs, **meta}.items() if name in tuner.arg_names
    }
    return _daemon.key(
        "timings 1",
        [tuning.settings, _gpu_model(), _kernel_of(tuner).cache_key],
        [repr(arguments[name]) for name in tuner.keys if name in arguments],
        [str(value.dtype) for value in arguments.values() if hasattr(value, "dtype")],
        list(map(str, tuning.configs)),
    )


def _kernel_of(tuner: Any) -> Any:
    """None under the interpreter, and for a tuner around another, which a warm-up would run."""
    function = tuner.fn
    while isinstance(function, autotuner.Heuristics):
        function = function.fn
    return function if isinstance(function, JITFunction) else None


def _gpu_model() -> list[str]:
    model = [repr(driver.active.get_current_target())]
    # Not every driver can tell more.
    with contextlib.suppress(Exception):
        device = driver.active.get_current_device()
        model.append(driver.active.get_device_interface().get_device_name(device))
    return model


def _numbers(timing: Any) -> list[float]:
    """A benchmark returns a time, or its quantiles."""
    plain = timing.tolist() if hasattr(timing, "tolist") else timing
    return list(plain) if isinstance(plain, list | tuple) else [plain]
