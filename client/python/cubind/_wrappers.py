"""Finds the code inside a wrapper.

A job can patch with nothing but the standard library's wrappers, such as `functools.partialmethod`
or a context manager used as a decorator. What they hold then tells whose code will run.
"""

import contextlib
import functools
import gc
import inspect
from collections.abc import Callable, Collection
from types import (
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
)
from typing import Any

_FIELDS = (GetSetDescriptorType, MemberDescriptorType)
# They keep the function as `func`, as does what a `contextlib.contextmanager` returns.
_FUNCTION_HOLDERS = (functools.cached_property, contextlib.ContextDecorator)
_DISPATCH_CODE = functools.singledispatch(repr).dispatch.__code__


def is_code(value: object) -> bool:
    """Whether it can be called, or runs code when it is read from an instance."""
    return callable(value) or hasattr(type(value), "__get__") and type(value) not in _FIELDS


def code_inside(value: object) -> list[object]:
    """The code that the value holds directly."""
    kind: type = type(value)
    is_hashable = type(kind).__hash__ is not None  # A metaclass may have only `__eq__`.
    read = _reader_for(kind) if is_hashable else None
    return list(filter(is_code, held)) if read and (held := read(value)) else []


def implementations(value: Any) -> Collection[object]:
    """What is registered with a `functools.singledispatch`, if the value is its inner `dispatch`.

    The result is a view, so it shows later registrations too.
    """
    if type(value) is not FunctionType or value.__code__ is not _DISPATCH_CODE:
        return ()
    # The outer function has a `registry` attribute, but what it wraps can overwrite that.
    registry: dict[type, object] = inspect.getclosurevars(value).nonlocals["registry"]
    return registry.values()


def module_of_class(kind: type) -> str:
    """A class in C that names no module claims `builtins`, as the proxies of wrapt 1.17 do."""
    module = str(kind.__module__)
    return "a proxy" if module == "builtins" and _is_proxy(kind) else module


def _is_proxy(kind: type) -> bool:
    return any("__class__" in vars(base) for base in kind.__mro__ if base is not object)


@functools.cache
def _reader_for(kind: type) -> Callable[[Any], list[object]] | None:
    """Chosen once for each class, since a scan of PyTorch asks about 90,000 values."""
    if kind is FunctionType:
        return _held_by_function
    if issubclass(kind, (MethodType, classmethod, staticmethod)):
        return lambda method: [method.__func__]
    if kind is MethodWrapperType:  # Such as a function's `__get__`.
        return lambda method: [method.__self__]
    if issubclass(kind, property):
        return lambda accessors: [accessors.fget, accessors.fset]
    if issubclass(kind, (functools.partial, functools.partialmethod)):
        return lambda partial: [partial.func, *partial.args, *partial.keywords.values()]
    if issubclass(kind, _FUNCTION_HOLDERS):
        return lambda holder: [getattr(holder, "func", None)]
    if issubclass(kind, functools.singledispatchmethod):
        return lambda method: [method.dispatcher]
    if kind is functools._lru_cache_wrapper:
        return lambda cached: [cached.__wrapped__]
    return None


def _held_by_function(function: Any) -> list[object]:
    held = [function.__wrapped__] if hasattr(function, "__wrapped__") else []
    if cells := function.__closure__:
        held += gc.get_referents(*cells)  # Unlike `cell_contents`, it accepts an empty cell.
        held += implementations(function)
    return held
