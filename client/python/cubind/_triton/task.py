"""Runs a function on a thread of its own, in a way that the job's signal handlers cannot break.

A handler may raise between any two statements of the main thread. The standard library's events,
futures and pools are written in Python, so that can leave one of their locks held for ever. The
job's thread therefore waits only on a `SimpleQueue`, whose operations are atomic.
"""

import _thread
import atexit
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from .._interruption import Cancellation, Cancelled
from . import job_thread

_T = TypeVar("_T")


class Task(Generic[_T]):
    """Its thread is a daemon, so a task that nobody waits for cannot keep the job alive."""

    def __init__(self, name: str, inbox: job_thread.Inbox | None = None) -> None:
        """Tasks that share an inbox are cancelled together."""
        self._inbox = inbox or job_thread.Inbox(Cancellation())
        self.cancellation = self._inbox.cancellation
        self._name = name
        self._outcome: job_thread.Outcome[_T] = job_thread.Outcome(Cancelled())
        self._milestones: list[job_thread.Event] = []
        self._waiters: set[queue.SimpleQueue[None]] = set()
        self.end = self.new_milestone()

    @property
    def has_ended(self) -> bool:
        return self.end.is_set

    def new_milestone(self) -> job_thread.Event:
        """An event for the function to set. The task's end sets it too. Call it before `start`."""
        self._milestones.append(event := job_thread.Event(self._inbox))
        return event

    def start(self, function: Callable[[], _T]) -> None:
        # `Thread.start` waits for a `threading.Event`, so even that is left to another thread.
        _thread.start_new_thread(self._start_thread, (function,))

    def wait(self) -> None:
        """Any thread may wait. The inbox's owner runs the task's calls meanwhile."""
        if threading.get_ident() == self._inbox.owner:
            self.end.wait()
            return
        self._waiters.add(waiter := queue.SimpleQueue[None]())
        if not self.has_ended:
            waiter.get()

    def result(self) -> _T:
        """Waits for the end. Raises the function's error, or `Cancelled` if it never ran."""
        self.wait()
        return self._outcome.take()

    def _start_thread(self, function: Callable[[], _T]) -> None:
        try:
            threading.Thread(None, self._run, self._name, [function], daemon=True).start()
        except RuntimeError:  # The process can have no more threads, or is exiting.
            self._end()

    def _run(self, function: Callable[[], _T]) -> None:
        _running.add(self)
        try:
            self.cancellation.attach()
            if not self.cancellation.is_cancelled:
                self._outcome = job_thread.Outcome(value=function())
        except BaseException as error:
            self._outcome = job_thread.Outcome(error)
        finally:
            self._end()

    def _end(self) -> None:
        _running.discard(self)
        for event in self._milestones:
            event.set()
        for waiter in self._waiters.copy():
            waiter.put(None)


_running: set[Task[Any]] = set()


def _end_all() -> None:
    """An exiting interpreter would kill the threads wherever they are, which crashes in Triton."""
    tasks = _running.copy()
    for task in tasks:
        task.cancellation.cancel()
    for task in tasks:
        task.wait()


atexit.register(_end_all)
os.register_at_fork(after_in_child=_running.clear)
