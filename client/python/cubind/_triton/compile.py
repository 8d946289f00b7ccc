"""Replaces `triton.compile`, and decides who compiles: the daemon, one rank, or each."""

import dataclasses
import functools
import signal
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from triton.compiler import compiler
from triton.errors import TritonError
from triton.runtime import cache

from .. import _daemon
from .._activation import engine
from .._client import CallFailed, Code
from .._errors import CompilerCrashed, NotCached
from .._interruption import is_from_signal_handler
from .._patching import Function, setting, wrap
from .._report import warn_once
from . import (
    cache_keys,
    callbacks,
    front_end,
    in_daemon,
    in_job,
    installation,
    job_thread,
    side_effects,
    under_claim,
    unfinished_hashes,
)
from .compile_call import CompileCall
from .kernel_work import KernelWork

# These signals mean that something else killed the worker, such as the OOM killer.
_OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

# Called when this thread starts a compile.
on_start: ContextVar[Callable[[CompileCall], object]] = ContextVar(
    "cubind_on_start", default=lambda _: None
)
# Whether the daemon has said that it will not run this job's Triton, as is normal in a pod.
_is_declined = False
_has_compiled_itself = False


def install(_: object) -> None:
    wrap(cache if hasattr(cache, "triton_key") else compiler, "triton_key", cache_keys.triton_key)
    wrap(compiler, "compile", _compile)
    side_effects.install()
    _forget_stock_key()


def is_served() -> bool:
    """Whether the daemon is likely to compile this process's next kernel."""
    return _daemon.is_available() and not _is_declined and not _has_compiled_itself


def _compile(stock: Function, src: Any, *args: Any, **kwargs: Any) -> Any:
    def stock_compile(source: Any = src) -> Any:
        return stock(source, *args, **kwargs)

    compile_with = _compile_strictly if _daemon.is_strict() else _share_or_compile
    return compile_with(stock_compile, src, *args, **kwargs)


def _share_or_compile(stock_compile: in_job.Stock, *args: Any, **kwargs: Any) -> Any:
    global _has_compiled_itself
    call = failure = None
    resolve = functools.partial(CompileCall.resolve, *args, **kwargs)
    try:
        if _daemon.is_available() and (call := unfinished_hashes.forgotten_on_error(resolve)):
            on_start.get()(call)
            with KernelWork(call) as work:
                return _compile_shared(call, stock_compile, work)
    except (TritonError, CompilerCrashed):
        raise
    except (_daemon.Refused, installation.Replaced, CallFailed) as error:
        failure = str(error)
    except _daemon.Unavailable:
        pass
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        failure = f"cubind cannot serve a kernel: {error!r}"
    # If the kernel is invalid, this raises exactly what it would have without cubind.
    with setting(cache_keys.forced, cache_keys.STOCK):
        if call and (source_ir := call.unrepeatable_ir):
            module = front_end.parse(call, source_ir)
            kernel = callbacks.run(in_job.resume, call, stock_compile, module)
        else:
            kernel = job_thread.run(stock_compile)
    _has_compiled_itself |= call is None
    if failure:
        warn_once(f"{failure}; the job compiles by itself")
    return kernel


def _compile_shared(call: CompileCall, stock: in_job.Stock, work: KernelWork) -> Any:
    global _is_declined, _has_compiled_itself
    if not in_daemon.can_compile(call):
        _has_compiled_itself = True
        if engine() == "native":
            warn_once(f"the native engine cannot serve this Triton's {call.source.name}")
        return callbacks.run(under_claim.compile, call, stock, work)
    # A daemon that compiles nothing for this job may still have kernels, as from a seed.
    cached_only = _is_declined and engine() == "triton"
    if cached_only and (kernel := callbacks.run(under_claim.find_by_inputs, call, work)):
        return kernel
    try:
        return in_daemon.compile(call, stock, work, cached_only)
    except CallFailed as error:
        failure = _without_frames(error)

    if failure.code == Code.WORKER_CRASHED and failure.signal not in _OUTSIDE_SIGNALS:
        raise CompilerCrashed(f"Triton crashed on {call.source.name}: {failure.message}")
    if failure.code in (Code.INVALID_IR, Code.INVALID_OPTION, Code.ASSEMBLER):
        # The job's own compile then shows whether the kernel is invalid.
        raise _without_frames(failure)
    if failure.is_declined:
        _is_declined = True
    elif failure.code != Code.NOT_CACHED:
        warn_once(f"{failure}; the job's processes compile such kernels, each once")
    return callbacks.run(under_claim.compile, call, stock, work)


def _compile_strictly(stock: in_job.Stock, src: Any, *args: Any, **kwargs: Any) -> Any:
    """In strict mode the front end may run, but all later stages must come from the cache."""
    try:
        if call := CompileCall.resolve(src, *args, **kwargs):
            with KernelWork(call) as work:
                return _find_cached(call, stock, work)
        cause = "its options or Triton's variables rule out a shared cache"
    except (_daemon.Unavailable, installation.Replaced) as error:
        cause = str(error)
    except CallFailed as error:
        cause = error.message
    raise NotCached(f"cubind is in strict mode, and has no {getattr(src, 'name', src)}: {cause}")


def _find_cached(call: CompileCall, stock: in_job.Stock, work: KernelWork) -> Any:
    failure = None
    if in_daemon.can_compile(call):
        try:
            return in_daemon.compile(call, stock, work, cached_only=True)
        except CallFailed as error:
            failure = _without_frames(error)
    # The job that warmed the cache may have compiled it by itself.
    kernel, key = callbacks.run(under_claim.find, call, work)
    if kernel is not None:
        return kernel
    if failure and failure.code != Code.NOT_CACHED and not failure.is_declined:
        raise _without_frames(failure)
    # A pod's journal may end with the pod, so the exception has the difference.
    raise CallFailed(Code.NOT_CACHED, work.missed_strictly(key) or "it is not in the cache", 0)


def _without_frames(error: CallFailed) -> CallFailed:
    """A copy. A raised error in a variable forms a cycle, which keeps the launch's tensors."""
    return dataclasses.replace(error)


def _forget_stock_key() -> None:
    """Clears PyTorch's memos of `triton_key`, which are stale if cubind is turned on late."""
    codecache = sys.modules.get("torch._inductor.codecache")
    for remembering in (
        getattr(sys.modules.get("torch.utils._triton"), "triton_hash_with_backend", None),
        getattr(getattr(codecache, "CacheBase", None), "get_system", None),
        getattr(codecache, "triton_key", None),
    ):
        if forget := getattr(remembering, "cache_clear", getattr(remembering, "clear", None)):
            forget()
