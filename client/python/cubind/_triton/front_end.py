"""Gets a kernel's first IR. The front end runs once for all the processes that need it."""

import json
import re
import time
from typing import Any

from triton._C.libtriton import ir
from triton.compiler.compiler import filter_traceback

from .. import _daemon
from .._activation import engine
from . import installation, recorded_warnings
from .order import Order

_INVALID_ATTRIBUTE = "cubind_prints_generically"


class FirstIr:
    """Reads a value of the daemon's, whose parts are separated by zero bytes."""

    def __init__(self, value: bytes) -> None:
        header, *texts = value.split(b"\0")
        self.microseconds, self.warnings = json.loads(header)
        self.as_triton_prints_it, self.to_compile = texts[0], texts[-1]


def key(order: Order) -> bytes:
    return _daemon.key("front end 1", order.identity, _needs_exact_ir())


def run_once(order: Order) -> tuple[FirstIr, bool]:
    """Also says whether another process has run it."""
    value, found = _daemon.once(key(order), lambda: _run(order))
    return FirstIr(value), found


def read_file(order: Order) -> FirstIr:
    return FirstIr(_pack(order.source.module, order.source.context, 0, []))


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
    return _pack(module, context, round((time.perf_counter() - started) * 1e6), warnings)


def _pack(module: Any, context: Any, microseconds: int, warnings: object) -> bytes:
    parts = [json.dumps([microseconds, warnings]), text := str(module)]
    # The usual form leaves out the locations of loops' variables, and the generic one has them.
    if _needs_exact_ir() and ("scf.for" in text or "scf.while" in text):
        # Triton has no call for that form, but MLIR uses it for a module that does not verify.
        module.set_attr(_INVALID_ATTRIBUTE, ir.builder(context).get_unit_attr())
        parts.append(re.sub(rf"{_INVALID_ATTRIBUTE}(, )?", "", str(module)))
    return "\0".join(parts).encode()


def _needs_exact_ir() -> bool:
    """Only the Triton engine promises stock's output, and only it reads the generic form."""
    return engine() == "triton"
