"""Makes `triton.autotune` compile in parallel, and all ranks agree on the winner.

Triton's own loop asks for each candidate's timing, and takes the best. The plug-in only answers:
with the first timings that any rank has published, or else by letting Triton time the candidate.
So the plug-in never launches a candidate that Triton would have pruned. With CUBIND_TUNING=race,
the answers come from a race among the same candidates.
"""

import contextlib
import functools
import hashlib
import json
import math
import sys
from collections.abc import Iterator
from typing import Any

from triton.language import constexpr
from triton.runtime import autotuner, driver
from triton.runtime.jit import JITFunction

from .. import _daemon
from .._client import Kind
from .._errors import NotCached
from .._interruption import ignoring_failure
from .._patching import Function, wrap
from .._work import Work, short_digest
from . import (
    cache_keys,
    compile_ahead,
    current_gpu,
    dependencies,
    foreign_code,
    racing,
    tuning_inputs,
    unfinished_hashes,
)
from .language import JitCallable

_FAILED = [math.inf] * 3

_our_methods: dict[str, Function] = {}


def install(_: object) -> None:
    """Wraps `check_disk_cache`, the only method that sees the candidates after all pruning."""
    tuner = autotuner.Autotuner
    if not hasattr(tuner, "check_disk_cache"):
        return
    for name, wrapper in ("check_disk_cache", _tune), ("_bench", _timing_of):
        wrap(tuner, name, wrapper)
        _our_methods[name] = getattr(tuner, name)
    # Triton calls it only for a tuner that has `cache_results` set.
    tuner.cache_results = property(
        lambda self: _is_ours(self, "check_disk_cache") or _caches_on_disk(self),
        lambda self, value: vars(self).update(cache_results=value),
    )


def _tune(stock: Function, tuner: Any, key: Any, configs: Any, choose: Function) -> Any:
    """`choose` runs Triton's loop, and puts the winner in `tuner.cache[key]`."""
    if _can_share(tuner, configs) and (settings := cache_keys.code_settings()):
        _kernel_of(tuner).cache_key  # noqa: B018 - A bad kernel raises here, before any warm-up.
        tuner.cubind_tuning = tuning = _Tuning(tuner, key, list(configs), settings)
        try:
            tuning.run(choose)
        finally:
            tuner.cubind_tuning = None
    elif _caches_on_disk(tuner):
        return stock(tuner, key, configs, choose)
    else:
        choose()
    return False


def _timing_of(stock: Function, tuner: Any, *args: Any, config: Any, **meta: Any) -> Any:
    tuning: _Tuning | None = getattr(tuner, "cubind_tuning", None)
    if not tuning or not any(config is candidate for candidate in tuning.configs):
        return stock(tuner, *args, config=config, **meta)
    return tuning.timing(config, args, meta, lambda t, each: stock(t, *args, config=each, **meta))


