"""Compiles a kernel with the front end in a job's process, and all the rest in the daemon."""

import hashlib
import json
import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import triton

from .. import _daemon, _interpreter, _work
from .._activation import engine
from .._client import INPUT_KINDS, CallFailed, Code, Kernel, Request
from .._report import warn_once
from . import (
    assembler,
    callbacks,
    front_end,
    in_job,
    installation,
    job_cache,
    listener,
    patches,
    recorded_warnings,
    verify,
)
from .compile_call import CompileCall
from .kernel_work import KernelWork

# The worker needs a Triton that is new enough to choose its assembler by target.
_HAS_WORKER = hasattr(getattr(getattr(triton, "knobs", None), "nvidia", None), "ptxas_blackwell")

# For threads that compile ahead. They only wait for the daemon, which limits the compiles itself.
MAX_THREADS = 32

# Called when this thread has its kernel's IR, and has only the daemon's compile left to wait for.
on_send: ContextVar[Callable[[], object]] = ContextVar("cubind_on_send", default=lambda: None)


def can_compile(call: CompileCall) -> bool:
    return (
        _HAS_WORKER
        and patches.is_own(type(call.backend))
        and (call.is_python or call.source.ext in INPUT_KINDS)
    )


def compile(call: CompileCall, stock: in_job.Stock, work: KernelWork, cached_only: bool) -> Any:
    """Raises what `_daemon.call` does, and whatever the front end does."""
    request = request_for(call)
    request.cached_only = cached_only
    kernel, source_ir, skipped_front_end = _get_kernel(call, request, work)
    if not kernel.was_hit:
        work.made(kernel.key)
    return callbacks.run(_load, call, stock, work, request, kernel, source_ir, skipped_front_end)


def _load(
    call: CompileCall,
    stock: in_job.Stock,
    work: KernelWork,
    request: Request,
    kernel: Kernel,
    source_ir: front_end.SourceIr,
    skipped_front_end: bool,
) -> Any:
    """Turns the daemon's reply into Triton's kernel, and tells the job what Triton would have."""
    if skipped_front_end:
        recorded_warnings.replay(source_ir.warnings)
    if kernel.fallback_cause and engine() == "native":
        warn_once(f"Triton compiles {call.source.name} and its like: {kernel.fallback_cause}")
    for warning in kernel.warnings:
        print(warning, file=sys.stderr)

    # The hash covers the binary, so that no folder can mix the files of two compiles.
    named = json.dumps([call.settings, call.inputs, kernel.key]).encode()
    kernel_hash = hashlib.sha256(named + kernel.stages[call.backend.binary_ext]).hexdigest()
    # Tools look for the stage with layouts under Triton's name.
    files = {"ttgir" if name == "layout" else name: text for name, text in kernel.stages.items()}
    files = {request.kind: source_ir.as_triton_prints_it, **files}
    files["json"] = _metadata(call, kernel, kernel_hash)
    loaded = job_cache.load(call, kernel_hash, files)
    if _daemon.is_verifying() and kernel.was_hit and kernel.metadata["engine"] == "triton":
        fresh, _ = in_job.compile(call, stock, front_end.parse(call, source_ir))
        verify.compare_kernels(call, loaded, fresh)
        loaded = fresh
    else:
        listener.notify(loaded, work.elapsed(), kernel.microseconds, kernel.was_hit)
    if kernel.was_hit:
        work.origins.append(kernel.origin)
        work.hit(kernel.key, source_ir.microseconds, sum(kernel.microseconds.values()))
    return loaded


def _get_kernel(
    call: CompileCall, request: Request, work: KernelWork
) -> tuple[Kernel, front_end.SourceIr, bool]:
    """Returns the kernel, its source IR, and whether the front end ran in another process."""
    key = front_end.key(call)
    if key and _daemon.is_verifying():
        source_ir, found = front_end.run_and_compare(call, key), False
    else:
        if key:
            request.ir_key = key
            try:
                kernel = _send(request)
                return kernel, front_end.SourceIr(kernel.ir_value), True
            except CallFailed as error:
                if error.code != Code.NO_SUCH_VALUE:
                    raise
        source_ir, found = front_end.run_once(call, key)
    request.ir = source_ir.to_compile
    work.end_front_end()
    if not request.cached_only:
        on_send.get()()
    return _send(request), source_ir, found


def _send(request: Request) -> Kernel:
    request.reports = _work.take_unsent()
    return _daemon.call(lambda client: client.compile(request))


def request_for(call: CompileCall) -> Request:
    """The request has no IR yet."""
    options = vars(call.options).copy()
    libraries = dict(options.pop("extern_libs"))
    return Request(
        kind="source" if call.is_python else call.source.ext,
        language=call.source.language.name,
        arch=_arch(call),
        engine="triton" if _has_ambiguous_descriptor(call) else engine(),
        triton=(_interpreter.path(), installation.PACKAGE, installation.fingerprint()),
        options=options,
        knobs=call.knobs,
        libraries={
            name: Path(path).read_bytes()
            for name, path in libraries.items()
            if not _is_default_library(name, os.fspath(path))
        },
        ptxas=assembler.named_for(call.backend),
    )


def _arch(call: CompileCall) -> str:
    """From Hopper on Triton compiles for the "a" target, and inline assembly may rely on that."""
    if call.target.backend != "cuda":
        return str(call.target.arch)
    capability = int(call.target.arch)
    return f"sm_{capability}a" if capability >= 90 else f"sm_{capability}"


def _has_ambiguous_descriptor(call: CompileCall) -> bool:
    """Triton 3.7 prints a descriptor as 3.6 does, but passes it as 3.8 does."""
    is_between = triton.__version__.startswith("3.7.")
    return is_between and "tensordesc" in str(call.source.signature)


def _is_default_library(name: str, path: str) -> bool:
    """The worker's Triton adds these by itself."""
    default = {"libdevice": "libdevice.10.bc", "ocml": "ocml.bc", "ockl": "ockl.bc"}.get(name)
    return installation.is_inside(path) and os.path.basename(path) == default


def _metadata(call: CompileCall, kernel: Kernel, kernel_hash: str) -> bytes:
    """Triton's metadata file: the job's options, and what the compiler reports."""
    given = {"hash": kernel_hash, "target": call.target, **vars(call.options), **call.env_vars}
    given |= {"triton_version": triton.__version__, "tensordesc_meta": []}
    # Warp specialization adds warps. The compiler may change no other option.
    ignored = {"target", *vars(call.options)} - {"num_warps"}
    found = {name: value for name, value in kernel.metadata.items() if name not in ignored}
    return json.dumps(given | found, default=vars).encode()
