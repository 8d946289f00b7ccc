"""Tells when a thread must compile by itself, since it may hold a lock that other threads need."""

import sys
import traceback
from types import FrameType

from .._interruption import is_in_signal_handler

_OUR_MODULES = [f"{__package__}.{name}" for name in ("compile", "job_thread", "launcher")]
_MODULES_WITH_LOCKS = {*_OUR_MODULES, "logging"}
_START_OF_A_THREAD = ("_bootstrap", "_bootstrap_inner", "run")


def are_possible() -> bool:
    """A signal handler may have interrupted any code, and a callback runs inside a compile.

    A handler that has removed itself may be missed, so the known locks are looked for as well.
    """
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
    return any(map(_may_hold_lock, frames)) or is_in_signal_handler(frames)


def _may_hold_lock(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__")
    if module == "threading":
        return frame.f_code.co_name not in _START_OF_A_THREAD
    if module == "triton.runtime.jit":
        return frame.f_code.co_name == "cache_key"
    return module in _MODULES_WITH_LOCKS
