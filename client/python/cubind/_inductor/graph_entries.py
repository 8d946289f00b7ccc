"""Mirrors the entries of FxGraphCache and AOTAutogradCache in the daemon."""

import logging
import pickle
from collections.abc import Callable, Iterator
from typing import Any

from .. import _daemon
from .._interruption import ignoring_failure, is_from_signal_handler
from .._patching import Function, wrap
from .._report import warn_once
from . import donated_buffers, graph_keys, graph_labels, graph_reports, isolation, release, unshared
from .graph_labels import Label

# An entry, its pickled form, and whether it counts as a hit of the local cache.
Candidate = tuple[Any, bytes, bool]

_MAX_SLOTS = 64
# This is in the metadata of a kernel that Triton compiled because the native engine crashed or hit
# a limit. An entry bundles the metadata of its kernels, whichever process compiled them.
_NATIVE_FAILURE_MARK = b'"after_native_failure": true'


def share_fx_graphs(codecache: Any) -> None:
    if release.is_checked():
        _GraphMirror(codecache.FxGraphCache, "_save_graph", graph_labels.for_fx_graph)
        graph_reports.watch_fx_graphs(codecache.FxGraphCache)
        logging.getLogger("torch._inductor.triton_bundler").addFilter(_is_worth_logging)


def share_autograd_graphs(autograd_cache: Any) -> None:
    if release.is_checked():
        _GraphMirror(autograd_cache.AOTAutogradCache, "save", graph_labels.for_autograd_graph)
        graph_reports.watch_autograd_graphs(autograd_cache.AOTAutogradCache)


class _GraphMirror:
    """A key has one entry for each set of guards, and each entry bundles its cubins.

    The daemon's values never change, so the entries fill numbered slots. Ranks that miss together
    publish to the same slot, and the first wins. A slot that was evicted or forgotten hides those
    after it until the next miss fills it.
    """

    def __init__(self, cache: Any, save: str, make_label: Callable[[str, Any], Label]) -> None:
        self._name = cache.__name__
        self._write_locally = cache._write_to_local_cache
        self._make_label = make_label
        self._free_slots: dict[str, bytes] = {}
        self._last_fetched: dict[str, tuple[bytes, bytes]] = {}
        self._being_saved: dict[str, Label] = {}
        wrap(cache, "find_guarded_entry", self._find)
        wrap(cache, "iterate_over_candidates", self._candidates)
        wrap(cache, save, self._save)
        wrap(cache, "_write_to_local_cache", self._write)

    def _find(self, stock: Function, key: str, *args: Any, **kwargs: Any) -> Any:
        result = stock(key, *args, **kwargs)
        entry, content = result[:2]
        slot, fetched = self._last_fetched.pop(key, (b"", None))
        if entry is None or (label := graph_labels.read(entry)) is None:
            return result
        graph_labels.remember(key, label)
        if hasattr(entry, "compiled_bw"):
            donated_buffers.copy_when_retained(entry)
        if content is fetched:
            with ignoring_failure():
                self._write_locally(key, content)
            graph_reports.note_fetched(slot, entry)
        elif _daemon.is_recording():
            # A graph that only the job's own folder has would be missing from the recording.
            self._publish(key, content, label)
        return result

    def _candidates(
        self, stock: Function, local: bool, remote_cache: Any, key: str
    ) -> Iterator[Candidate]:
        """The daemon's entries come first, so that one which --fresh replaced is not reused."""
        self._free_slots.pop(key, None)
        origins = graph_reports.note_look_up(key)
        if not graph_keys.is_extended(key):
            yield from stock(local, remote_cache, key)
            return
        # Under --verify, each kernel must reach triton.compile, where it is checked.
        if local and not isolation.is_isolated() and not _daemon.is_verifying():
            yield from filter(_fits_this_machine, self._fetch(key, origins))
        # A caller that brings a saved key, as CompiledArtifact.load does, has no graph to compile.
        can_compile = key in graph_keys.circumstances
        if not (can_compile and (isolation.is_fresh_run() or _daemon.is_verifying())):
            yield from filter(_fits_this_machine, stock(local, remote_cache, key))

    def _fetch(self, key: str, origins: list[int] | None) -> Iterator[Candidate]:
        for number in range(_MAX_SLOTS):
            slot = _daemon.key("graph 2", self._name, key, number)
            if (content := _daemon.find(slot, origins)) is None:
                self._free_slots[key] = slot
                return
            try:
                entry = pickle.loads(content)
            except Exception as error:
                if is_from_signal_handler(error):
                    raise
                warn_once(
                    f"a graph from the daemon does not load, and is compiled again: {error!r}"
                )
                continue
            self._last_fetched[key] = slot, content
            yield entry, content, True

    def _save(self, stock: Function, key: str, entry: Any, *args: Any, **kwargs: Any) -> Any:
        if key not in graph_keys.circumstances:
            return stock(key, entry, *args, **kwargs)
        try:
            label = self._make_label(key, entry)
        except Exception as error:
            if is_from_signal_handler(error):
                raise
            warn_once(f"a graph is not shared, since cubind could not check it: {error!r}")
            unshared.count("error in cubind", key)
            return stock(key, entry, *args, **kwargs)
        label.attach_to(entry)
        graph_labels.remember(key, label)
        if label.unshared_cause:
            unshared.count(label.unshared_cause, key)
        self._being_saved[key] = label
        try:
            return stock(key, entry, *args, **kwargs)
        finally:
            self._being_saved.pop(key, None)

    def _write(self, stock: Function, key: str, content: bytes) -> None:
        """load_cache_artifacts calls this too, with entries that this job has not checked."""
        if label := self._being_saved.get(key):
            self._publish(key, content, label)
        stock(key, content)

    def _publish(self, key: str, content: bytes, label: Label) -> None:
        slot = self._free_slots.pop(key, None)
        if not slot or label.unshared_cause or isolation.is_isolated():
            return
        if _NATIVE_FAILURE_MARK in content:
            unshared.count("native failure", key)
        else:
            _daemon.publish(slot, content, label.joined_names())
            graph_reports.note_published(key, slot)


def _fits_this_machine(candidate: Candidate) -> bool:
    from torch._inductor.exc import InvalidCxxCompiler

    label = graph_labels.read(candidate[0])
    try:
        return label is not None and label.fits_this_machine()
    except InvalidCxxCompiler:
        return False  # The compile that follows raises it where PyTorch would.


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Hides a harmless message that ranks log when they unpack the same cubins in one folder."""
    return "is not empty - skipping" not in str(record.msg)
