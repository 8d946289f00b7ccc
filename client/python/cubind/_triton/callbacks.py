"""Keeps the job's own functions that a compile calls on the job's thread.

That thread may hold a lock that they need, such as that of a module which it is still importing,
and would then wait for ever for another thread that calls them.
"""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar

import triton
from triton.compiler import ASTSource

from . import job_thread, side_effects
from .compile_call import CompileCall
from .patches import is_shipped

_T = TypeVar("_T")


def run(step: Callable[..., _T], call: CompileCall, *arguments: Any) -> _T:
    """Runs a step of a compile, on the job's thread if the step may call the job's functions.

    The caller must hold no claim, since the job's thread might be waiting for it.
    """
    function = functools.partial(step, call, *arguments)
    if job_thread.awaited.get() and (follow_front_end() or _wraps_front_end(call)):
        return job_thread.run(function)
    return function()


def exist() -> bool:
    """Whether `run` could choose the job's thread, for a kernel in any of Triton's languages."""
    kinds = [ASTSource, *ASTSource.__subclasses__()]
    return follow_front_end() or any(map(side_effects.is_wrapped, kinds))


def follow_front_end() -> bool:
    """Whether there is a listener, a cache manager, or a function that builds launchers."""
    if os.environ.get("TRITON_CACHE_MANAGER"):
        return True
    if not (knobs := getattr(triton, "knobs", None)):
        return False
    # Reading the knob itself could import a module.
    manager = vars(knobs.cache).get("manager_class")
    return any(each is not None for each in (manager, knobs.compilation.listener, knobs.build.impl))


def surround_compile() -> bool:
    """Whether the job has wrapped the `compile` that a kernel's launch calls."""
    return not is_shipped(triton.compiler.compile)


def _wraps_front_end(call: CompileCall) -> bool:
    return call.is_python and side_effects.is_wrapped(call.source)
