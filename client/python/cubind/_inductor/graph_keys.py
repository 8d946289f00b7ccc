"""Extends the keys of FxGraphCache and AOTAutogradCache with what PyTorch leaves out of them.

Only an entry with an extended key goes to the daemon or comes from it. It has that key in the job's
folder too, where no job with other settings, or without cubind, looks for it. A graph that cannot
be keyed keeps PyTorch's key, and PyTorch treats it as it would without cubind.
"""

import contextlib
import hashlib
import json
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from .._interruption import is_from_signal_handler
from .._patching import Function, setting, wrap
from .._report import warn_once
from . import (
    donated_buffers,
    global_state,
    hardware,
    operators,
    options,
    patches,
    provenance,
    release,
    shape_facts,
    triton_kernels,
    unshared,
)
from .graph_contents import GraphContents
from .template_timings import failure_count
from .unshared import Unshared

_MARK = "-cubind-"


@dataclass(frozen=True)
class Circumstances:
    """The state in which a key was made, which is compared when its entry is saved."""

    lowering_settings: str
    timing_failures: int
    guards: shape_facts.GuardSnapshot


circumstances: dict[str, Circumstances] = {}
# The function that compile_fx was told to use for the forward and backward graphs.
_inner_compile: ContextVar[object] = ContextVar("cubind_inner_compile", default=None)


def extend_fx_keys(codecache: Any) -> None:
    if hasattr(codecache, "compiled_fx_graph_hash"):
        wrap(codecache, "compiled_fx_graph_hash", _fx_key if release.is_checked() else _only_count)


def extend_autograd_keys(autograd_cache: Any) -> None:
    if release.is_checked():
        wrap(autograd_cache, "autograd_cache_key", _autograd_key)


def watch_compile_fx(compile_fx: Any) -> None:
    if release.is_checked():
        wrap(compile_fx, "_compile_fx_main", _compile_fx)


def is_extended(key: str) -> bool:
    return _MARK in key


def _compile_fx(
    stock: Function, model: Any, inputs: Any, inner_compile: Any, *args: Any, **kwargs: Any
) -> Any:
    with setting(_inner_compile, inner_compile):
        return stock(model, inputs, inner_compile, *args, **kwargs)


def _only_count(stock: Function, *args: Any, **kwargs: Any) -> Any:
    """Only counts the graph as unshared, and assumes nothing about an unchecked release."""
    result = stock(*args, **kwargs)
    with contextlib.suppress(ImportError, AttributeError):
        unshared.count(release.UNCHECKED, str(id(result)))
    return result


def _fx_key(
    stock: Function, gm: Any, example_inputs: Any, fx_kwargs: Any, *args: Any, **kwargs: Any
) -> Any:
    def describe_backward() -> list[object]:
        return [donated_buffers.of_current_graph()] if fx_kwargs.get("is_backward") else []

    key, debug_lines = stock(gm, example_inputs, fx_kwargs, *args, **kwargs)
    return _extend(key, gm, example_inputs, describe_backward), debug_lines


def _autograd_key(
    stock: Function, mod: Any, example_inputs: Any, config: Any, *args: Any, **kwargs: Any
) -> Any:
    from torch._dynamo.utils import GmWrapper

    key, debug_lines = stock(mod, example_inputs, config, *args, **kwargs)
    gm = mod.gm if isinstance(mod, GmWrapper) else mod
    return _extend(key, gm, example_inputs, lambda: _describe_tracer(config)), debug_lines


def _describe_tracer(aot_config: Any) -> list[object]:
    """What AOTAutograd was given besides the graph. Raises Unshared."""
    from torch._functorch._aot_autograd.autograd_cache import should_bundle_autograd_cache

    if should_bundle_autograd_cache():
        raise Unshared("precompile")
    inner_compile = _inner_compile.get()
    if inner_compile is None or not provenance.is_own(inner_compile):
        raise Unshared("custom back end")
    table = {
        str(op): function
        for op, function in (aot_config.decompositions or {}).items()
        if not operators.is_custom(op)
    }
    if not all(map(provenance.is_own, table.values())):
        raise Unshared("custom decomposition")
    names = sorted((op, provenance.name_of(function)) for op, function in table.items())
    return [names, provenance.name_of(inner_compile), list(aot_config.static_input_indices or ())]


def _extend(key: str, gm: Any, inputs: Any, describe_more: Callable[[], list[object]]) -> str:
    try:
        software = release.describe_software()
        changed_options = options.changed()
        contents = GraphContents(gm, inputs)
        patches.check()
        lowering = _digest(software, changed_options[options.INDUCTOR], global_state.for_lowering())
        digest = _digest(
            [lowering, changed_options, options.dynamo_switches(), global_state.for_tracing()],
            [contents.description, shape_facts.assertions(), patches.aliases(), describe_more()],
            hardware.cpu() if "cpu" in contents.devices else None,
            _describe_gpu() if "cuda" in contents.devices else None,
        )
        guards = shape_facts.GuardSnapshot.start(inputs)
    except Unshared as cause:
        unshared.count(str(cause), key)
        return key
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        warn_once(f"a graph is not shared, since cubind could not make its key: {error!r}")
        unshared.count("error in cubind", key)
        return key
    key += _MARK + digest
    circumstances[key] = Circumstances(lowering, failure_count(), guards)
    return key


def _describe_gpu() -> list[object]:
    """Tracing picks an attention kernel by the GPU's model and cuDNN's version."""
    import torch

    cudnn = torch.backends.cudnn.is_available() and torch._C._cudnn.getVersionInt()
    kernels = [triton_kernels.describe_language(), triton_kernels.describe_folders()]
    return [hardware.gpus(), cudnn, kernels]


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:40]
