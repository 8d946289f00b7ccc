"""Reports the hits and misses of FxGraphCache and AOTAutogradCache, with their times."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from .._client import Kind
from .._patching import Function, setting, wrap
from .._work import Work, listed
from . import key_inputs, unshared


@dataclass
class _Load:
    """One look-up of a graph, and the compile that may follow it."""

    work: Work
    key: str = ""
    # The daemon's key for the entry, once that has been fetched or published.
    slot: bytes = b""
    fetched: Any = None
    # The microseconds until the key was there. AOTAutograd leaves them out of an entry's cost.
    keying: int = 0


_current: ContextVar[_Load | None] = ContextVar("cubind_graph_load", default=None)
# The graph whose key this thread has just made, until it is looked up.
_keyed_module: ContextVar[Any] = ContextVar("cubind_keyed_graph", default=None)
# The look-ups that missed, by PyTorch's key, until their entries are saved.
_missed: dict[str, _Load] = {}


def watch_fx_graphs(cache: Any) -> None:
    """Call this and `watch_autograd_graphs` last, so that their wrappers are the outermost."""
    wrap(cache, "prepare_key", _prepare_key)
    wrap(cache, "load_with_key", _load_fx_graph)
    wrap(cache, "_save_graph", _save)


def watch_autograd_graphs(cache: Any) -> None:
    wrap(cache, "try_load", _load_autograd_graph)
    wrap(cache, "save", _save)


def note_look_up(key: str) -> list[int] | None:
    """Returns the list for `_daemon.find` to note origins in."""
    if (load := _current.get()) and not load.key:
        load.key, load.keying = key, load.work.elapsed()
    return load.work.origins if load else None


def note_fetched(slot: bytes, entry: Any) -> None:
    if load := _current.get():
        load.slot, load.fetched = slot, entry


def note_published(key: str, slot: bytes) -> None:
    if load := _missed.get(key):
        load.slot = slot


def _prepare_key(stock: Function, gm: Any, *args: Any, **kwargs: Any) -> Any:
    result = stock(gm, *args, **kwargs)
    _keyed_module.set(gm if result[0] else None)
    return result


def _load_fx_graph(
    stock: Function, key: str, key_lines: list[str], inputs: Any, *args: Any, **kwargs: Any
) -> Any:
    module = _keyed_module.get()
    _keyed_module.set(None)
    is_backward = kwargs.get("is_backward", len(args) > 2 and args[2])
    work = Work(Kind.GRAPH, key_inputs.name_of_graph(is_backward))
    with setting(_current, _Load(work, key)) as load:
        result = stock(key, key_lines, inputs, *args, **kwargs)
    if result[0] is None and module is not None:
        described = listed(lambda: key_inputs.of_graph(module, inputs, key_lines))
        work.describe, _missed[key] = described.copy, load
    elif result[0] is not None and (entry := load.fetched) is not None:
        work.name, described = vars(entry).get("cubind_inputs", (work.name, []))
        work.describe = described.copy
        work.hit(load.slot, (entry._time_taken_ns or 0) // 1000)
    return result


def _load_autograd_graph(stock: Function, *args: Any, **kwargs: Any) -> Any:
    with setting(_current, _Load(Work(Kind.TRACE, key_inputs.name_of_graph(False)))) as load:
        result = stock(*args, **kwargs)
    # PyTorch 2.16 also returns a configuration.
    if (result[0] if isinstance(result, tuple) else result) is None:
        _missed[load.key] = load
    elif (entry := load.fetched) is not None:
        nanoseconds = entry.forward_time_taken_ns + entry.backward_time_taken_ns
        load.work.hit(load.slot, load.keying + nanoseconds // 1000)
    return result


def _save(stock: Function, key: str, entry: Any, *args: Any, **kwargs: Any) -> Any:
    if (load := _missed.get(key)) is None:
        return stock(key, entry, *args, **kwargs)
    work, duration = load.work, None
    if work.kind == Kind.TRACE:  # It is saved after the backward graph, which may come much later.
        duration = load.keying + entry.forward_time_taken_ns // 1000
    elif key not in unshared.causes:  # A recording of a later hit needs this.
        vars(entry)["cubind_inputs"] = work.name, list(work.describe())
    try:
        result = stock(key, entry, *args, **kwargs)
    finally:
        _missed.pop(key, None)
    if load.slot:
        work.made(load.slot, duration=duration)
    else:
        cause = unshared.causes.get(key, "the job's choice of caches")
        work.made(key.encode(), f"graphs are not shared for this cause: {cause}", duration)
    return result
