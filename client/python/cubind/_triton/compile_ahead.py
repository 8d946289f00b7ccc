"""Compiles a tuning's candidates in parallel, before Triton asks for them one by one."""

import concurrent.futures
import contextlib
import inspect
import math
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED
from contextvars import copy_context
from typing import Any

from .. import _race
from .._interruption import Cancellation, Cancelled, ignoring_failure
from . import (
    compile,
    current_gpu,
    front_end,
    front_end_memo,
    in_daemon,
    job_thread,
    launcher,
    prepare,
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
    if not module or "ignore_errors" not in inspect.signature(module.AsyncCompileMode).parameters:
        return
    if module.active_mode.get():  # The job is already in this mode, which cannot be nested.
        return
    if _race.is_on() and not in_order:
        configs = sorted(configs, key=_compile_cost, reverse=True)

    # Only the warm-ups run in Triton's asynchronous mode, so the race launches as usual.
    context = copy_context()
    with _Threads(in_order, len(configs)) as threads, contextlib.ExitStack() as stack:
        mode = module.AsyncCompileMode(threads, ignore_errors=True)
        context.run(mode.__enter__)
        stack.callback(context.run, mode.__exit__, None, None, None)
        try:
            compiling = {}
            for config in configs:
                with ignoring_failure():
                    kernel = context.run(warm_up, config)
                    if isinstance(kernel, module.FutureKernel) and kernel.future:
                        compiling[kernel.future] = config, kernel
            if race:
                # A front end holds the GIL, so a launch would wait for it again and again.
                threads.wait_for_front_ends()
                _enter_as_compiled(compiling, race)
            concurrent.futures.wait(threads.futures)
        except BaseException:
            threads.cancellation.cancel()  # Triton waits for every compile as its mode ends.
            raise


def _enter_as_compiled(compiling: dict[Any, tuple[Any, Any]], race: Racing) -> None:
    """`compiling` has each compile's future, with its configuration and Triton's FutureKernel."""
    pending = set(compiling)
    while pending:
        done, pending = concurrent.futures.wait(pending, _PAUSE_SECONDS, FIRST_COMPLETED)
        for future in done:
            if not future.exception():
                config, kernel = compiling[future]
                kernel.result()  # This puts it into the kernel's cache.
                race.enter_early(config)
        if not done and len(pending) <= len(compiling) / 4:
            race.use_pause()


def _compile_cost(config: Any) -> float:
    """Ranks candidates by the length of their code, which follows the elements for each thread."""
    sizes = (value for value in config.kwargs.values() if type(value) is int and value > 0)
    with contextlib.suppress(TypeError, ValueError):  # Triton is to report a bad option.
        return sum(map(math.log2, sizes)) - math.log2(config.num_warps) + int(config.num_stages) / 8
    return 0.0


class _Threads(concurrent.futures.ThreadPoolExecutor):
    def __init__(self, in_order: bool, candidates: int) -> None:
        self.cancellation = Cancellation()
        self.futures: list[concurrent.futures.Future[Any]] = []
        self._in_order = in_order
        self._takes_turns = _race.is_on()
        self._past_front_ends: list[job_thread.Event] = []
        self._memo = front_end_memo.Memo()
        self._candidates = candidates
        self._first_start = threading.Lock()
        self._first_miss = threading.Lock()
        self._preparing = contextlib.ExitStack()
        # The launcher has its own thread, or it would queue behind the compiles.
        self._builder = concurrent.futures.ThreadPoolExecutor(
            1, "cubind-launcher", self.cancellation.attach
        )
        super().__init__(in_daemon.MAX_THREADS, "cubind-autotune", self.cancellation.attach)

    def submit(self, work: Any, /, *args: Any, **kwargs: Any) -> concurrent.futures.Future[Any]:
        """Candidates take turns to reach the daemon, unless they wait on the way.

        Only one thread runs Python at a time. If all started together, the first compile, which is
        the longest, would begin only about when the last front end has ended.
        """
        past_front_end, turn_is_over = job_thread.Event(self.cancellation), threading.Event()
        use_jobs_gpu = current_gpu.capture()

        def on_start(call: CompileCall) -> None:
            front_end.on_finish.set(lambda: on_front_end(call))
            if _race.is_on():
                self._build_launcher(call.source)

        def on_front_end(call: CompileCall) -> None:
            past_front_end.set()
            if not compile.is_served():
                turn_is_over.set()
            # A hit needs no front end, so the other candidates will probably miss too.
            if self._first_miss.acquire(blocking=False):
                with ignoring_failure():
                    self._preparing.enter_context(prepare.in_background(call, self._candidates))

        def task() -> Any:
            began, began_cpu = time.monotonic(), time.thread_time()

            def end_turn() -> None:
                waited = time.monotonic() - began - (time.thread_time() - began_cpu)
                if waited > _WAITED_SECONDS and not turn_is_over.is_set():
                    self._takes_turns = False
                turn_is_over.set()

            compile.on_start.set(on_start)
            in_daemon.on_send.set(end_turn)
            if self._in_order:
                job_thread.awaited.set(past_front_end)
                # On the job's thread, a front end that launches a kernel must not find our mode.
                sys.modules[_ASYNC_COMPILE].active_mode.set(None)
            if _race.is_on():
                front_end_memo.current.set(self._memo)
            try:
                if self.cancellation.is_cancelled:
                    raise Cancelled
                use_jobs_gpu()
                return work(*args, **kwargs)
            except Cancelled:
                # Only an `Exception` makes Triton drop the kernel's placeholder from its cache.
                raise concurrent.futures.CancelledError from None
            finally:
                past_front_end.set()
                end_turn()

        try:
            self.futures.append(future := super().submit(task))
            self._past_front_ends.append(past_front_end)
            if self._in_order:
                past_front_end.wait()
        except BaseException:
            self.cancellation.cancel()  # The task may be waiting for this thread.
            raise
        if self._takes_turns:
            turn_is_over.wait()
        return future  # Not the last in the list, since a signal handler may have compiled too.

    def wait_for_front_ends(self) -> None:
        for event in self._past_front_ends:
            event.wait()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        self._builder.shutdown(wait)
        self._preparing.close()
        # Triton's mode has raised each failure on the job's thread, and ignored it. Its tracebacks
        # now lead to both its future and the job's tensors, which a cycle would keep in memory.
        for future in self.futures:
            if future.done() and (error := future.exception()):
                error.__traceback__ = error.__context__ = error.__cause__ = None

    def _build_launcher(self, source: Any) -> None:
        """Candidates differ in constants and options, so nearly always one launcher serves all."""
        if self._first_start.acquire(blocking=False):
            self._builder.submit(launcher.build_ahead, source)
