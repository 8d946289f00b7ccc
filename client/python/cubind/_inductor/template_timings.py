"""Shares the timings from which max-autotune picks a template. The first published set stays."""

import inspect
import json
import math
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from .. import _daemon
from .._client import Kind
from .._patching import Function, setting, wrap, wrap_class_method
from .._work import Work, short_digest
from . import global_state, hardware, isolation, key_inputs, operators, provenance, release
from .graph_contents import GraphContents
from .unshared import Unshared

Timings = dict[Any, float]

# The hash key of these choices covers their whole source.
_GENERATED_CHOICES = ("TritonTemplateCaller", "CppTemplateCaller")
# How Triton and PyTorch say that a kernel needs more shared memory or threads than the GPU has.
_TOO_LARGE = re.compile(r"out of resource: .*Required: ?\d+,? Hardware limit")

_is_keyable: ContextVar[bool] = ContextVar("cubind_timings_are_keyable", default=True)
_failure_count = 0


def share_template_timings(codecache: Any) -> None:
    if release.is_checked():
        wrap(codecache.PersistentCache, "lookup", _look_up)


def check_choices(select_algorithm: Any) -> None:
    if release.is_checked():
        wrap(select_algorithm.AlgorithmSelectorCache, "do_autotuning", _autotune)
        wrap_class_method(select_algorithm.AlgorithmSelectorCache, "benchmark_choice", _benchmark)


def failure_count() -> int:
    """Rises whenever Inductor chooses among timings of which one has failed."""
    return _failure_count


def _autotune(stock: Function, *args: Any, **kwargs: Any) -> Any:
    """Ranks time a collective together, so one that skipped it would leave the others waiting."""
    arguments = inspect.signature(stock).bind(*args, **kwargs).arguments
    is_keyable = not arguments.get("is_collective") and all(map(_is_keyed, arguments["choices"]))
    with setting(_is_keyable, is_keyable):
        return stock(*args, **kwargs)


def _benchmark(stock: Function, cls: Any, choice: Any, *args: Any, **kwargs: Any) -> Any:
    """Inductor gives any failure an infinite time. This one recurs on every GPU of the model."""
    try:
        return stock(cls, choice, *args, **kwargs)
    except Exception as error:
        choice.cubind_is_too_large = bool(_TOO_LARGE.search(str(error)))
        raise


def _has_failure(timings: Timings) -> bool:
    rest = [time for each, time in timings.items() if not getattr(each, "cubind_is_too_large", 0)]
    return not all(0 <= milliseconds < math.inf for milliseconds in rest or timings.values())


def _is_keyed(choice: Any) -> bool:
    """Whether a candidate's hash key stands for all the code that it runs."""
    if not provenance.is_own(type(choice)):
        return False
    kind = type(choice).__name__
    if kind == "ExternKernelCaller":
        kernel = choice.choice.to_callable()
        return provenance.is_own(kernel) and not operators.is_custom(kernel)
    if kind == "SubgraphChoiceCaller":
        try:
            GraphContents(choice.gm, [])
        except Unshared:
            return False
        return True
    return kind in _GENERATED_CHOICES


def _look_up(
    stock: Function,
    cache: Any,
    choices: list[Any],
    op: str,
    inputs: str,
    benchmark: Callable[[Any], Timings] | None,
    hint_override: int | None = None,
) -> Timings:
    global _failure_count
    key = _key(choices, op, inputs, hint_override)
    work = Work(Kind.TUNING, op, lambda: _inputs(choices, inputs))
    if key and (value := _daemon.find(key, work.origins)) is not None:
        published, cost = json.loads(value)
        work.first_hit(key, cost)
        return dict(zip(choices, published, strict=True))

    measured: Timings = {}

    def measure(choices: list[Any]) -> Timings:
        measured.update(benchmark(choices) if benchmark else {})
        return measured

    if key and isolation.is_fresh_run():
        timings = measure(choices)
    else:
        timings = stock(cache, choices, op, inputs, benchmark and measure, hint_override)
    if _has_failure(timings):
        # The cause may be this job's alone, such as a full GPU, and may have slowed the others.
        _failure_count += 1
        if key and measured:
            work.made(key, "a candidate has no finite timing")
        return timings
    # The job's folder may have timings from another machine, which only a recording needs.
    is_complete = all(choice in timings for choice in choices)
    if not (key and is_complete and (measured or _daemon.is_recording())):
        return timings
    own = [timings[choice] for choice in choices]
    value = _daemon.publish(key, json.dumps([own, work.elapsed()]).encode(), op)
    if measured:
        work.made(key)
    return dict(zip(choices, json.loads(value)[0], strict=True))


def _inputs(choices: list[Any], inputs: str) -> Iterator[tuple[str, str]]:
    yield "inputs", inputs
    yield "candidates", f"{len(choices)}, {short_digest([each.hash_key() for each in choices])}"
    yield from key_inputs.of_surroundings(has_gpu=True, has_cpu="'cuda'" not in inputs)


def _key(choices: list[Any], op: str, inputs: str, hint_override: int | None) -> bytes | None:
    from torch._inductor import config

    if not choices or not _is_keyable.get() or isolation.is_isolated():
        return None
    if config.force_disable_caches or not config.autotune_local_cache:
        return None
    # With this option the ranks divide the candidates among themselves.
    if config.distributed_max_autotune_gemm:
        return None
    try:
        software = release.describe_software()
    except Unshared:
        return None
    return _daemon.key(
        "template timings 3",
        [software, global_state.for_lowering()],
        hardware.gpus() if "'cuda'" in inputs else [hardware.gpus(), hardware.cpu()],
        [op, inputs, repr(hint_override), [choice.hash_key() for choice in choices]],
    )
