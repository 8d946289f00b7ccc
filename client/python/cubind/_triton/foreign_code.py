"""Identifies one of the job's callables by its code alone, when its state cannot be part of a key.

A profiler's wrapper has counters, and a benchmark has tensors. They differ in every process.
"""

import inspect
from collections.abc import Collection
from types import FunctionType
from typing import Any

from .._interruption import ignoring_failure
from .._wrappers import code_inside
from .description import Description
from .patches import is_shipped

_METHODS_OF_A_WRAPPER = ("__call__", "__enter__", "__exit__")
# `functools.update_wrapper` sets the first, and the proxies of the package wrapt have both.
_FUNCTIONS_OF_A_WRAPPER = ("__wrapped__", "_self_wrapper")


def digest(*callables: object) -> str:
    """Also covers the functions that they wrap."""
    code = _Code()
    for each in callables:
        code.add_callable(each)
    return code.digest()


class _Code(Description):
    def __init__(self) -> None:
        super().__init__()
        self._visited: dict[int, object] = {}

    def add_callable(self, value: Any) -> None:
        if id(value) in self._visited:
            return
        self._visited[id(value)] = value
        if (kind := type(value)) is FunctionType:
            if not is_shipped(value):
                self.add(value.__code__)
        elif not is_shipped(kind):
            self._add_foreign_object(value)
        for inner in code_inside(value):
            self.add_callable(inner)

    def _add_foreign_object(self, value: object) -> None:
        """Avoids `getattr`, for which a mock would make another mock, without end."""
        self.note(type(value).__qualname__)  # Its methods may be written in C.
        parts = [inspect.getattr_static(type(value), name, None) for name in _METHODS_OF_A_WRAPPER]
        for name in _FUNCTIONS_OF_A_WRAPPER:
            with ignoring_failure():
                parts.append(object.__getattribute__(value, name))
        for part in parts:
            self.add_callable(part)

    def add_items(self, kind: str, items: Collection[object]) -> None:
        """The order of a set of strings differs between processes."""
        super().add_items(kind, sorted(items, key=repr) if kind == "frozenset" else items)

    def add_object(self, value: Any) -> None:
        self.note(repr(value))  # One of the rarer constants in code, such as a complex number.
