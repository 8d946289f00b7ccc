"""Distinguishes the code that came with PyTorch from that of a job or another package."""

import functools
import sys
import threading
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType, FunctionType
from typing import Any

from .._wrappers import code_inside, implementations, is_code, module_of_class

# PyTorch, the packages that it imports names from, and cubind, whose wrappers change no code.
_OWN_PACKAGES = sys.stdlib_module_names | {
    *("torch", "torchgen", "functorch", "triton", "cubind", "typing_extensions", "sympy", "mpmath"),
    *("numpy", "networkx", "jinja2", "filelock", "optree", "opt_einsum", "tqdm", "tabulate"),
    *("packaging", "pybind11_builtins", "dill", "pydot", "yaml", "z3"),
}

_TRITON_JIT = "triton.runtime.jit"

# Tells objects apart as `id` does, but calls no audit hooks. Inductor's file locks install one,
# with which `id` is six times as slow, and a scan of PyTorch needs half a million addresses.
address = object.__hash__


def is_own(function: object, watch: Callable[[Iterable[object]], object] | None = None) -> bool:
    """Whether a callable, and each callable that it wraps, came with PyTorch.

    `watch` gets each collection to which a job can still add its own code.
    """
    if not _is_own_module(module_of(function)):
        return _is_in_threading(function)
    pending, seen = _wrapped_by(function), {}
    while pending:
        if address(current := pending.pop()) in seen:
            continue
        if not _is_own_module(module_of(current)):
            if _is_in_threading(current):
                continue
            return False
        if watch and (registered := implementations(current)):
            watch(registered)
        seen[address(current)] = current
        pending += _wrapped_by(current)
    return True


def module_of(value: Any) -> str:
    """Where the code is. functools.wraps changes a function's __module__, but not its globals."""
    kind = type(value)
    if kind is FunctionType:
        return str(value.__globals__.get("__name__") or _generator_of(value))
    if kind is BuiltinFunctionType:
        return str(value.__module__ or type(value.__self__).__module__)
    if issubclass(kind, type):
        return str(value.__module__)
    return "a mock" if kind.__module__ == "unittest.mock" else module_of_class(kind)


def name_of(function: Any) -> str:
    """A unique name for one of PyTorch's functions, which is the same in every process."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    code = getattr(function, "__code__", None)
    name = getattr(function, "__qualname__", type(function).__name__)
    return f"{module_of(function)}.{name}:{code and code.co_firstlineno}"


def _generator_of(function: FunctionType) -> str | None:
    """Inductor makes two kinds of function with exec, in namespaces that have no name."""
    if hasattr(function, "clear_cache"):
        return "torch._inductor.utils"
    return "torch._inductor.ops_handler" if function.__code__.co_names == ("_default",) else None


@functools.cache
def _is_own_module(name: str) -> bool:
    return name.partition(".")[0] in _OWN_PACKAGES or name.startswith("namedtuple_")


def _is_in_threading(value: object) -> bool:
    """Profilers replace `threading.Lock` and its kin, which PyTorch then imports by name."""
    return any(value is member for member in vars(threading).copy().values())


def _wrapped_by(value: Any) -> list[object]:
    if type(value).__module__ == _TRITON_JIT:
        return list(filter(is_code, [getattr(value, "fn", None)]))
    return code_inside(value)
