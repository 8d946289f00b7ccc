"""Tells which of the job's own functions a compile would call.

Those belong on the job's thread. It may hold a lock that they need, such as that of a module which
it is still importing, and would then wait for ever for another thread that calls them.
"""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar

import triton

from . import job_thread
from .patches import is_shipped

_T = TypeVar("_T")


def run(step: Callable[..., _T], *arguments: Any) -> _T:
    """Runs a step that loads a kernel or compiles it here. The caller must hold no claim."""
    function = functools.partial(step, *arguments)
    return job_thread.run(function) if follow_front_end() else function()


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
