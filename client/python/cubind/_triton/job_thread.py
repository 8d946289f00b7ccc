"""Lets a compiling thread run a function on the job's thread, which is waiting for it anyway.

A front end with unknown inputs may read what each thread has for itself, such as PyTorch's grad
mode. Only the job's thread gives it the values that it would see without cubind. And the job's
callbacks may need a lock that the job's thread holds.
"""

import queue
import sys
import threading
from collections.abc import Callable
from contextvars import Context, ContextVar, copy_context
from typing import Any, Generic, TypeVar

from .._interruption import Cancellation, Cancelled, is_from_signal_handler, with_contexts

_T = TypeVar("_T")
_CANCELLATION_POLL_SECONDS = 0.05


class Outcome(Generic[_T]):
    """What a function raised or returned on another thread."""

    def __init__(self, error: BaseException | None = None, value: Any = None) -> None:
        self._errors = [] if error is None else [error]
        self._value: _T = value

    def take(self) -> _T:
        """Call it once. An error does not stay here, as it would form a cycle with its frames."""
        if self._errors:
            raise self._errors.pop()
        return self._value


class Inbox:
    """Where the thread that made it waits for other threads, and runs their calls meanwhile.

    If anything interrupts that thread outside `wait_until`, it must cancel `cancellation`.
    """

    def __init__(self, cancellation: Cancellation) -> None:
        self.cancellation = cancellation
        self.owner = threading.get_ident()
        self._calls: queue.SimpleQueue[_Call[Any] | None] = queue.SimpleQueue()

    def wait_until(self, is_done: Callable[[], bool], timeout: float | None = None) -> None:
        """Whoever makes the condition true must call `wake`. The timeout restarts at each call."""
        try:
            while not is_done():
                call = self._calls.get(timeout=timeout)
                if call and not self.cancellation.is_cancelled:
                    copy_context().run(call.run)
        except queue.Empty:
            pass
        except BaseException:
            self.cancellation.cancel()  # Nobody would finish the call that was interrupted.
            raise
        self.wake()  # This wait may be a signal handler's, and have taken another's wake-up.

    def wake(self) -> None:
        self._calls.put(None)

    def call(self, function: Callable[[], _T]) -> _T:
        """Returns when the owner has run the function."""
        self._calls.put(call := _Call(function, copy_context()))
        # If a signal outlasts its timeout, `SimpleQueue.get` waits for ever. A lock does not.
        while not call.running.acquire(timeout=_CANCELLATION_POLL_SECONDS):
            if self.cancellation.is_cancelled:
                raise Cancelled
        return call.outcome.take()


class Event:
    """Like `threading.Event`, but only the inbox's owner may wait for it."""

    def __init__(self, inbox: Inbox) -> None:
        self.inbox = inbox
        self.is_set = False

    def set(self) -> None:
        self.is_set = True
        self.inbox.wake()

    def wait(self) -> None:
        self.inbox.wait_until(lambda: self.is_set)


# On a compiling thread, an event until which the job's thread runs calls for it.
awaited: ContextVar[Event | None] = ContextVar("cubind_awaited", default=None)


def run(function: Callable[[], _T]) -> _T:
    """Calls it on the job's thread if that is waiting for this one, and otherwise right here."""
    event = awaited.get()
    return event.inbox.call(function) if event and not event.is_set else function()


class _Call(Generic[_T]):
    def __init__(self, function: Callable[[], _T], callers_variables: Context) -> None:
        self._function, self._callers_variables = function, callers_variables
        self.outcome: Outcome[_T] = Outcome()
        self.running = threading.Lock()
        self.running.acquire()

    def run(self) -> None:
        for variable, value in self._callers_variables.items():
            variable.set(value)
        awaited.set(None)  # The function may compile too, and this thread cannot serve itself.
        jobs_error = sys.exc_info()[1]
        try:
            self.outcome = Outcome(value=self._function())
        except Exception as error:
            _raise_if_from_signal_handler(error, jobs_error)
            self.outcome = Outcome(error)
        self.running.release()


def _raise_if_from_signal_handler(error: BaseException, earlier: BaseException | None) -> None:
    """Triton's front end turns whatever is raised inside it into an error of the kernel."""
    for each in with_contexts(error, earlier):
        if is_from_signal_handler(each):
            raise each from None
