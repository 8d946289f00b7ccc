"""Has the daemon start workers before the compiles that need them."""

import contextlib
import threading
from collections.abc import Iterator

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from .. import _daemon
from .._interruption import Cancellation, Cancelled, ignoring_failure
from . import in_daemon
from .compile_call import CompileCall

_WARP_SIZE = 32


def for_calls_like(call: CompileCall, count: int) -> None:
    """Returns when `count` such kernels could compile at once, or as many as there are workers."""
    with ignoring_failure():
        if in_daemon.can_compile(call):
            _daemon.prepare(in_daemon.request_for(call), count)


def for_target(capability: int) -> None:
    """Prepares for one kernel with the default options.

    Making the request also hashes Triton's files, and the job then finds that digest ready.
    """
    if call := _empty_call(capability):
        for_calls_like(call, 1)


@contextlib.contextmanager
def in_background(capability: int, count: int) -> Iterator[None]:
    """Prepares for `count` kernels with the default options, for as long as the block runs."""
    if not (call := _empty_call(capability)) or not in_daemon.can_compile(call):
        yield
        return
    # It is made on this thread, since it reads variables that the job may go on to change.
    request, cancellation = in_daemon.request_for(call), Cancellation()

    def run() -> None:
        cancellation.attach()
        with contextlib.suppress(Exception, Cancelled):
            _daemon.prepare(request, count)

    threading.Thread(target=run, name="cubind-prepare").start()
    try:
        yield
    finally:
        cancellation.cancel()


def _empty_call(capability: int) -> CompileCall | None:
    source = ASTSource(triton.jit(_empty_kernel), {})
    return CompileCall.resolve(source, GPUTarget("cuda", capability, _WARP_SIZE))


def _empty_kernel() -> None:
    pass
