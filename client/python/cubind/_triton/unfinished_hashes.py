"""Makes a bad function's error recur, so that the job gets it even if the plug-in met it first.

Triton raises such an error while it hashes the function, and only once: afterwards it takes a
placeholder for the hash.
"""

import sys
import traceback
from collections.abc import Callable
from typing import TypeVar

from .._interruption import with_contexts
from .language import JitCallable

_T = TypeVar("_T")


def forgotten_on_error(action: Callable[[], _T]) -> _T:
    """Calls `action`. If that raises, the functions that it was hashing lose their placeholders."""
    earlier = sys.exc_info()[1]
    try:
        return action()
    except Exception as error:
        _forget(error, earlier)
        raise


def _forget(error: BaseException, earlier: BaseException | None) -> None:
    """In the caller, `frame` would form a cycle with its own frame, and keep the job's tensors."""
    for each in with_contexts(error, earlier):  # The front end wraps errors in its own.
        for frame, _ in traceback.walk_tb(each.__traceback__):
            owner = frame.f_locals.get("self") if frame.f_code.co_name == "cache_key" else None
            if isinstance(owner, JitCallable):
                owner.hash = None
