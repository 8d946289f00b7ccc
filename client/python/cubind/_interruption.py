"""Lets signal handlers run, and threads be cancelled, while libcubind waits for the daemon."""

import ctypes
import functools
import inspect
import itertools
import signal
import threading
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from types import FrameType
from typing import Any

from . import _abi

_MARK = "_raised_by_signal_handler_in_cubind"
_thread = threading.local()
# The handlers' code when compiles last began, since a handler may remove itself as it runs.
_earlier_handlers: set[object] = set()
# Only the main thread runs handlers, so other threads cannot tell when to forget one.
_seen_by_other_threads: set[object] = set()


class Cancelled(BaseException):
    """The thread's `Cancellation` was cancelled.

    It is not an `Exception`, so that no handler falls back to compiling the kernel in the job.
    """


class Cancellation:
    """Ends the waits of some threads, which would otherwise keep the process alive.

    Each thread calls `attach` as it starts. Call `cancel` before waiting for their end.
    """

    def __init__(self) -> None:
        self._library = _abi.load()
        self._handle = self._library.cubind_cancellation_new(_abi.NO_WAIT_CALLBACK, None)
        self.is_cancelled = False

    def attach(self) -> None:
        """Applies to the calling thread from now on. It is not for the main thread."""
        _thread.cancellation = self

    def cancel(self) -> None:
        """The threads' calls raise `Cancelled`: those that wait now, and all later ones."""
        self.is_cancelled = True
        self._library.cubind_cancellation_cancel(self._handle)

    def __del__(self) -> None:
        if handle := getattr(self, "_handle", None):
            self._library.cubind_cancellation_free(handle)


def is_from_signal_handler(error: BaseException) -> bool:
    """Whether one of the job's signal handlers raised it, in which case it must reach the job."""
    if _MARK in vars(error):
        return True
    # A handler can also run between any two of the plug-in's own statements.
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    # The first frame still runs, and a look at its variables would keep their values alive.
    has_removed_itself = any(map(_has_handlers_arguments, frames[1:]))
    known = _installed_handlers() | _earlier_handlers
    return has_removed_itself or any(_runs_one_of(known, frame) for frame in frames)


def with_contexts(
    error: BaseException | None, earlier: BaseException | None
) -> Iterator[BaseException]:
    """The error, and those during whose handling it was raised, back to but without `earlier`."""
    while error and error is not earlier:
        yield error
        error = error.__context__


def is_in_signal_handler(frames: Iterable[FrameType]) -> bool:
    """Whether one of this thread's frames runs a handler. Ask before starting compiles."""
    global _earlier_handlers
    installed = _installed_handlers()
    if threading.current_thread() is not threading.main_thread():
        _seen_by_other_threads.update(installed)
        return False
    known = installed | _earlier_handlers | _seen_by_other_threads
    _seen_by_other_threads.clear()
    running = {frame.f_code for frame in frames if _runs_one_of(known, frame)}
    _earlier_handlers = installed | running  # One that was removed and has returned is forgotten.
    return bool(running)


def _installed_handlers() -> set[object]:
    handlers = map(signal.getsignal, signal.valid_signals())
    return set(map(_code_of, filter(callable, handlers)))


def _runs_one_of(handlers: set[object], frame: FrameType) -> bool:
    if frame.f_code not in handlers:
        return False
    # All functions with one decorator share its code, so there the arguments decide. Any other
    # handler may have deleted them.
    return _rest_arguments(frame) is None or _has_handlers_arguments(frame)


def _code_of(handler: Any) -> object:
    """It may be a function, a `functools.partial`, or an object that has `__call__`."""
    function: Any = handler.func if isinstance(handler, functools.partial) else handler
    if not inspect.isfunction(function) and not inspect.ismethod(function):
        function = type(function).__call__  # Its own `__getattr__` might raise anything.
    return getattr(function, "__code__", None)


def _rest_arguments(frame: FrameType) -> tuple[object, ...] | None:
    """Its `*args`, if it still holds them, as a decorator's wrapper does."""
    name = inspect.getargs(frame.f_code).varargs
    rest = frame.f_locals.get(name) if name else None
    return rest if type(rest) is tuple else None


def _has_handlers_arguments(frame: FrameType) -> bool:
    """A handler gets a signal's number, and the frame that it interrupts."""
    names, _, _, values = inspect.getargvalues(frame)
    arguments = [*map(values.get, names), *(_rest_arguments(frame) or ())]
    pairs = itertools.pairwise(arguments)
    caller = frame.f_back  # Before Python 3.12, a generator that has ended has none.
    return bool(caller) and any(
        type(first) in (int, signal.Signals) and second is caller for first, second in pairs
    )


def ignoring_failure() -> "_IgnoringFailure":
    """Suppresses any `Exception`, unless it is from one of the job's signal handlers."""
    return _IgnoringFailure()


class _IgnoringFailure:
    """A generator's frame would form a cycle with the error, and keep the job's tensors."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        return isinstance(error, Exception) and not is_from_signal_handler(error)


def call(library: ctypes.CDLL, function: Callable[..., Any], *arguments: object) -> int | None:
    """Calls a function of the library that may wait, and returns its error's handle.

    Raises what a signal handler raised meanwhile, or `Cancelled`.
    """
    if threading.current_thread() is threading.main_thread():
        return _call_with_handlers(library, function, arguments)
    # Other threads get no callback, since an exiting interpreter would kill them inside it.
    cancellation: Cancellation | None = getattr(_thread, "cancellation", None)
    error = _call_attached(library, cancellation and cancellation._handle, function, arguments)
    if cancellation and cancellation.is_cancelled:
        library.cubind_error_free(error)
        raise Cancelled
    return error


def _call_with_handlers(
    library: ctypes.CDLL, function: Callable[..., Any], arguments: tuple[object, ...]
) -> int | None:
    raised: list[BaseException | None] = [None]
    steps = _run_handlers(raised)
    next(steps)
    callback = _abi.WaitCallback(steps.send)
    handle = library.cubind_cancellation_new(callback, None)
    try:
        error = _call_attached(library, handle, function, arguments)
    finally:
        library.cubind_cancellation_free(handle)
    if raised[0] is not None:
        library.cubind_error_free(error)
        vars(raised[0])[_MARK] = True
        raise raised[0]
    return error


def _call_attached(
    library: ctypes.CDLL,
    cancellation: object,
    function: Callable[..., Any],
    arguments: tuple[object, ...],
) -> int | None:
    previous = library.cubind_cancellation_attach(cancellation)
    try:
        error: int | None = function(*arguments)
        return error
    finally:
        library.cubind_cancellation_attach(previous)


def _run_handlers(raised: list[BaseException | None]) -> Generator[int, None, None]:
    """The library's callback. Python runs pending handlers whenever it runs any code.

    ctypes discards an exception that leaves a callback. In a function, a handler would run on
    entry, before any `try`. A generator is resumed inside its `try`.
    """
    try:
        yield 0
        while True:
            yield 0
    except GeneratorExit:
        return
    except BaseException as error:
        raised[0] = error
    yield 1
