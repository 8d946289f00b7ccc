"""Has the daemon start workers before the compiles that need them."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from .. import _daemon
from .._interruption import ignoring_failure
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
    source = ASTSource(triton.jit(_empty_kernel), {})
    if call := CompileCall.resolve(source, GPUTarget("cuda", capability, _WARP_SIZE)):
        for_calls_like(call, 1)


def _empty_kernel() -> None:
    pass
