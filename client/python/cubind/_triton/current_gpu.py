"""Gives a compiling thread the job's current GPU, since Triton asks for its capability.

CUDA keeps a current GPU for each thread, and a new thread has the first one.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

from triton.runtime import driver


def capture() -> Callable[[], None]:
    """Returns a function that makes this thread's GPU current on the thread that calls it.

    It does not start PyTorch's CUDA, after which a process could not fork.
    """
    if active := driver_without_torch():
        # On a new thread, even asking this driver would create a context on the first GPU.
        return functools.partial(active.set_current_device, active.get_current_device())
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if cuda and cuda.is_initialized():
        return functools.partial(_switch_torch, cuda, cuda.current_device())
    return lambda: None


def driver_without_torch() -> Any:
    """The active driver, if it calls CUDA itself. Triton 3.9's does in a job without PyTorch."""
    active: Any = getattr(driver, "_active", None)  # Its public name would create one.
    own_method = getattr(active, "_get_current_device", None)
    return active if own_method and own_method == active.get_current_device else None


def _switch_torch(cuda: Any, device: int) -> None:
    # Choosing a GPU creates a context on it, and the job may never have chosen the first.
    if device != cuda.current_device():
        # In PyTorch 2.16, `set_device` may object to the job's contexts on other GPUs.
        cuda.device(device).__enter__()
