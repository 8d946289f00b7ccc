"""The process's connection to the daemon. A failure causes one warning, and the job goes on."""

import contextlib
import functools
import hashlib
import json
import math
import os
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from . import _on_off
from ._client import CallFailed, Client, Code, Report, Request
from ._interruption import ignoring_failure, is_from_signal_handler
from ._patching import setting
from ._report import warn, warn_once

_T = TypeVar("_T")

# Each call to a frozen daemon waits for the ping time-out, so retries back off exponentially.
_FIRST_PAUSE_SECONDS = 60.0
_pause = _FIRST_PAUSE_SECONDS
_next_try = _next_report = -math.inf
# The keys whose claims this thread holds or waits for.
_wanted_keys: ContextVar[frozenset[bytes]] = ContextVar("cubind_wanted_keys", default=frozenset())


class Unavailable(Exception):
    """The daemon gave no answer, so the caller must do the work itself."""


class Refused(Unavailable):
    """The daemon is healthy, but rejected this call."""


class NothingToShare(Exception):
    """The `make` function of `once` raises this if its result must not be published."""


@functools.cache
def is_strict() -> bool:
    """The library reads the variable too, and refuses a value other than on, off and "all"."""
    return _on_off.parse(os.environ.get("CUBIND_STRICT") or "0") is not False


def is_recording() -> bool:
    return bool(os.environ.get("CUBIND_RECORD"))


def is_verifying() -> bool:
    """Whether the job runs under `cubind run --verify`."""
    return os.environ.get("CUBIND_VERIFY") == "1"


def is_available() -> bool:
    return time.monotonic() >= _next_try


def call(action: Callable[[Client], _T]) -> _T:
    """Raises Unavailable, or CallFailed with the daemon's answer about a kernel."""
    global _pause, _next_try
    if not is_available():
        raise Unavailable
    try:
        answer = action(_client())
        _pause = _FIRST_PAUSE_SECONDS
        return answer
    except CallFailed as error:
        if error.code < Code.FIRST_WITHOUT_ANSWER:
            _pause = _FIRST_PAUSE_SECONDS
            raise
        if error.code == Code.REFUSED:
            raise Refused(error.message) from None
        cause = error.message
    except OSError as error:
        if is_from_signal_handler(error):  # Such as a TimeoutError.
            raise
        cause = str(error)
    if is_strict():  # A strict job cannot compile by itself, so its retries do not back off.
        raise Unavailable(cause)
    if is_available():  # Otherwise another thread has already started the pause.
        _next_try, _pause = time.monotonic() + _pause, 2 * _pause
    warn_once(f"{cause}; the job compiles by itself")
    raise Unavailable


def key(kind: str, *parts: object) -> bytes:
    """Makes a value's key. `kind` ends in a version, which rises when the value's format does."""
    return f"{kind} {hashlib.sha256(json.dumps(parts).encode()).hexdigest()}".encode()


def find(key: bytes, origins: list[int] | None = None) -> bytes | None:
    """This and `once` append to `origins` where a value came from."""
    with contextlib.suppress(Unavailable):
        return call(lambda client: client.find(key, origins))
    return None


def publish(key: bytes, value: bytes, kernel_name: str = "") -> bytes:
    """Returns the first value that was published for the key.

    `cubind cache forget` finds it by `kernel_name`, which may have several names, one on each line.
    """
    with contextlib.suppress(Unavailable):
        return call(lambda client: client.store(key, value, kernel_name))
    return value


def once(
    key: bytes, make: Callable[[], bytes], kernel_name: str = "", origins: list[int] | None = None
) -> tuple[bytes, bool]:
    """Returns the key's value, and whether it was found rather than made.

    One caller runs `make` while all others wait. If it raises, the next caller runs it.
    """
    wanted = _wanted_keys.get()
    if key in wanted:  # A signal handler has interrupted the holder, which cannot finish first.
        return publish(key, make(), kernel_name), False
    with setting(_wanted_keys, wanted | {key}), contextlib.ExitStack() as claim:
        with contextlib.suppress(Unavailable):
            value = call(lambda client: client.find_or_claim(key, claim, origins))
            if value is not None:
                return value, True
        return publish(key, make(), kernel_name), False


def prepare(like: Request, compiles: int) -> None:
    """Unlike `call`, it gives no warning: an older daemon lacks this call, which is no outage."""
    if is_available():
        _client().prepare(like, compiles)


def tally(work: Report) -> None:
    """Adds work to the summary of `cubind run`, which needs no daemon."""
    if os.environ.get("CUBIND_TALLY"):
        with ignoring_failure():
            _client().tally(work)


def report(work: Report) -> str:
    """Returns what `Client.report` does, or "". A failure gives no warning, and is not retried."""
    global _next_report
    if not is_available() or time.monotonic() < _next_report:
        return ""
    with ignoring_failure():
        try:
            return _client().report(work)
        except CallFailed as error:
            if error.code in (Code.FROZEN, Code.DEADLINE):
                _next_report = time.monotonic() + _FIRST_PAUSE_SECONDS
    return ""


@functools.cache
def _client() -> Client:
    client = Client()
    if not os.environ.get("CUBIND_TALLY"):  # Otherwise `cubind run` has checked.
        try:
            client.check_settings()
        except CallFailed as error:
            warn(error.message)
    return client
