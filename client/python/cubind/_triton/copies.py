"""Bounds the copies of kernels that the plug-in leaves in Triton's cache folder.

Each has an empty file in the folder's ledger. That is named FOLDER.BYTES, so that one listing
gives the total, and its modification time is the last use. Triton's other folders stay.
"""

import contextlib
import os
import shutil
import time

from .._report import warn_once

_LEDGER = ".cubind-copies"
_DEFAULT_MEGABYTES = 1000
# Inductor hands a copy's path from the process that wrote it to the one that loads it.
_GRACE_SECONDS = 600
# What this process may add to each ledger before it looks at the total again.
_allowance: dict[str, float] = {}


def note(folder: str, size: int) -> None:
    """Records a use of the copy in `folder`. Call it before writing there, to keep that safe."""
    cache, name = os.path.split(folder)
    ledger = f"{cache}/{_LEDGER}"
    mark = f"{ledger}/{name}.{size}"
    with contextlib.suppress(OSError):  # A read-only folder does not grow.
        try:
            os.utime(mark)
        except FileNotFoundError:
            _add(ledger, mark, size)


def _add(ledger: str, mark: str, size: int) -> None:
    if ledger not in _allowance:
        os.makedirs(ledger, exist_ok=True)
    left = _allowance.pop(ledger, 0) - size
    os.close(os.open(mark, os.O_CREAT | os.O_WRONLY, 0o666))
    if left < 0:
        limit = _limit()
        _prune(ledger, limit)
        left = limit / 10
    _allowance[ledger] = left


def _limit() -> int:
    text = os.environ.get("CUBIND_COPIES_MB", "").strip()
    if text and not text.isdecimal():
        warn_once(f"CUBIND_COPIES_MB must be a whole number, not {text!r}")
    return 10**6 * (int(text) if text.isdecimal() else _DEFAULT_MEGABYTES)


def _prune(ledger: str, limit: int) -> None:
    marks = [mark for mark in os.scandir(ledger) if _is_mark(mark.name)]
    total = sum(int(mark.name.rpartition(".")[2]) for mark in marks)
    if total <= limit:
        return
    for mark in sorted(marks, key=lambda mark: _last_use(mark.path)):
        if total <= limit * 0.9 or time.time() - _last_use(mark.path) < _GRACE_SECONDS:
            return
        name, _, size = mark.name.rpartition(".")
        shutil.rmtree(f"{os.path.dirname(ledger)}/{name}", ignore_errors=True)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(mark.path)
        total -= int(size)


def _is_mark(name: str) -> bool:
    folder, _, size = name.partition(".")
    return bool(folder) and size.isdecimal()


def _last_use(mark: str) -> float:
    """One that another process has just removed is the oldest."""
    with contextlib.suppress(FileNotFoundError):
        return os.stat(mark).st_mtime
    return 0
