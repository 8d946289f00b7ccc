"""Notices that objects have changed, about a hundred times as fast as describing them again."""

import gc
import itertools
import operator
from collections.abc import Iterable
from types import FunctionType


class ChangeDetector:
    """Notices when a collection's member, or an attribute, is added, removed or replaced."""

    def __init__(self) -> None:
        self._collections: list[Iterable[object]] = []
        self._members: list[object] = []
        self._attributes = _Attributes()
        self._function_attributes = _Attributes()
        self._functions: dict[FunctionType, None] = {}
        self._referents: list[object] = []

    def add(self, collection: Iterable[object]) -> None:
        self._collections.append(collection)
        self._members += collection

    def add_attributes(self, owner: object, *names: str) -> None:
        """Of a function, only built-in attributes such as `__code__` can be watched."""
        if type(owner) is FunctionType:
            self._functions[owner] = None
            self._function_attributes.add(owner, names)
        else:
            self._attributes.add(owner, names)

    def has_changed(self) -> bool:
        members = list(itertools.chain.from_iterable(self._collections))
        return (
            _differ(members, self._members)
            or self._attributes.have_changed()
            or self._have_functions_changed()
        )

    def _have_functions_changed(self) -> bool:
        """Reading a function's code or defaults calls audit hooks, such as filelock's.

        So this first compares all that the functions refer to, which takes one call. That also
        changes when Python fills in an attribute on its first use.
        """
        referents = gc.get_referents(*self._functions)
        if _differ(referents, self._referents):
            if self._function_attributes.have_changed():
                return True
            self._referents = referents
        return False


class _Attributes:
    def __init__(self) -> None:
        self._owners: list[object] = []
        self._names: list[str] = []
        self._values: list[object] = []

    def add(self, owner: object, names: Iterable[str]) -> None:
        for name in names:
            if hasattr(owner, name):
                self._owners.append(owner)
                self._names.append(name)
                self._values.append(getattr(owner, name))

    def have_changed(self) -> bool:
        try:
            return _differ(list(map(getattr, self._owners, self._names)), self._values)
        except (AttributeError, ValueError):  # It has been deleted.
            return True


def _differ(now: list[object], before: list[object]) -> bool:
    return len(now) != len(before) or any(map(operator.is_not, now, before))
