"""`get_or_compute`, which lets any compiler in Python do each piece of work once."""

import os
from collections.abc import Callable
from contextvars import ContextVar

from . import _on_off
from ._patching import setting
from ._report import tally

_MAX_VALUE_BYTES = 64 << 20  # The daemon's limit.

# The keys whose functions are on the stack. A child that one of them forks inherits this.
_in_progress: ContextVar[tuple[bytes, ...]] = ContextVar("in_progress", default=())


def get_or_compute(key: str | bytes, function: Callable[[], bytes]) -> bytes:
    """Returns the bytes that are stored under `key`, or else stores and returns `function()`.

    One caller runs `function` while the others wait. If it raises or dies, the next one tries.
    If the daemon is in trouble, each caller runs it. `key` must name all that the result depends
    on, since it is shared by all of the user's programs.
    """
    # Every Python of a job imports this package, and few need the library.
    from . import _daemon

    if not isinstance(key, str | bytes):
        raise TypeError(f"the key must be str or bytes, not {type(key).__name__}")
    if not callable(function):
        raise TypeError(f"the function must be callable, not {type(function).__name__}")
    key_bytes = key.encode(errors="surrogatepass") if isinstance(key, str) else key
    stored_key = _daemon.key("computed 1", key_bytes.hex())
    outer_keys = _in_progress.get()
    computed = b""

    def compute() -> bytes:
        with setting(_in_progress, (*outer_keys, stored_key)):
            result: object = function()
        if not isinstance(result, bytes | bytearray | memoryview):
            raise TypeError(f"the function must return bytes, not {type(result).__name__}")
        return bytes(result)

    def compute_to_share() -> bytes:
        nonlocal computed
        if len(computed := compute()) > _MAX_VALUE_BYTES:
            raise _daemon.NothingToShare
        return computed

    # A call inside its own key's function stores nothing, since that key is the outer call's.
    if stored_key in outer_keys or _on_off.parse(os.environ.get("CUBIND_ENABLE") or "1") is False:
        return compute()
    try:
        if not outer_keys:
            value, was_found = _daemon.once(stored_key, compute_to_share)
        # The holder of a claim waits for no other, or two holders could wait for each other.
        elif (found := _daemon.find(stored_key)) is not None:
            value, was_found = found, True
        else:
            value, was_found = _daemon.publish(stored_key, compute_to_share()), False
    except _daemon.NothingToShare:
        return computed
    if not was_found or not _daemon.is_verifying():
        return value
    fresh = compute()
    tally("verified" if fresh == value else "differs", f"the value of {key!r:.200}")
    return fresh
