"""Bounds the copies of kernels that the plug-in leaves in Triton's cache folder.

Each copy has an empty marker file in an index folder. A marker is named FOLDER.BYTES, so that one
listing gives the total size, and its modification time is the last use. Only copies are removed.
"""

import contextlib
import os
import shutil
import time

from .._report import warn_once

_INDEX = ".cubind-copies"
_DEFAULT_MEGABYTES = 1000
# A recent copy is never removed, since Inductor passes its path to another process to load.
_GRACE_SECONDS = 600
# The bytes that this process may add to each index before it checks the total again.
_budget: dict[str, float] = {}


def record_use(folder: str, size: int) -> None:
    """Records a use of the copy in `folder`. Call it before writing, so that pruning spares it."""
    cache, name = os.path.split(folder)
    index = f"{cache}/{_INDEX}"
    marker = f"{index}/{name}.{size}"
    with contextlib.suppress(OSError):  # A read-only folder does not grow.
        try:
            os.utime(marker)
        except FileNotFoundError:
            _add(index, marker, size)


def _add(index: str, marker: str, size: int) -> None:
    if index not in _budget:
        os.makedirs(index, exist_ok=True)
    left = _budget.pop(index, 0) - size
    os.close(os.open(marker, os.O_CREAT | os.O_WRONLY, 0o666))
    if left < 0:
        limit = _limit()
        _prune(index, limit)
        left = limit / 10
    _budget[index] = left


def _limit() -> int:
    text = os.environ.get("CUBIND_COPIES_MB", "").strip()
    if text and not text.isdecimal():
        warn_once(f"CUBIND_COPIES_MB must be a whole number, not {text!r}")
    return 10**6 * (int(text) if text.isdecimal() else _DEFAULT_MEGABYTES)


def _prune(index: str, limit: int) -> None:
    markers = [marker for marker in os.scandir(index) if _is_marker(marker.name)]
    total = sum(int(marker.name.rpartition(".")[2]) for marker in markers)
    if total <= limit:
        return
    markers.sort(key=lambda marker: _last_use(marker.path))
    # A copy has a marker for each size that it has had, and only the latest gives its last use.
    latest = {marker.name.rpartition(".")[0]: marker for marker in markers}
    for marker in markers:
        if total <= limit * 0.9 or time.time() - _last_use(marker.path) < _GRACE_SECONDS:
            return
        name, _, size = marker.name.rpartition(".")
        if marker is latest[name]:
            shutil.rmtree(f"{os.path.dirname(index)}/{name}", ignore_errors=True)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(marker.path)
        total -= int(size)


def _is_marker(name: str) -> bool:
    folder, _, size = name.partition(".")
    return bool(folder) and size.isdecimal()


def _last_use(marker: str) -> float:
    """A marker that another process has just removed counts as the oldest."""
    with contextlib.suppress(FileNotFoundError):
        return os.stat(marker).st_mtime
    return 0
