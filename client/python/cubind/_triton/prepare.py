"""Has the daemon start workers before the compiles that need them."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from .. import _daemon
from . import in_daemon
from .compile_call import CompileCall
from .task import Task

_WARP_SIZE = 32


def for_target(capability: int) -> None:
    """Returns when one kernel with the default options could compile at once.

    Making the request also hashes Triton's files, and the job then finds that digest ready.
    """
    if (call := default_call(capability)) and in_daemon.can_compile(call):
        _daemon.prepare(in_daemon.request_for(call), 1)


def start(call: CompileCall | None, count: int) -> Task[None] | None:
    """Prepares for `count` such kernels in the background. Pass the result to `stop`."""
    if not call or not in_daemon.can_compile(call):
        return None
    # It is made on this thread, since it reads variables that the job may go on to change.
    request = in_daemon.request_for(call)
    task: Task[None] = Task("cubind-prepare")
    task.start(lambda: _daemon.prepare(request, count))
    return task


def stop(task: Task[None] | None) -> None:
    """It does not wait for workers that are still starting."""
    if task:
        task.cancellation.cancel()
        task.wait()


def default_call(capability: int) -> CompileCall | None:
    """The call for a kernel with the default options."""
    source = ASTSource(triton.jit(_empty_kernel), {})
    return CompileCall.resolve(source, GPUTarget("cuda", capability, _WARP_SIZE))


def _empty_kernel() -> None:
    pass
