"""Identifies one of the job's callables by its code alone, when its state cannot be part of a key.

A profiler's wrapper has counters, and a benchmark has tensors. They differ in every process.
"""

from types import FunctionType
from typing import Any

from .._wrappers import code_inside
from .description import Description
from .patches import is_shipped

_METHODS_OF_A_WRAPPER = ("__call__", "__enter__", "__exit__")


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
            self.note(kind.__qualname__)  # Its methods may be written in C.
            for name in _METHODS_OF_A_WRAPPER:
                self.add_callable(getattr(kind, name, None))
        for inner in code_inside(value):
            self.add_callable(inner)

    def add_object(self, value: Any) -> None:
        self.note(repr(value))  # One of the rarer constants in code, such as a complex number.
