"""Runs Triton's own compile in this process, bypassing the job's cache folder."""

import copy
import secrets
from collections.abc import Callable
from typing import Any

from .._patching import setting
from . import cache_keys, installation, job_cache
from .compile_call import CompileCall

# Triton's own `compile`, with the job's arguments. It optionally takes another source.
Stock = Callable[..., Any]


def compile(call: CompileCall, stock: Stock, module: Any = None) -> tuple[Any, dict[str, bytes]]:
    """Returns the kernel, and its files by extension. `module` is what the front end has made."""
    # A random key forces a miss, since a copy in the folder may be stale, damaged or overridden.
    with setting(cache_keys.forced, secrets.token_hex()):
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
