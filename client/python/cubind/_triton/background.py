"""Starts a call of `triton.compile` before the job makes it, and later gives the job its result.

The caller waits while the front end runs, so the job's own code never runs beside one. Only the
wait for the daemon goes on in the background.
"""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import Any

from triton.compiler import compiler

from .. import _daemon
from .._interruption import Cancelled, ignoring_failure
from .._patching import Function, setting, wrap
from . import compile, current_gpu, front_end, held_locks, in_daemon, job_thread
from .compile_call import CompileCall
from .task import Task

# The CPU time that the threads have used, mostly for front ends.
cpu_seconds = 0.0


class _Started(BaseException):
    """Unwinds the code that called `triton.compile`. Its `except Exception` lets this pass."""


class _Compile(Task[Any]):
    def __init__(self, function: Any) -> None:
        super().__init__("cubind-compile")
        self.function = function
        self._use_jobs_gpu = current_gpu.capture()
        # Set when the daemon has the kernel's IR.
        self.is_sent = self.new_milestone()

    def run(self, compile_now: Callable[[], Any]) -> Any:
        global cpu_seconds
        compile.on_start.set(self._look_for_ir)
        in_daemon.on_send.set(self.is_sent.set)
        job_thread.awaited.set(self.is_sent)
        try:
            self._use_jobs_gpu()
            with _threads:
                return compile_now()
        finally:
            cpu_seconds += time.thread_time()

    def _look_for_ir(self, call: CompileCall) -> None:
        """A request that only names stored IR returns when the whole compile has ended."""
        if in_daemon.can_compile(call) and (key := front_end.key(call)) and _daemon.find(key):
            self.is_sent.set()


# The compiles whose results nobody has taken yet, by their calls' arguments.
_compiles: dict[str, _Compile] = {}
_threads = threading.Semaphore(in_daemon.MAX_THREADS)
# The JITFunction whose compile `start` is waiting to see.
_starting: ContextVar[Any] = ContextVar("cubind_starting", default=None)


def install(_: object) -> None:
    wrap(compiler, "compile", _compile)
    os.register_at_fork(after_in_child=_forget_parents_threads)


def is_useful() -> bool:
    """Not if the job compiles by itself, or must not ask for a kernel that it may never use."""
    return compile.is_served() and not _daemon.is_strict() and not _daemon.is_verifying()


def start(function: Any, call_compile: Callable[[], object]) -> None:
    """Runs `call_compile` only as far as its compile of the JITFunction, and starts that compile.

    A failure is ignored here. It recurs when the job makes the call.
    """
    if held_locks.are_possible():
        return
    # In a copy, the variable cannot stay set for the job, wherever a signal handler raises.
    context = copy_context()
    context.run(_starting.set, function)
    with contextlib.suppress(_Started), ignoring_failure():
        context.run(call_compile)


def cancel(function: Any = None) -> None:
    """Ends the compiles that nobody has asked for: those of one JITFunction, or all."""
    for key, each in _compiles.copy().items():
        is_meant = function is None or each.function is function
        if is_meant and _compiles.pop(key, None) is each:
            each.cancellation.cancel()


def _compile(stock: Function, src: Any, *args: Any, **kwargs: Any) -> Any:
    is_ahead = type(src) is compiler.ASTSource and (src.fn is _starting.get() or _compiles)
    if not is_ahead or held_locks.are_possible():
        return stock(src, *args, **kwargs)
    # A compile holds its function, so no other can get that address.
    key = repr([id(src.fn), src.signature, src.constants, src.attrs, args, kwargs])
    if src.fn is _starting.get():
        if key not in _compiles:
            _start_compile(key, src.fn, functools.partial(stock, src, *args, **kwargs))
        raise _Started
    if started := _compiles.pop(key, None):
        with contextlib.suppress(Cancelled):
            return started.result()
    return stock(src, *args, **kwargs)


def _start_compile(key: str, function: Any, compile_now: Callable[[], Any]) -> None:
    task = _Compile(function)
    try:
        task.start(functools.partial(task.run, compile_now))
        with setting(_starting, None):  # The front end may run here, and compile other kernels.
            task.is_sent.wait()
        _compiles[key] = task
    except BaseException:
        task.cancellation.cancel()
        raise


def _forget_parents_threads() -> None:
    global _threads
    _compiles.clear()
    _threads = threading.Semaphore(in_daemon.MAX_THREADS)
