"""Records the front end's warnings, so that a process that skips it still gets them.

`warnings.catch_warnings` would catch other threads' too, so Triton gets a stand-in for `warnings`.
"""

import builtins
import functools
import importlib
import sys
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from types import FrameType, ModuleType
from typing import Any

from .._patching import module_namespaces, setting
from . import source_names

# A message, the name of a built-in category, a file's name, a line and a module. The name is empty
# if it is that module's file.
Record = tuple[str, str, str, int, str]

_log: ContextVar[list[Record] | None] = ContextVar("cubind_warnings", default=None)


def recording() -> AbstractContextManager[list[Record]]:
    """Collects this thread's warnings, which are still issued as usual."""
    install_stand_ins()
    return setting(_log, [])


def install_stand_ins() -> None:
    """Puts the stand-in into Triton's modules."""
    importlib.import_module("triton.compiler.code_generator")
    _patch_modules(len(sys.modules))


def replay(records: list[Record]) -> None:
    """Issues the warnings for this process's files, which may not be where the recorder's were."""
    names = source_names.latest.get()
    for message, category, file, line, module in records:
        namespace = getattr(sys.modules.get(module), "__dict__", {})
        registry = namespace.setdefault("__warningregistry__", {})
        path = names.path_of(file) or namespace.get("__file__", module)
        warnings.warn_explicit(message, getattr(builtins, category), path, line, module, registry)


def _warn(message: Any, category: Any = None, stacklevel: int = 1, **rest: Any) -> None:
    kind = type(message) if isinstance(message, Warning) else category or UserWarning
    _record(str(message), kind, _place_of(sys._getframe(max(stacklevel, 1))))
    warnings.warn(message, category, max(stacklevel, 1) + 1, **rest)


def _warn_explicit(
    message: Any, category: Any, filename: str, lineno: int, *args: Any, **rest: Any
) -> None:
    if names := source_names.current.get():  # The front end knows a file only by its name.
        filename = names.path_of(filename)
    _record(str(message), category, (filename, lineno, ""))
    warnings.warn_explicit(message, category, filename, lineno, *args, **rest)


def _warn_once(stock: Callable[[str], None], message: str) -> None:
    _record(message, UserWarning, _place_of(sys._getframe(1)))
    with setting(_log, None):
        stock(message)


def _place_of(frame: FrameType) -> tuple[str, int, str]:
    return frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__", "")


def _record(message: str, kind: type, place: tuple[str, int, str]) -> None:
    built_in = next(base for base in kind.__mro__ if base.__module__ == "builtins").__name__
    path, line, module = place
    record = message, built_in, _name_of(path, module), line, module
    if (log := _log.get()) is not None and record not in log:
        log.append(record)


def _name_of(path: str, module: str) -> str:
    if (names := source_names.current.get()) and (name := names.find(path)):
        return name
    return "" if getattr(sys.modules.get(module), "__file__", None) == path else path


_stand_in = ModuleType("warnings")
vars(_stand_in).update(
    warn=_warn,
    warn_explicit=_warn_explicit,
    cubind_stand_in=True,
    __getattr__=functools.partial(getattr, warnings),
)


@functools.lru_cache(maxsize=1)
def _patch_modules(module_count: int) -> None:
    """Runs again whenever more modules have been imported."""
    for namespace in module_namespaces("triton."):
        if namespace.get("warnings") is warnings:
            namespace["warnings"] = _stand_in
        if namespace.get("warn") is warnings.warn:
            namespace["warn"] = _warn
    for namespace in module_namespaces("triton.language."):
        if hasattr(namespace.get("warn_once"), "cache_clear"):
            namespace["warn_once"] = functools.partial(_warn_once, namespace["warn_once"])
