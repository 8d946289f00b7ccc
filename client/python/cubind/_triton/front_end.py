"""Gets a kernel's first IR. The front end runs once for all the processes that need it."""

import json
import re
import time
from dataclasses import dataclass
from typing import Any

from triton._C.libtriton import ir
from triton.compiler.compiler import filter_traceback

from .. import _daemon
from . import installation, recorded_warnings
from .order import Order

_INVALID_ATTRIBUTE = "cubind_prints_generically"


@dataclass
class FirstIr:
    kind: str
    # As Triton prints it, and in a form from which nothing is missing.
    text: bytes
    exact_text: bytes
    microseconds_saved: int = 0


def first_ir(order: Order) -> FirstIr:
    if not order.is_python:
        text, generic = _print(order.source.module, order.source.context)
        return FirstIr(order.source.ext, text, generic or text)
    value, found = _daemon.once(_daemon.key("front end 1", order.identity), lambda: _run(order))
    header, text, generic = value.split(b"\0")
    microseconds, warnings = json.loads(header)
    if found:
        recorded_warnings.replay(warnings)
    return FirstIr("source", text, generic or text, microseconds if found else 0)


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
    return b"\0".join([header.encode(), *_print(module, context)])


def _print(module: Any, context: Any) -> tuple[bytes, bytes]:
    """The usual form and, if that leaves out the locations of loops' variables, the generic one."""
    text = str(module)
    if "scf.for" not in text and "scf.while" not in text:
        return text.encode(), b""
    # Triton has no call for that form, but MLIR uses it for a module that does not verify.
    module.set_attr(_INVALID_ATTRIBUTE, ir.builder(context).get_unit_attr())
    return text.encode(), re.sub(rf"\b{_INVALID_ATTRIBUTE}\b(, )?", "", str(module)).encode()