class _Tuning:
    """One tuning of one kernel, for one value of its key."""

    def __init__(self, tuner: Any, key: Any, configs: list[Any], settings: str) -> None:
        self.configs = configs
        self._tuner, self._tuning_key, self._settings = tuner, key, settings
        self._is_race = _is_ours(tuner, "_bench") and racing.applies_to(tuner, configs)
        # These are set when Triton asks for the first timing.
        self._args: Any = ()
        self._meta: dict[str, Any] = {}
        self._description: str | None = None
        self._key = b""
        # Timings by the candidate's id. Candidates that failed have no published timing.
        self._published: dict[int, Any] = {}
        self._own: dict[int, Any] = {}
        self._origins: list[int] = []
        # The microseconds that the published timings took, with the compiles of the candidates.
        self._cost = 0

    def run(self, choose: Function) -> None:
        """May run `choose` again with other timings, but never times a candidate twice."""
        # It refers to this object, so as a member it would keep the job's tensors in a cycle.
        work = Work(Kind.TUNING, _kernel_of(self._tuner).__name__, self._inputs)
        work.origins = self._origins
        choose()
        if not self._key:
            key = _daemon.key("unshared timings 1", work.name, repr(self._tuning_key))
            return work.made(key, "the job's own `_bench` timed the candidates")
        was_found = bool(self._published)
        if not was_found:
            own = [_finite(self._own.get(id(config))) for config in self.configs]
            if all(timing is None for timing in own):
                return work.made(self._key, "no candidate has a finite timing")
            value = json.dumps([own, work.elapsed()]).encode()
            if (first := self._publish(value)) == value:
                return work.made(self._key)
            self._adopt(first)
            choose()
        if not self._published_timings_apply():
            self._published = {}
            if not self._is_race:
                self._compile_ahead()
            choose()
            work.made(self._key, "other candidates work here than in the stored timings")
        elif was_found:
            work.hit(self._key, self._cost)
        else:
            work.made(self._key)

    def timing(self, config: Any, args: Any, meta: dict[str, Any], bench: Function) -> Any:
        """`bench` calls Triton's `_bench` with a tuner and any of the candidates."""
        if not self._key:
            self._args, self._meta = args, meta
            self._look_up()
        if id(config) in self._published:
            return self._published[id(config)]
        if id(config) not in self._own and self._is_race and not self._published:
            self._race(bench)
        if id(config) not in self._own:
            try:
                self._own[id(config)] = bench(self._tuner, config)
            except NotCached:
                if not self._published:
                    raise
                self._own[id(config)] = _FAILED  # It did not compile for the publisher either.
        return self._own[id(config)]

    def _look_up(self) -> None:
        self._description = self._describe_candidates()
        if self._description is None:
            self._compile_ahead()
        parts = (
            [self._settings, _gpu_model(), repr(self._tuning_key), list(map(str, self.configs))],
            self._benchmark_digest(),
            self._description or list(map(self._binary_digest, self.configs)),
        )
        # A job that times exhaustively never takes a race's timings, so they have their own key.
        exhaustive_key = _daemon.key("timings 3", *parts)
        self._key = _daemon.key("race timings 2", *parts) if self._is_race else exhaustive_key
        if value := _daemon.find(self._key, self._origins):
            self._adopt(value)
        elif self._is_race:
            # The copy makes ranks agree, even if another of them has raced in the meantime.
            if value := _daemon.find(exhaustive_key, self._origins):
                self._adopt(self._publish(value))
        elif self._description:
            self._compile_ahead()

    def _race(self, bench: Function) -> None:
        untimed = [config for config in self.configs if id(config) not in self._own]
        with contextlib.closing(racing.Racing(self._tuner, bench)) as race:
            if self._description:  # Otherwise they were compiled for the key.
                self._compile_ahead(untimed, race)
            # What did not compile or launch fails here, in Triton's order.
            for config in untimed:
                race.enter(config)
            self._own |= race.finish()

    def _publish(self, value: bytes) -> bytes:
        return _daemon.publish(self._key, value, _kernel_of(self._tuner).__name__)

    def _adopt(self, value: bytes) -> None:
        published, self._cost = json.loads(value)
        timings = zip(self.configs, published, strict=True)
        self._published = {id(config): timing for config, timing in timings if timing is not None}

    def _published_timings_apply(self) -> bool:
        """A candidate may have failed only for the publisher, or the winner may fail only here."""
        unpublished = (self._own[config] for config in self._own.keys() - self._published.keys())
        if any(_finite(timing) is not None for timing in unpublished):
            return False
        with ignoring_failure():
            self._compiled(self._tuner.cache[self._tuning_key])._init_handles()
            return True
        return False

    def _describe_candidates(self) -> str | None:
        """A digest of all that the candidates' front ends can read, or None if that is unknown."""
        kernel = _kernel_of(self._tuner)
        candidates = [config.all_kwargs() for config in self.configs]
        if self._tuner.fn is not kernel or any(c.get("ir_override") for c in candidates):
            return None  # Heuristics add constants of their own.
        if any(config.pre_hook for config in self.configs):
            return None  # A hook may set what its candidate reads.
        return dependencies.digest(kernel, self._constants(), candidates)

    def _constants(self) -> dict[str, Any]:
        parameters = _kernel_of(self._tuner).params
        varying = {parameter.name for parameter in parameters if not parameter.is_constexpr}
        constants = {}
        for name, value in sorted({**self._tuner.nargs, **self._meta}.items()):
            if name != "grid" and (name not in varying or _is_constant(value)):
                constants[name] = value
            elif name in varying and (members := _constant_members(value)):
                constants[name] = members
        return constants

    def _inputs(self) -> Iterator[tuple[str, str]]:
        yield "timing", "race" if self._is_race else "exhaustive"
        yield "GPU", ", ".join(map(str, _gpu_model()))
        yield "Triton's files, knobs and engine", short_digest(self._settings)
        yield "benchmark", short_digest(self._benchmark_digest())
        yield from tuning_inputs.of_kernel(_kernel_of(self._tuner), self.configs)
        arguments = {**self._tuner.nargs, **self._meta}
        yield from tuning_inputs.of_arguments(arguments, [*self._constants(), *self._tuner.keys])

    def _benchmark_digest(self) -> str:
        return foreign_code.digest(self._tuner._bench, _benchmark_of(self._tuner))

    def _binary_digest(self, config: Any) -> str | None:
        with ignoring_failure():
            return hashlib.sha256(self._compiled(config).kernel).hexdigest()
        return None

    def _compile_ahead(self, configs: Any = None, race: racing.Racing | None = None) -> None:
        in_order = self._description is None
        compile_ahead.run(configs or self.configs, self._warm_up, in_order, race)

    def _compiled(self, config: Any) -> Any:
        kernel = self._warm_up(config)
        return kernel.result() if hasattr(kernel, "result") else kernel

    def _warm_up(self, config: Any) -> Any:
        """Compiles a candidate, and launches nothing."""
        arguments = {**self._meta, **config.all_kwargs()}
        if config.pre_hook:  # It may set a descriptor's block shape, which is in the signature.
            config.pre_hook({**self._tuner.nargs, **arguments})
        run = functools.partial(self._tuner.fn.run, *self._args, **arguments | {"warmup": True})
        return unfinished_hashes.forgotten_on_error(run)


