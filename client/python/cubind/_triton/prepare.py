"""Has the daemon start workers before the compiles that need them."""

import contextlib
import threading
from collections.abc import Iterator

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from .. import _daemon
from .._interruption import Cancellation, Cancelled
from . import in_daemon
from .compile_call import CompileCall

_WARP_SIZE = 32


def for_target(capability: int) -> None:
    """Returns when one kernel with the default options could compile at once.

    Making the request also hashes Triton's files, and the job then finds that digest ready.
    """
    if (call := default_call(capability)) and in_daemon.can_compile(call):
        _daemon.prepare(in_daemon.request_for(call), 1)


@contextlib.contextmanager
def in_background(call: CompileCall | None, count: int) -> Iterator[None]:
    """Prepares for `count` such kernels. Workers that are still starting do not delay its end."""
    if not call or not in_daemon.can_compile(call):
        yield
        return
    # It is made on this thread, since it reads variables that the job may go on to change.
    request, cancellation = in_daemon.request_for(call), Cancellation()

    def run() -> None:
        cancellation.attach()
        with contextlib.suppress(Exception, Cancelled):
            _daemon.prepare(request, count)

    (thread := threading.Thread(target=run, name="cubind-prepare")).start()
    try:
        yield
    finally:
        cancellation.cancel()
        thread.join()


def default_call(capability: int) -> CompileCall | None:
    """The call for a kernel with the default options."""
    source = ASTSource(triton.jit(_empty_kernel), {})
    return CompileCall.resolve(source, GPUTarget("cuda", capability, _WARP_SIZE))


def _empty_kernel() -> None:
    pass
