"""Backs Inductor's local caches with the daemon. Its remote caches stay as the job set them."""

import contextlib
import functools
import itertools
import json
import logging
import os
import platform
import sys
from typing import Any

from . import _daemon
from ._patching import Function, wrap
from ._report import tally


def share_fx_graphs(codecache: Any) -> None:
    _GraphMirror(codecache.FxGraphCache)
    logging.getLogger("torch._inductor.triton_bundler").addFilter(_is_news)


def share_autograd_graphs(autograd_cache: Any) -> None:
    _GraphMirror(autograd_cache.AOTAutogradCache)


def share_best_configs(autotune_cache: Any) -> None:
    wrap(autotune_cache.LocalAutotuneCache, "get", _get_best_config)
    wrap(autotune_cache.LocalAutotuneCache, "put", _put_best_config)


def share_template_timings(codecache: Any) -> None:
    wrap(codecache.PersistentCache, "lookup", _look_up_timings)


class _GraphMirror:
    """A key has one entry for each set of guards, and each entry bundles its cubins.

    The daemon's values never change, so the entries fill numbered slots. Ranks that miss together
    offer theirs for the same slot, and one stays.
    """

    def __init__(self, cache: Any) -> None:
        if not hasattr(cache, "find_guarded_entry"):
            return  # An older PyTorch, whose kernels are still shared one by one.
        self._name = cache.__name__
        self._write_locally = cache._write_to_local_cache
        self._free_slots: dict[str, bytes] = {}
        wrap(cache, "find_guarded_entry", self._find)
        wrap(cache, "_write_to_local_cache", self._write)

    def _find(self, stock: Function, key: str, local: bool, *args: Any, **kwargs: Any) -> Any:
        fetched = self._fetch(key) if local else []
        result = stock(key, local, *args, **kwargs)
        entry, content = result[:2]
        if content in fetched and hasattr(entry, "_time_taken_ns"):
            tally("graph", key, (entry._time_taken_ns or 0) // 1000)
        # Or a graph that only the job's own folder has would be missing from the recording.
        is_unknown = entry is not None and content and content not in fetched
        if is_unknown and _daemon.is_recording() and (slot := self._free_slots.pop(key, None)):
            _daemon.publish(slot, content)
        return result

    def _fetch(self, key: str) -> list[bytes]:
        """Copies the daemon's entries to the job's folder, and returns them."""
        self._free_slots.pop(key, None)
        fetched: list[bytes] = []
        if (namespace := _namespace()) is None:
            return fetched
        for number in itertools.count():
            slot = _daemon.key("graph 1", namespace, self._name, key, number)
            if (content := _daemon.find(slot)) is None:
                self._free_slots[key] = slot
                break
            with contextlib.suppress(OSError):
                self._write_locally(key, content)
                fetched.append(content)
        return fetched

    def _write(self, stock: Function, key: str, content: bytes) -> None:
        if slot := self._free_slots.pop(key, None):
            _daemon.publish(slot, content)
        stock(key, content)


def _is_news(record: logging.LogRecord) -> bool:
    """Ranks with one folder now unpack the same cubins at once. Those that lose need not say so."""
    return "is not empty - skipping" not in str(record.msg)


def _get_best_config(stock: Function, cache: Any, path: str) -> Any:
    if (local := stock(cache, _in_this_jobs_folder(path))) is not None:
        if _daemon.is_recording():
            _publish_best_config(path, local)
        return local
    for is_refined in True, False:
        if (key := _best_config_key(path, is_refined)) and (value := _daemon.find(key)):
            return json.loads(value)
    return None


def _put_best_config(stock: Function, cache: Any, path: str, config: Any) -> None:
    stock(cache, _in_this_jobs_folder(path), config)
    _publish_best_config(path, config)


def _publish_best_config(path: str, config: Any) -> None:
    if key := _best_config_key(path, bool(config.get("found_by_coordesc"))):
        _daemon.publish(key, json.dumps(config).encode())


def _best_config_key(path: str, is_refined: bool) -> bytes | None:
    """The file is named after the kernel's source, which describes the device."""
    if (namespace := _namespace()) is None:
        return None
    return _daemon.key("best config 1", namespace, os.path.basename(path), is_refined)


def _in_this_jobs_folder(path: str) -> str:
    """A shared graph remembers the folder of the job that compiled it."""
    from torch._inductor.runtime.runtime_utils import cache_dir

    folder: str = cache_dir()
    return path if path.startswith(folder + os.sep) else os.path.join(folder, *path.split("/")[-2:])


def _look_up_timings(
    stock: Function, cache: Any, choices: list[Any], op: str, inputs: str, *args: Any, **kwargs: Any
) -> Any:
    """The timings from which max-autotune picks a template. All ranks take the first published."""
    import torch

    look_up = functools.partial(stock, cache, choices, op, inputs, *args, **kwargs)
    config, namespace = torch._inductor.config, _namespace()
    if namespace is None or config.force_disable_caches or not config.autotune_local_cache:
        return look_up()
    key = _daemon.key(
        "template timings 1",
        [namespace, cache.system["hash"], torch.get_float32_matmul_precision()],
        [op, inputs, repr(args[1:]), repr(kwargs.get("hint_override"))],
        [choice.hash_key() for choice in choices],
    )
    if (value := _daemon.find(key)) is None:
        timings = look_up()
        if not choices or any(choice not in timings for choice in choices):
            return timings
        value = _daemon.publish(key, json.dumps([timings[choice] for choice in choices]).encode())
    return dict(zip(choices, json.loads(value), strict=True))


def _namespace() -> list[str] | None:
    """What decides an entry and is missing from Inductor's keys; None if nothing is to be shared.

    A job's own folder can do without it, but the daemon's serves jobs with different settings.
    """
    from torch._inductor.codecache import torch_key

    parts = [torch_key().hex(), sys.implementation.cache_tag, platform.machine()]
    if "triton" in sys.modules:
        from ._triton.identity import code_settings

        if (settings := code_settings()) is None:
            return None
        parts.append(settings)
    return parts
