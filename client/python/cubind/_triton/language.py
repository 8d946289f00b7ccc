"""Describes Triton's front end as it is in memory, where a job may have changed it.

The fingerprint covers Triton's files. This covers patches, such as `tl.tensor.__add__ = ...`.
"""

import functools
import importlib
import pkgutil
import sys
from collections.abc import Collection
from types import FunctionType, ModuleType
from typing import Any

from triton.runtime import jit

from .. import _patching
from . import installation, side_effects
from .change_detector import ChangeDetector
from .description import PLAIN_TYPES, Description, Unrecordable
from .patches import is_shipped

# Both `triton.jit` and `triton.constexpr_function` functions.
JitCallable: Any = getattr(jit, "JITCallable", jit.JITFunction)

_PACKAGES = ("triton.language", "triton.experimental.gluon.language")
_MODULES = ("triton.compiler.code_generator", "triton._utils")
_CALLED_BY_THE_FRONT_END = ("ConstexprFunction", "BoundConstexprFunction")
_PATCHED = "patched Triton"
_WRAPPED_FUNCTION = {
    staticmethod: "__func__",
    classmethod: "__func__",
    property: "fget",
    functools.cached_property: "func",
}


class Language(Description):
    def __init__(self, modules: list[ModuleType]) -> None:
        super().__init__()
        self._modules = {module.__name__ for module in modules}
        self._own: set[int] = set()
        self._owners: list[object] = []
        self.changes = ChangeDetector()
        self.failure: str | None = None
        try:
            for module in modules:
                self.add(module)
        except Unrecordable as error:
            self.failure = str(error)
        self.fingerprint = self.digest()
        # The digest does not fully cover these attributes' values, as after `tl.tensor.os = os`.
        self.foreign_attributes = {
            name
            for owner in self._owners
            for name, value in list(vars(owner).items())
            if not self._is_own(value)
        }

    def index_of(self, value: object) -> int | None:
        """The number that this digest gave to one of the language's own functions or classes."""
        return self._seen[id(value)][0] if id(value) in self._own else None

    def index_of_instance(self, value: object) -> int | None:
        """The same for an object such as `tl.float32`."""
        return self._seen.get(id(value), (None,))[0]

    def add_items(self, kind: str, items: Collection[object]) -> None:
        if kind in ("list", "dict", "values", "set"):
            self.changes.add(items)
        super().add_items(kind, sorted(items, key=repr) if kind.endswith("set") else items)

    def add_attributes(self, owner: object) -> None:
        self._owners.append(owner)
        self.changes.add(vars(owner).values())
        super().add_attributes(owner)

    def add_object(self, value: Any) -> None:
        if not is_shipped(value):
            raise Unrecordable(_PATCHED)
        if isinstance(value, ModuleType):
            self.note("module", value.__name__)
            if value.__name__ in self._modules:
                self._add_members(value)
        elif isinstance(value, JitCallable):
            self._own.add(id(value))
            self.add_items(type(value).__name__, [value.src, getattr(value, "noinline", None)])
            self.changes.add_attributes(value, "src", "noinline")
            self.add(value.fn)
        elif isinstance(value, FunctionType):
            module, code = value.__globals__.get("__name__"), value.__code__
            self.note("function", module, code.co_name, code.co_firstlineno)
            self.changes.add_attributes(value, "__code__")
            if module == _patching.__name__:  # What cubind has wrapped may be the job's patch.
                self.add(value.__wrapped__)  # type: ignore[attr-defined]
            elif module in self._modules:
                self._own.add(id(value))
                self.add_bound_values(value)
                self.changes.add_attributes(value, "__defaults__", "__kwdefaults__")
                for cell in value.__closure__ or ():
                    self.changes.add_attributes(cell, "cell_contents")
        elif isinstance(value, type):
            self.note("class", value.__module__, value.__qualname__)
            if value.__module__ in self._modules or value.__name__ in _CALLED_BY_THE_FRONT_END:
                self._own.add(id(value))
                self.add_attributes(value)
        else:
            self.add(type(value))
            if id(type(value)) in self._own and hasattr(value, "__dict__"):
                self.add_attributes(value)
            elif callable(value):
                self.note(getattr(value, "__qualname__", None))

    def _is_own(self, value: Any) -> bool:
        """Whether the digest covers the whole value."""
        kind = type(value)
        if kind in (tuple, list, set, frozenset, dict):
            return all(map(self._is_own, [*value, *(value.values() if kind is dict else [])]))
        if kind in _WRAPPED_FUNCTION:
            return self._is_own(getattr(value, _WRAPPED_FUNCTION[kind]))
        is_plain = kind in PLAIN_TYPES or kind is float or kind.__module__.startswith("triton._C.")
        return is_plain or id(value) in self._own or id(kind) in self._own

    def _add_members(self, module: ModuleType) -> None:
        self.changes.add(vars(module).values())
        for name, value in sorted(vars(module).items()):
            # side_effects.py checks that a wrapper of `ast_to_ttir` only observes.
            if not name.startswith("__") and name != "ast_to_ttir" and value is not sys.modules:
                self.note(module.__name__, name)
                self.add(value)


_last: Language | None = None


def current() -> Language:
    """Raises Unrecordable if some of the front end is not Triton's own."""
    global _last
    if (language := _last) is None or language.changes.has_changed():
        modules = _modules()
        side_effects.install_stand_ins()
        language = _last = Language(modules)
    if language.failure:
        raise Unrecordable(language.failure)
    return language


def latest() -> Language:
    """The one that the last key was made with. It saves `current`'s check, for a mere report."""
    return _last if _last and not _last.failure else current()


@functools.cache
def _modules() -> list[ModuleType]:
    """Imports all the front end's modules, so that the digest does not depend on earlier use."""
    names = list(filter(installation.has_module, _MODULES))
    for package in filter(installation.has_module, _PACKAGES):
        folders = importlib.import_module(package).__path__
        names += [package, *(m.name for m in pkgutil.walk_packages(folders, f"{package}."))]
    return list(map(importlib.import_module, names))
