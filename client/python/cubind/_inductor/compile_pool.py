"""Keeps each rank from starting Inductor's pool of compile processes until that would pay.

The pool imports PyTorch once more for each rank, and under cubind its processes would mostly wait
for the daemon. Without it, Inductor compiles in its own process, as it does while a pool starts.
A process that has the machine to itself keeps its pool, which runs the front ends on idle cores.
"""

import functools
import sys
from contextvars import ContextVar
from typing import Any

from .. import _daemon
from .._interruption import ignoring_failure
from .._patching import Function, setting, wrap, wrap_class_method
from . import compile_ahead, neighbours, pool_settings, release

# A pool would run the front ends in parallel. It starts once the process has spent about as much
# CPU time on those as the pool's start takes.
_POOL_SECONDS = 5.0
# These use the pool for compilers that the daemon does not run.
_OTHER_COMPILERS = ("cutedsl", "flydsl", "nv_universal_gemm")

_is_pool_wanted = False
_stays_in_process: ContextVar[bool] = ContextVar("cubind_stays_in_process", default=False)


def hold_back(async_compile: Any) -> None:
    if not release.is_checked():
        return
    compiler = async_compile.AsyncCompile
    wrap(async_compile, "maybe_warm_pool", _maybe_warm)
    wrap(async_compile, "pre_fork_setup", _before_fork)
    wrap_class_method(compiler, "use_process_pool", _use_pool)
    wrap_class_method(compiler, "wakeup", _wake_up)
    wrap_class_method(compiler, "wait_pool_ready", _with_pool)
    wrap(compiler, "triton", _triton)
    for name in _OTHER_COMPILERS:
        if hasattr(compiler, name):
            wrap(compiler, name, _with_pool)


def _is_held_back() -> bool:
    from torch._inductor import config
    from torch._inductor.async_compile import AsyncCompile
    from torch.utils._triton import has_triton_package

    if _is_pool_wanted or AsyncCompile.process_pool.cache_info().currsize:
        return False
    # A late fork would copy the locks that the compiling threads hold.
    if config.worker_start_method == "fork":
        return False
    if not has_triton_package() or compile_ahead.cpu_seconds() > _POOL_SECONDS:
        return False
    # A strict job compiles nothing, and the pool would change the type of its exception.
    if not neighbours.exist() and not _daemon.is_strict():
        return False
    from .._triton import compile

    # Kernels that compile in turn mostly wait, so the CPU time would never start the pool.
    return compile.is_served() and not compile_ahead.calls_jobs_code()


def _maybe_warm(stock: Function) -> None:
    if not _is_held_back():
        stock()


def _before_fork(stock: Function) -> None:
    """Describes Triton's language once, or each process of the pool would at its first kernel."""
    stock()
    # In the job itself, it would import modules before the job has patched what they copy.
    if neighbours.is_pool() and "triton" in sys.modules:
        with ignoring_failure():
            from .._triton import language

            language.current()


def _use_pool(stock: Function, compiler: Any) -> bool:
    if _stays_in_process.get() or _is_held_back() or not stock(compiler):
        return False
    return pool_settings.are_current(compiler.process_pool())


def _with_pool(stock: Function, *args: Any, **kwargs: Any) -> Any:
    global _is_pool_wanted
    _is_pool_wanted = True
    return stock(*args, **kwargs)


def _wake_up(stock: Function, *args: Any) -> None:
    """Inductor calls this before each graph for a GPU.

    Inductor names PyTorch's own ptxas in its pool, but in its own process only at the first kernel
    that it compiles there. Until then that process would find nothing that was compiled for it.
    Naming it now also gives a job's other kernels one assembler, whether its graphs hit or miss.
    """
    from torch._inductor.runtime.compile_tasks import _set_triton_ptxas_path

    _set_triton_ptxas_path()
    stock(*args)


def _triton(stock: Function, compiler: Any, *args: Any, **kwargs: Any) -> Any:
    """Returns a future, as the pool would, so that a graph's kernels compile at the same time."""
    from torch._inductor.codecache import LambdaFuture

    if not compile_ahead.is_on() or compiler.use_process_pool():
        return stock(compiler, *args, **kwargs)

    def compile_here() -> Any:
        with setting(_stays_in_process, True):
            return stock(compiler, *args, **kwargs)

    try:
        with compile_ahead.postponing():
            return compile_here()
    except compile_ahead.Postponed:
        return LambdaFuture(functools.cache(compile_here))
