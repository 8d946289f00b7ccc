"""Compiles a kernel with the job's own Triton, in one process for all that need it.

A kernel's key has the digest of its IR, which is exact. A second value, keyed by all that the front
end reads, holds that digest, so that a process can find the kernel without running the front end.
"""

import contextlib
import hashlib
import json
import os
import sys
from typing import Any

from .. import _daemon
from .._interruption import is_from_signal_handler
from . import (
    front_end,
    in_job,
    installation,
    job_cache,
    knobs,
    listener,
    patches,
    recorded_warnings,
    verify,
)
from .compile_call import CompileCall
from .kernel_work import KernelWork


def compile(call: CompileCall, stock: in_job.Stock, work: KernelWork) -> Any:
    if not call.is_python:
        return _compile_ir(call, stock, None, work)
    if call.inputs is None:
        return _compile_ir(call, stock, front_end.run(call), work)
    if _daemon.is_verifying():
        run = front_end.run(call)
        if stored := _daemon.find(_inputs_key(call)):
            verify.compare_source_ir(call, json.loads(stored)[0], _digest(call, run))
        return _compile_ir(call, stock, run, work)
    kernel = None

    def make() -> bytes:
        nonlocal kernel
        run = front_end.run(call)
        microseconds = work.share(0, work.elapsed())
        kernel = _compile_ir(call, stock, run, work)
        if not run.is_repeatable:
            raise _daemon.NothingToShare
        return json.dumps([_digest(call, run), microseconds, run.warnings]).encode()

    with contextlib.suppress(_daemon.NothingToShare):
        value, found = _daemon.once(_inputs_key(call), make, call.source.name, work.origins)
        if found:
            kernel = _load_by_inputs(call, value, work)
    return kernel or _compile_ir(call, stock, front_end.run(call), work)


def find_by_inputs(call: CompileCall, work: KernelWork) -> Any:
    """The kernel, if that needs no front end; otherwise None. Raises what `_daemon.call` does."""
    if not call.is_python or call.inputs is None or _daemon.is_verifying():
        return None
    value = _daemon.call(lambda client: client.find(_inputs_key(call), work.origins))
    return _load_by_inputs(call, value, work) if value else None


def find(call: CompileCall, work: KernelWork) -> tuple[Any, bytes]:
    """The kernel, or else None and the key that is missing. Raises what `_daemon.call` does."""
    if kernel := find_by_inputs(call, work):
        return kernel, b""
    run = front_end.run(call) if call.is_python else None
    work.end_front_end()
    key = _kernel_key(call, _digest(call, run))
    if (value := _daemon.call(lambda client: client.find(key, work.origins))) is None:
        return None, key
    kernel, cost = _load(call, value, work)
    work.hit(key, cost + (run.microseconds if run else 0))
    return kernel, key


def _compile_ir(
    call: CompileCall, stock: in_job.Stock, run: front_end.Run | None, work: KernelWork
) -> Any:
    key = _kernel_key(call, _digest(call, run))
    kernel = None
    work.end_front_end()

    def make() -> bytes:
        nonlocal kernel
        began = work.elapsed()
        try:
            with recorded_warnings.recording() as warnings:
                kernel, files = in_job.compile(call, stock, run and run.module)
        except Exception as error:
            if not is_from_signal_handler(error):
                work.failed(key, error)
            raise
        if "json" not in files:
            raise _daemon.NothingToShare
        sizes = {kind: len(content) for kind, content in files.items()}
        header = json.dumps([kernel.hash, work.share(began, work.elapsed()), warnings, sizes])
        return b"".join([header.encode(), b"\n", *files.values()])

    try:
        value, found = _daemon.once(key, make, call.source.name, work.origins)
    except _daemon.NothingToShare:
        work.made(key, "the job's cache manager does not give back what it was given")
        return kernel
    if not found:
        work.made(key)
        return kernel
    stored, cost = _load(call, value, work)
    if _daemon.is_verifying():
        with contextlib.suppress(_daemon.NothingToShare):
            make()
            verify.compare_kernels(call, stored, kernel)
    work.hit(key, cost + (run.microseconds if run else 0))
    return kernel or stored


def _digest(call: CompileCall, run: front_end.Run | None) -> str:
    text = front_end.comparable(call, run.text) if run else call.describe_inputs()
    return hashlib.sha256(os.fsencode(text)).hexdigest()


def _inputs_key(call: CompileCall) -> bytes:
    return _daemon.key("IR digest 1", call.settings, call.inputs)


def _kernel_key(call: CompileCall, ir_digest: str) -> bytes:
    language = repr(getattr(call.source, "language", None))
    back_end = [call.backend.hash(), _tools(call), knobs.stores_binary_only()]
    return _daemon.key("kernel 2", call.settings, language, ir_digest, back_end)


def _load_by_inputs(call: CompileCall, value: bytes, work: KernelWork) -> Any:
    """Loads the kernel whose IR digest is in `value`. None if the kernel has been evicted."""
    ir_digest, front_ends_cost, warnings = json.loads(value)
    key = _kernel_key(call, ir_digest)
    if (stored := _daemon.find(key, work.origins)) is None:
        return None
    recorded_warnings.replay(warnings)
    kernel, cost = _load(call, stored, work)
    work.hit(key, front_ends_cost + cost)
    return kernel


def _load(call: CompileCall, value: bytes, work: KernelWork) -> tuple[Any, int]:
    """Returns the kernel, and the microseconds that its compile cost."""
    header, _, rest = value.partition(b"\n")
    kernel_hash, microseconds, warnings, sizes = json.loads(header)
    files = {}
    for kind, size in sizes.items():
        files[kind], rest = rest[:size], rest[size:]
    recorded_warnings.replay(warnings)
    kernel = job_cache.load(call, kernel_hash, files)
    listener.notify(kernel, work.elapsed(), {}, was_hit=True)
    return kernel, microseconds


def _tools(call: CompileCall) -> list[str]:
    """The digests of what Triton uses from outside its package."""
    paths = list(knobs.with_role("assembler").values())
    paths += map(os.fspath, dict(getattr(call.options, "extern_libs", None) or {}).values())
    if not patches.is_own(kind := type(call.backend)):
        paths.append(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")
    return [installation.digest_or_name(path) for path in paths if not installation.is_inside(path)]
