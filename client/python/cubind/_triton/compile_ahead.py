"""Compiles a tuning's candidates in parallel, before Triton asks for them one by one."""

import contextlib
import functools
import inspect
import math
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextvars import copy_context
from types import SimpleNamespace
from typing import Any

from .. import _race
from .._interruption import Cancellation, Cancelled, ignoring_failure
from . import (
    callbacks,
    compile,
    current_gpu,
    front_end,
    front_end_memo,
    held_locks,
    in_daemon,
    job_thread,
    launcher,
    prepare,
    task,
    unfinished_hashes,
)
from .compile_call import CompileCall
from .racing import Racing

_ASYNC_COMPILE = "triton.runtime._async_compile"
# A candidate that takes this much longer than its CPU time has waited, as for a shared tier.
_WAITED_SECONDS = 0.02
# If no compile has ended for this long, the race need not wait for the last few.
_PAUSE_SECONDS = 0.05


def run(
    configs: Sequence[Any],
    warm_up: Callable[[Any], Any],
    in_order: bool,
    race: Racing | None = None,
) -> None:
    """Ignores failures. They recur when Triton times the candidates, and it knows which to skip.

    With `in_order`, each warm-up starts only when the front end of the one before has finished, as
    in Triton. That is for candidates that may change what the others read. Each candidate that has
    compiled enters `race` on this thread, while the others still compile.
    """
    module: Any = sys.modules.get(_ASYNC_COMPILE)
    # The modes from before that option are not supported.
    if not module or "ignore_errors" not in inspect.signature(module.AsyncCompileMode).parameters:
        return
    if module.active_mode.get():  # The job is already in this mode, which cannot be nested.
        return
    if callbacks.surround_compile() or held_locks.are_possible():
        return
    if _race.is_on() and not in_order:
        configs = sorted(configs, key=_compile_cost, reverse=True)

    # Only the warm-ups run in Triton's asynchronous mode, so the race launches as usual.
    context = copy_context()
    executor = _Executor(in_order, len(configs))
    mode = module.AsyncCompileMode(executor)
    # Triton 3.9 puts each FutureKernel into the kernel's cache. These take them out again.
    cleanups: list[Callable[[], None]] = []
    context.run(module.active_mode.set, _collecting_cleanups(mode, cleanups))
    try:
        compiling = {}
        for config in configs:
            with ignoring_failure():
                kernel = context.run(warm_up, config)
                if isinstance(kernel, module.FutureKernel) and kernel.future in executor.compiles:
                    compiling[kernel.future] = config, kernel
            _run_each(cleanups)
        if race:
            # A front end holds the GIL, so a launch would wait for it again and again.
            for each in executor.compiles:
                each.past_front_end.wait()
            _enter_as_compiled(executor, compiling, race)
        executor.wait()
    finally:
        _run_each(cleanups)
        executor.close()
    # The end of Triton's mode would do this too, but it waits with `concurrent.futures`.
    for kernel in mode.future_kernels.values():
        if kernel.future and kernel.future.kernel is not None:
            kernel.result()


def _collecting_cleanups(mode: Any, cleanups: list[Callable[[], None]]) -> SimpleNamespace:
    """Left in the cache, a FutureKernel could outlive its compile's failure, or reach a fork."""

    def submit(key: str, compile_now: Any, finalize: Any, *cleanup: Any) -> Any:
        if held_locks.are_possible():  # A signal handler has interrupted the warm-up.
            finalize(kernel := compile_now())
            return kernel
        kernel = mode.submit(key, compile_now, finalize, *cleanup)
        cleanups.extend(functools.partial(each, kernel) for each in cleanup)
        return kernel

    return SimpleNamespace(submit=submit)


def _run_each(cleanups: list[Callable[[], None]]) -> None:
    while cleanups:
        cleanups.pop()()


def _enter_as_compiled(
    executor: "_Executor", compiling: dict["_Compile", tuple[Any, Any]], race: Racing
) -> None:
    """`compiling` has each compile's configuration, and Triton's FutureKernel for it."""
    pending = list(compiling)
    while pending:
        executor.wait_for_any(pending, _PAUSE_SECONDS)
        ended = [each for each in pending if each.has_ended]
        for each in ended:
            pending.remove(each)
            if each.kernel is not None:
                config, kernel = compiling[each]
                kernel.result()  # This puts it into the kernel's cache.
                race.enter_early(config)
        if not ended and len(pending) <= len(compiling) / 4:
            race.use_pause()


def _compile_cost(config: Any) -> float:
    """Ranks candidates by the length of their code, which follows the elements for each thread."""
    sizes = (value for value in config.kwargs.values() if type(value) is int and value > 0)
    with contextlib.suppress(TypeError, ValueError):  # Triton is to report a bad option.
        return sum(map(math.log2, sizes)) - math.log2(config.num_warps) + int(config.num_stages) / 8
    return 0.0


