"""Runs Triton's front end once for all the processes that need a kernel."""

import json
import time
from dataclasses import dataclass

from triton._C.libtriton import ir
from triton.compiler.compiler import filter_traceback

from .. import _daemon
from . import installation, recorded_warnings
from .order import Order


@dataclass
class FrontEndResult:
    ir: bytes
    microseconds_saved: int


def run_once(order: Order) -> FrontEndResult:
    value, found = _daemon.once(_daemon.key("front end 1", order.identity), lambda: _run(order))
    header, _, text = value.partition(b"\n")
    microseconds, warnings = json.loads(header)
    if found:
        recorded_warnings.replay(warnings)
    return FrontEndResult(text, microseconds if found else 0)


def _run(order: Order) -> bytes:
    started = time.perf_counter()
    backend, options = order.backend, order.options
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    functions, modules = backend.get_codegen_implementation(options), backend.get_module_map()
    with recorded_warnings.recording() as warnings:
        try:
            module = order.source.make_ir(order.target, options, functions, modules, context)
        except Exception as error:
            filter_traceback(error)
            raise
    installation.check_modules()
    header = json.dumps([round((time.perf_counter() - started) * 1e6), warnings])
    return f"{header}\n{module}".encode()
