"""Gives a compiling thread the job's current GPU, since a front end may ask for its capability.

CUDA keeps a current GPU for each thread, and a new thread has the first one.
"""

import sys


def get() -> int:
    """Never starts CUDA, after which a process could not fork."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return int(cuda.current_device()) if cuda and cuda.is_initialized() else 0


def switch_to(device: int) -> None:
    # Choosing a GPU creates a context on it, and the job may never have chosen the first.
    if device != get():
        sys.modules["torch"].cuda.set_device(device)