class _Compile(task.Task[None]):
    """One candidate's compile. Triton takes it for a `concurrent.futures.Future`."""

    def __init__(self, compile_now: Callable[[], Any], inbox: job_thread.Inbox) -> None:
        super().__init__("cubind-autotune", inbox)
        self.compile_now = compile_now
        self.kernel: Any = None
        self.past_front_end, self.turn_is_over = self.new_milestone(), self.new_milestone()

    def result(self) -> Any:
        """A compile that failed or was cancelled is repeated, so the caller gets its own error."""
        self.wait()
        return self.compile_now() if self.kernel is None else self.kernel


class _Executor:
    """Starts the compiles that Triton's asynchronous mode submits."""

    def __init__(self, in_order: bool, candidates: int) -> None:
        self.compiles: list[_Compile] = []
        self._inbox = job_thread.Inbox(Cancellation())
        self._has_callbacks = callbacks.exist()
        self._in_order = in_order
        self._takes_turns = _race.is_on()
        self._memo = front_end_memo.Memo()
        self._candidates = candidates
        self._first_start = threading.Lock()
        self._first_miss = threading.Lock()
        self._preparing: task.Task[None] | None = None
        self._build: task.Task[None] | None = None

    def submit(self, compile_now: Callable[[], Any]) -> _Compile:
        """Candidates take turns to reach the daemon, unless they wait on the way.

        Only one thread runs Python at a time. If all started together, the first compile, which is
        the longest, would begin only about when the last front end has ended.
        """
        running = [each for each in self.compiles if not each.has_ended]
        if len(running) >= in_daemon.MAX_THREADS:
            self.wait_for_any(running)
        started = _Compile(compile_now, self._inbox)
        run = functools.partial(self._run, started, current_gpu.capture())
        try:
            started.start(run)
            self.compiles.append(started)
            if self._in_order:
                started.past_front_end.wait()
        except BaseException:
            self._inbox.cancellation.cancel()  # The compile may be waiting for this thread.
            raise
        if self._takes_turns:
            started.turn_is_over.wait()
        return started

    def wait_for_any(self, compiles: list[_Compile], timeout: float | None = None) -> None:
        self._inbox.wait_until(lambda: any(each.has_ended for each in compiles), timeout)

    def wait(self) -> None:
        for each in self.compiles:
            each.wait()
        if self._build:  # A compile starts it, so it is known only now.
            self._build.wait()

    def close(self) -> None:
        self._inbox.cancellation.cancel()
        self.wait()
        prepare.stop(self._preparing)

    def _run(self, started: _Compile, use_jobs_gpu: Callable[[], None]) -> None:
        began, began_cpu = time.monotonic(), time.thread_time()

        def end_turn() -> None:
            waited = time.monotonic() - began - (time.thread_time() - began_cpu)
            if waited > _WAITED_SECONDS and not started.turn_is_over.is_set:
                self._takes_turns = False
            started.turn_is_over.set()

        compile.on_start.set(functools.partial(self._on_start, started))
        in_daemon.on_send.set(end_turn)
        if self._has_callbacks:
            job_thread.awaited.set(started.end)
        elif self._in_order:
            job_thread.awaited.set(started.past_front_end)
        # On the job's thread, code that launches a kernel must not find our mode.
        sys.modules[_ASYNC_COMPILE].active_mode.set(None)
        if _race.is_on():
            front_end_memo.current.set(self._memo)
        # No error is kept, since its frames may hold the job's tensors.
        with contextlib.suppress(Exception, Cancelled):
            use_jobs_gpu()
            started.kernel = unfinished_hashes.forgotten_on_error(started.compile_now)
        end_turn()

    def _on_start(self, started: _Compile, call: CompileCall) -> None:
        front_end.on_finish.set(lambda: self._on_front_end(started, call))
        # Candidates differ in constants and options, so nearly always one launcher serves all.
        is_wanted = _race.is_on() and not callbacks.follow_front_end()
        if is_wanted and self._first_start.acquire(blocking=False):
            build: task.Task[None] = task.Task("cubind-launcher", self._inbox)
            build.start(functools.partial(launcher.build_ahead, call.source))
            self._build = build

    def _on_front_end(self, started: _Compile, call: CompileCall) -> None:
        started.past_front_end.set()
        if not compile.is_served():
            started.turn_is_over.set()
        # A hit needs no front end, so the other candidates will probably miss too.
        if self._first_miss.acquire(blocking=False):
            with ignoring_failure():
                self._preparing = prepare.start(call, self._candidates)
