"""Gets a kernel's source IR. The front end runs once for all processes with the same inputs."""

import contextlib
import functools
import inspect
import json
import re
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from triton._C.libtriton import ir
from triton.compiler import compiler

from .. import _daemon
from .._activation import engine
from .._patching import setting
from .._report import tally
from . import (
    cache_keys,
    front_end_memo,
    installation,
    ir_text,
    job_thread,
    recorded_warnings,
    side_effects,
    source_names,
    verify,
)
from .compile_call import CompileCall

_TAKES_TARGET = "target" in inspect.signature(compiler.ASTSource.make_ir).parameters

# Called when this thread's compile has its source IR, and will read no more of the job's state.
on_finish: ContextVar[Callable[[], object]] = ContextVar("cubind_on_finish", default=lambda: None)


@dataclass
class Run:
    """What the front end has just made, in this process."""

    module: Any
    context: Any
    text: str
    microseconds: int = 0
    warnings: list[recorded_warnings.Record] | None = None
    # Whether every process with the call's `inputs` would make the same IR.
    is_repeatable: bool = False


class SourceIr:
    """The front end's output as the daemon stores it. Its parts are separated by zero bytes."""

    def __init__(self, value: bytes) -> None:
        header, *texts = value.split(b"\0")
        self.microseconds, self.warnings = json.loads(header)
        self.as_triton_prints_it, self.to_compile = texts[0], texts[-1]


def key(call: CompileCall) -> bytes | None:
    """The key of the source IR, or None if the front end has to run every time."""
    if not call.is_python or call.inputs is None:
        return None
    return _daemon.key("front end 2", call.settings, call.inputs, _needs_exact_ir())


def run_once(call: CompileCall, key: bytes | None) -> tuple[SourceIr, bool]:
    """Returns the IR, and whether it came from a run for another process or candidate."""
    # Nothing may wait for the job's thread with a claim, since that thread might wait for it too.
    if key is None or _needs_jobs_thread(call):
        value = _pack(call, result := run(call))
        if key and result.is_repeatable:
            _daemon.publish(key, value, call.source.name)
        return SourceIr(value), False
    made, was_reused, is_repeatable = b"", False, True

    def run_with(options: Any) -> tuple[bytes, bool]:
        nonlocal is_repeatable
        result = run(call, options)
        is_repeatable = result.is_repeatable
        return _pack(call, result), is_repeatable

    def make() -> bytes:
        nonlocal made, was_reused
        memo = front_end_memo.current.get()
        made, was_reused = memo.get_or_make(call, run_with) if memo else (run_with(None)[0], False)
        if not is_repeatable:
            raise _daemon.NothingToShare
        return made

    with contextlib.suppress(_daemon.NothingToShare):
        value, found = _daemon.once(key, make, call.source.name)
        if found or was_reused:
            on_finish.get()()
            return SourceIr(value), True
    return SourceIr(made), False


def run_and_compare(call: CompileCall, key: bytes) -> SourceIr:
    """Runs the front end, and compares its IR with the stored one, for `cubind run --verify`."""
    fresh = SourceIr(value := _pack(call, result := run(call)))
    if stored := _daemon.find(key):
        texts = (comparable(call, each.to_compile.decode()) for each in (SourceIr(stored), fresh))
        verify.compare_source_ir(call, *texts)
    elif result.is_repeatable:
        _daemon.publish(key, value, call.source.name)
    return fresh


def run(call: CompileCall, options: Any = None) -> Run:
    """`options` may be a copy of the call's own, for the front end to read in their place."""
    if not call.is_python:
        return Run(call.source.module, call.source.context, str(call.source.module))
    if source_ir := call.unrepeatable_ir:
        module = parse(call, source_ir)
        return Run(module, module.context, source_ir.as_triton_prints_it.decode())
    generate = functools.partial(_generate, call, call.options if options is None else options)
    result = job_thread.run(generate) if _needs_jobs_thread(call) else generate()
    on_finish.get()()
    return result


def _needs_jobs_thread(call: CompileCall) -> bool:
    if job_thread.awaited.get() is None:
        return False
    return call.inputs is None or side_effects.is_wrapped(call.source)


def _generate(call: CompileCall, options: Any) -> Run:
    source, backend = call.source, call.backend
    # By the wall clock, a front end would also take the time of those on other threads.
    started = time.thread_time()
    context = _new_context(call)
    takes_options = inspect.signature(backend.get_codegen_implementation).parameters
    functions = backend.get_codegen_implementation(*[options] if takes_options else [])
    arguments = [options, functions, backend.get_module_map(), context]
    with (
        setting(source_names.current, call.source_names),
        recorded_warnings.recording() as warnings,
        side_effects.observing(source, call.inputs_are_unchanged) as observed,
    ):
        try:
            module = source.make_ir(*[call.target] if _TAKES_TARGET else [], *arguments)
        except Exception as error:
            compiler.filter_traceback(error)
            raise
    installation.check_modules()
    text, microseconds = str(module), round((time.thread_time() - started) * 1e6)
    return Run(module, context, text, microseconds, warnings, _is_repeatable(call, observed, text))


def parse(call: CompileCall, source_ir: SourceIr) -> Any:
    """Parses the IR into the same module that the daemon's workers would get.

    A compile that is left to Triton gets the files' paths back, for its errors and its own cache.
    """
    text = source_ir.to_compile
    if cache_keys.forced.get() == cache_keys.STOCK:
        text = ir_text.with_files_renamed(text.decode(), call.source_names.path_of).encode()
    return ir_text.parse(text, _new_context(call))


def comparable(call: CompileCall, text: str) -> str:
    """The IR without the names of Inductor's modules, which differ between ranks."""
    if call.is_python and source_names.is_inductors(call.source.fn):
        return re.sub(r"(?<=\.compile_tasks\.)\w+", "", text)
    return text


def _pack(call: CompileCall, result: Run) -> bytes:
    """Makes the value that SourceIr reads. It may leave the module invalid."""
    texts = [result.text]
    if _needs_exact_ir() and ir_text.lacks_locations(result.text):
        texts.append(ir_text.generic_form(result.module, result.context))
    if not call.is_python:
        texts = [call.source_names.in_ir_file(call.source.path, text) for text in texts]
    value = "\0".join([json.dumps([result.microseconds, result.warnings or []]), *texts]).encode()
    # If the daemon fails, the job goes on from this IR.
    if call.is_python and not result.is_repeatable:
        call.unrepeatable_ir = SourceIr(value)
    return value


def _new_context(call: CompileCall) -> Any:
    context = ir.context()
    ir.load_dialects(context)
    call.backend.load_dialects(context)
    return context


def _is_repeatable(call: CompileCall, observed: side_effects.Observation, text: str) -> bool:
    if call.inputs is None:
        return False
    cause = observed.cause(text)
    # A function that the kernel calls may have changed an input, and so may another thread.
    if not call.inputs_are_unchanged():
        cause = "input that changes meanwhile"
    if cause:
        tally("unrecorded", cause)
    return not cause


def _needs_exact_ir() -> bool:
    """Only the Triton engine promises stock's output, and only it reads the generic form."""
    return engine() == "triton"
