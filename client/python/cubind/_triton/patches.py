"""Distinguishes Triton's own code from what a job has put in its place."""

import functools
import sys
import weakref
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import triton
from triton._C import libtriton

from .._wrappers import code_inside, implementations, is_code, module_of_class
from . import installation
from .change_detector import ChangeDetector

_SHIPPED = {*sys.stdlib_module_names, "cubind", "pybind11_builtins", "nanobind", "triton"}
# Triton has none of these, so one is a patch even if it holds only Triton's functions.
_ONLY_IN_PATCHES = (
    SimpleNamespace,
    functools.partialmethod,
    functools.singledispatchmethod,
    *weakref.ProxyTypes,
)


def is_shipped(value: Any) -> bool:
    """Whether the value's code, and any that it wraps, came with Triton, Python or cubind."""
    parts = [value]
    for part in parts:
        if not _has_shipped_code(part):
            return False
        # language.py describes what Triton's own decorators wrap.
        if type(part) is not FunctionType or not _is_tritons(part.__globals__):
            parts += [new for new in code_inside(part) if not any(new is old for old in parts)]
    return True


def _has_shipped_code(value: Any) -> bool:
    """A function's own `__module__` says nothing, since `functools.wraps` copies it.

    Nor does `isinstance`, which takes a proxy for the object behind it.
    """
    kind = type(value)
    if kind is FunctionType:
        if implementations(value):  # Triton has no such function, and a job can add to one later.
            return False
        module, file = value.__globals__.get("__name__"), value.__code__.co_filename
        if _is_tritons(value.__globals__):  # Dataclasses compile their methods from strings.
            return file.startswith("<") or installation.is_inside(file)
    elif issubclass(kind, ModuleType):
        module = value.__name__
        if sys.modules.get(module) is not value and "cubind_stand_in" not in vars(value):
            return _is_tritons(vars(value))
    elif issubclass(kind, type):
        module = module_of_class(value)
        if module.partition(".")[0] not in _SHIPPED:
            return module_of(value) is not None
    elif issubclass(kind, _ONLY_IN_PATCHES):
        return False
    else:
        module = module_of_class(kind)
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
                is_patched |= _may_hold_code(member) and not is_shipped(member)
                is_patched |= _is_misplaced(name, member)
        last = _last = changes, is_patched
    return last[1]


def _may_hold_code(member: object) -> bool:
    return is_code(member) or isinstance(member, (ModuleType, SimpleNamespace))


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