def _can_share(tuner: Any, configs: Any) -> bool:
    if not _daemon.is_available() or not _kernel_of(tuner):
        return False
    # The job's own `_bench` may skip a candidate, whose hook must then not run.
    if not _is_ours(tuner, "_bench") and any(config.pre_hook for config in configs):
        return False
    # The job's own benchmark may be a collective, which would hang if a rank with a hit skipped it.
    # The function is missing if PyTorch was built without it, or is still being imported.
    is_initialized = getattr(sys.modules.get("torch.distributed"), "is_initialized", None)
    has_ranks = is_initialized and is_initialized()
    is_timed_by_triton = _is_ours(tuner, "_bench") and _is_tritons(_benchmark_of(tuner))
    return is_timed_by_triton or not has_ranks


def _is_ours(tuner: Any, method: str) -> bool:
    return getattr(getattr(tuner, method), "__func__", None) is _our_methods[method]


def _benchmark_of(tuner: Any) -> Any:
    """None for the default. A job may pass its own, assign it, or replace Triton's."""
    with ignoring_failure():
        if not _is_tritons(tuner.do_bench):
            return tuner.do_bench
    return tuner._do_bench


def _is_tritons(benchmark: Any) -> bool:
    function = getattr(benchmark, "func", benchmark)
    return function is None or str(getattr(function, "__module__", "")).startswith("triton.")


def _caches_on_disk(tuner: Any) -> bool:
    return bool(vars(tuner).get("cache_results"))


def _is_constant(argument: object) -> bool:
    """Triton compiles these into the kernel, whatever the parameter's annotation."""
    kinds = (type(None), str, JitCallable, constexpr)
    return isinstance(argument, kinds)


def _constant_members(argument: object) -> list[object]:
    """A tuple may mix constants with tensors, at any depth."""
    if not isinstance(argument, tuple):
        return [argument] if _is_constant(argument) else []
    return [each for member in argument for each in _constant_members(member)]


def _kernel_of(tuner: Any) -> Any:
    """The tuned kernel. None under the interpreter, or around a tuner that a warm-up would run."""
    function = tuner.fn
    while isinstance(function, autotuner.Heuristics):
        function = function.fn
    return function if isinstance(function, JITFunction) else None


def _gpu_model() -> list[object]:
    """Adds the name and SM count, since an H100, an H200 and their MIG slices share one target."""
    active = driver.active
    model: list[object] = [repr(active.get_current_target())]
    # Not every driver can tell more.
    with ignoring_failure():
        device = active.get_current_device()
        properties = active.utils.get_device_properties(device)
        model.append(properties.get("multiprocessor_count"))
        if current_gpu.driver_without_torch():  # Asking for the name would import PyTorch.
            model.append(properties.get("mem_bus_width"))
        else:
            model.append(active.get_device_interface().get_device_name(device))
    return model


def _finite(timing: Any) -> Any:
    """The time or quantiles as plain numbers, or None for a failure or any other result."""
    plain = timing.tolist() if hasattr(timing, "tolist") else timing
    numbers = plain if isinstance(plain, list | tuple) else [plain]
    is_sound = all(isinstance(n, int | float) and 0 <= n < math.inf for n in numbers)
    return plain if is_sound else None
