"""Changes other packages' modules, whether they are imported before or after this one."""

import contextlib
import functools
import importlib.util
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

Function = Callable[..., Any]
_T = TypeVar("_T")


class _ImportWatcher:
    """An import hook that runs actions before and after the usual loader executes a module."""

    def __init__(self) -> None:
        self.actions: dict[str, list[Callable[[ModuleType], None]]] = defaultdict(list)
        self.early_actions: dict[str, list[Callable[[], None]]] = defaultdict(list)
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_watched = name in self.actions or name in self.early_actions
        if not is_watched or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching.discard(name)
        if spec and spec.loader and spec.has_location:
            wrap(spec.loader, "exec_module", self._execute)
        return spec

    def _execute(self, stock: Function, module: ModuleType) -> None:
        for early_action in self.early_actions.pop(module.__name__, []):
            early_action()
        stock(module)
        for action in self.actions.pop(module.__name__, []):
            action(module)


_watcher = _ImportWatcher()


def when_imported(name: str, action: Callable[[ModuleType], None]) -> None:
    if module := sys.modules.get(name):
        action(module)
        return
    _installed_watcher().actions[name].append(action)


def when_import_begins(name: str, action: Callable[[], None]) -> None:
    if name in sys.modules:
        action()
        return
    _installed_watcher().early_actions[name].append(action)


def _installed_watcher() -> _ImportWatcher:
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
    return _watcher


def wrap(owner: Any, name: str, wrapper: Function) -> None:
    """Makes calls of `owner.name(...)` go to `wrapper(stock, ...)`.

    A module's function is also replaced in the modules that have imported it by name.
    """
    stock = getattr(owner, name)
    wrapped = _wrapped(stock, wrapper)
    if isinstance(owner, ModuleType):
        for namespace in module_namespaces():
            if namespace.get(name) is stock:
                namespace[name] = wrapped
    else:
        setattr(owner, name, wrapped)


def wrap_class_method(owner: type, name: str, wrapper: Function) -> None:
    """Makes calls of `owner.name(...)` go to `wrapper(stock, cls, ...)`, also on an instance."""
    setattr(owner, name, classmethod(_wrapped(vars(owner)[name].__func__, wrapper)))


def _wrapped(stock: Function, wrapper: Function) -> Function:
    @functools.wraps(stock)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(stock, *args, **kwargs)

    return wrapped


@contextlib.contextmanager
def setting(variable: ContextVar[Any], value: _T) -> Iterator[_T]:
    """Passes a value to a wrapper further down the stack, past the other package's frames."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def module_namespaces(prefix: str = "") -> list[dict[str, Any]]:
    """The namespaces of loaded modules, except lazy ones, which would load if inspected."""
    modules = sys.modules.copy().items()
    return [vars(m) for name, m in modules if name.startswith(prefix) and type(m) is ModuleType]
