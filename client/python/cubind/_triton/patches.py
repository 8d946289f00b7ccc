"""Distinguishes Triton's own code from what a job has put in its place."""

import functools
import sys
from collections.abc import Iterator, Mapping
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import triton
from triton._C import libtriton

from . import installation
from .change_detector import ChangeDetector

_SHIPPED = {*sys.stdlib_module_names, "cubind", "pybind11_builtins", "nanobind", "triton"}


def is_shipped(value: Any) -> bool:
    """Whether the value's code came with Triton, with Python or with cubind.

    A function's own `__module__` says nothing, since `functools.wraps` copies it.
    """
    if isinstance(value, FunctionType):
        module, file = value.__globals__.get("__name__"), value.__code__.co_filename
        if _is_tritons(value.__globals__):  # Dataclasses compile their methods from strings.
            return file.startswith("<") or installation.is_inside(file)
    elif isinstance(value, ModuleType):
        module = value.__name__
        if sys.modules.get(module) is not value and "cubind_stand_in" not in vars(value):
            return _is_tritons(vars(value))
    elif isinstance(value, type):
        module = value.__module__
        if str(module).partition(".")[0] not in _SHIPPED:
            return module_of(value) is not None
    elif isinstance(value, (MethodType, staticmethod, classmethod)):
        return is_shipped(value.__func__)
    elif isinstance(value, functools.partial):
        return all(map(is_shipped, filter(callable, [value.func, *value.args])))
    elif type(value).__name__ == "_lru_cache_wrapper":
        return is_shipped(value.__wrapped__)
    else:
        module = type(value).__module__
        if isinstance(value, SimpleNamespace):
            return False
    # A mock is made of the standard library's code, but does whatever it was told to.
    return str(module).partition(".")[0] in _SHIPPED - {"unittest"}


def own_compilers() -> list[Any]:
    return [b.compiler for b in triton.backends.backends.values() if is_own(b.compiler)]


def is_own(compiler: type) -> bool:
    """Whether a back end's class came with Triton, and so exists in the daemon's workers too."""
    return module_of(compiler) is not None


def module_of(kind: type) -> dict[str, Any] | None:
    """The namespace of the module of Triton's that defines the class, if one does.

    Triton 3.2 leaves its back ends out of `sys.modules`, so this asks the class's methods.
    """
    for method in list(vars(kind).values()):
        namespace = method.__globals__ if isinstance(method, FunctionType) else {}
        if namespace.get(kind.__name__) is kind and _is_tritons(namespace):
            return namespace
    return None


def _is_tritons(namespace: Mapping[str, Any]) -> bool:
    return installation.is_inside(namespace.get("__file__") or "")


_last: tuple[ChangeDetector, bool] | None = None


def back_end_is_patched() -> bool:
    """Whether the job has replaced a function that the daemon's workers would run unchanged."""
    global _last
    if (last := _last) is None or last[0].has_changed():
        changes, is_patched = ChangeDetector(), False
        for namespace in _back_end_namespaces():
            changes.add(namespace.values())
            for name, member in list(namespace.items()):
                if isinstance(member, FunctionType):
                    changes.add_attributes(member, "__code__")
                is_patched |= _is_code(member) and not is_shipped(member)
                is_patched |= _is_misplaced(name, member)
        last = _last = changes, is_patched
    return last[1]


def _is_code(member: object) -> bool:
    return callable(member) or isinstance(member, (ModuleType, SimpleNamespace, classmethod))


def _is_misplaced(name: str, member: Any) -> bool:
    """Whether one of Triton's functions has replaced another. Private names may be aliases."""
    if name.startswith("_") or isinstance(member, type) or not callable(member):
        return False
    return bool(getattr(member, "__name__", name) != name)


def _back_end_namespaces() -> Iterator[Mapping[str, Any]]:
    for compiler in own_compilers():
        yield from (vars(compiler), module_of(compiler) or {})
    yield from _with_descendants(libtriton)


def _with_descendants(module: ModuleType) -> Iterator[Mapping[str, Any]]:
    yield vars(module)
    for member in list(vars(module).values()):
        if isinstance(member, type):
            yield vars(member)
        elif isinstance(member, ModuleType) and member.__name__.startswith(f"{module.__name__}."):
            yield from _with_descendants(member)
