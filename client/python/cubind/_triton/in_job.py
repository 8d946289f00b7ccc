"""Runs Triton's own compile in this process, bypassing the job's cache folder."""

import copy
import functools
import secrets
from collections.abc import Callable
from typing import Any

from triton.compiler import compiler

from .._patching import Function, setting, wrap
from . import assembler, cache_keys, installation, ir_text, job_cache, source_names
from .compile_call import CompileCall

# Triton's own `compile`, with the job's arguments. It optionally takes another source.
Stock = Callable[..., Any]


def compile(call: CompileCall, stock: Stock, module: Any = None) -> tuple[Any, dict[str, bytes]]:
    """Returns the kernel, and its files by extension. `module` is what the front end has made."""
    _install()
    # A random key forces a miss, since a copy in the folder may be stale, damaged or overridden.
    with (
        setting(cache_keys.forced, secrets.token_hex()),
        setting(source_names.current, call.source_names),
    ):
        kernel = resume(call, stock, module) if call.is_python else stock()
    installation.check_files()
    return kernel, job_cache.read(call, kernel.hash)


def resume(call: CompileCall, stock: Stock, module: Any) -> Any:
    """Runs Triton's own compile on a module that the front end has already made."""
    source = copy.copy(call.source)
    source.make_ir = lambda *_: module
    kernel = stock(source)
    kernel.src = call.source
    return kernel


@functools.cache
def _install() -> None:
    assembler.keep_from_sources()
    wrap(compiler.IRSource, "make_ir", _read_ir_file)


def _read_ir_file(stock: Function, source: Any, *args: Any) -> Any:
    """An operation without a location of its own has the file's path, which becomes its name."""
    module, names = stock(source, *args), source_names.current.get()
    if not names or names.are_absolute:
        return module
    text = ir_text.generic_form(module, module.context)
    return ir_text.parse(names.in_ir_file(source.path, text).encode(), module.context)
