"""Sorts Triton's settings into those that travel with a request and those that cannot."""

import functools
import os
import re
import sys
from types import FunctionType
from typing import Any

import triton

from . import installation

_GROUPS = [
    getattr(triton.knobs, name)
    for name in ("compilation", "language", "nvidia", "amd")
    if hasattr(triton, "knobs")
]
# Read by Triton's C++, or by a Triton that has no `knobs`, and missing from its own keys.
_UNDECLARED = {
    "AMDGCN_ENABLE_DUMP",
    "DISABLE_PTXAS_OPT",
    "MLIR_ENABLE_DIAGNOSTICS",
    "MLIR_ENABLE_REMARK",
    "NVPTX_ENABLE_DUMP",
    "TRITON_ALLOW_NON_CONSTEXPR_GLOBALS",
    "TRITON_ALWAYS_COMPILE",
    "TRITON_F32_DEFAULT",
    "TRITON_KERNEL_DUMP",
    "TRITON_KERNEL_OVERRIDE",
    "TRITON_PLUGIN_PATHS",
    "TRITON_REPRODUCER_PATH",
    "USE_IR_LOC",
}
# These reach a request as options or by content, or change no code.
_ACCOUNTED_FOR = re.compile(
    r"PTXAS_OPTIONS|TRITON_(STORE_BINARY_ONLY|FRONT_END_DEBUGGING"
    r"|(PTXAS.*|LIBDEVICE|CUOBJDUMP|NVDISASM|LIBCUDA|LIBHIP)_PATH)"
)
# These print, write or load something, in the process that compiles.
_LOCAL = re.compile(r"DUMP|TIMING|DEBUG|PLUGIN|_PATH|_MIR|KERNEL_OVERRIDE|ALWAYS_COMPILE|IR_LOC")
_OFF = ("", "0", "false", "off", "n", "no")

_DECLARED = {knob.key for group in _GROUPS for knob in group.knob_descriptors.values()}
_NAMES = {name for name in _DECLARED | _UNDECLARED if not _ACCOUNTED_FOR.fullmatch(name)}


def travelling(env_vars: dict[str, str]) -> dict[str, str] | None:
    """The knobs that change code, or None if only this process can compile as it is set up.

    `env_vars` is from Triton's `get_cache_invalidating_env_vars`.
    """
    if _has_hooks() or _has_patched_back_end():
        return None
    if any(_differs_from_variable(group, name) for group in _GROUPS for name in vars(group)):
        return None
    values = {name: os.environ[name] for name in _NAMES if name in os.environ}
    values |= env_vars
    if any(_LOCAL.search(name) and value.lower() not in _OFF for name, value in values.items()):
        return None
    return {name: values[name] for name in sorted(values) if not _LOCAL.search(name)}


def stores_binary_only() -> bool:
    return bool(_GROUPS) and triton.knobs.compilation.store_binary_only


def _differs_from_variable(group: Any, attribute: str) -> bool:
    """Assigning to a knob also sets its variable, unless the job has turned that off."""
    name = getattr(vars(type(group)).get(attribute), "key", "")
    return name in _NAMES and triton.knobs.toenv(vars(group)[attribute]) != (os.getenv(name),)


def _has_hooks() -> bool:
    """Profilers and sanitizers add passes that exist only in this process."""
    runtime = triton.knobs.runtime if _GROUPS else None
    return bool(
        getattr(runtime, "add_stages_inspection_hook", None)
        or getattr(sys.modules.get("triton._instrumentation"), "_callbacks", None)
        or any(getattr(compiler, "instrumentation", None) for compiler in _own_compilers())
    )


def _has_patched_back_end() -> bool:
    return any(_has_foreign_code(*filter(_is_function, vars(c).values())) for c in _own_compilers())


def _is_function(member: object) -> bool:
    return isinstance(member, (FunctionType, staticmethod))


@functools.lru_cache(maxsize=8)
def _has_foreign_code(*functions: Any) -> bool:
    codes = (getattr(getattr(f, "__func__", f), "__code__", None) for f in functions)
    return not all(code and installation.is_inside(code.co_filename) for code in codes)


def _own_compilers() -> list[Any]:
    return [
        backend.compiler
        for backend in triton.backends.backends.values()
        if is_own(backend.compiler)
    ]


def is_own(compiler: type) -> bool:
    """Whether a back end's class came with Triton, and so exists in the daemon's workers too."""
    return compiler.__module__.startswith("triton.backends.")
