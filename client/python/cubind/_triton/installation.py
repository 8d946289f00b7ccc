"""Identifies the Triton that this process has loaded, and other tools, by their contents."""

import functools
import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterator

import triton

from .. import _daemon

PACKAGE: str = os.path.realpath(os.path.dirname(triton.__file__))

_INSIDE = (PACKAGE + "/", os.path.dirname(triton.__file__) + "/")
_MAX_DEPTH = 16
# A file can change again within its file system's clock tick, and keep its times.
_SETTLED_SECONDS = 2

Stamp = tuple[int, int, int, int]


class Replaced(Exception):
    """The files on disk are no longer those that the process loaded."""


def _stamp(path: str) -> Stamp:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _covered_files(folder: str = "", depth: int = 0) -> Iterator[str]:
    """The files that the fingerprint covers, by the rule in service.proto."""
    for entry in os.scandir(os.path.join(PACKAGE, folder)):
        name = entry.name
        if entry.is_dir():
            if name not in ("__pycache__", "include") and depth < _MAX_DEPTH:
                yield from _covered_files(f"{folder}{name}/", depth + 1)
        elif entry.is_file() and (
            name.endswith((".py", ".bc", ".ll")) or name.startswith(("libtriton", "ptxas"))
        ):
            yield folder + name


_loaded = {name: _stamp(f"{PACKAGE}/{name}") for name in sorted(_covered_files(), key=os.fsencode)}
_modules_at_last_check = len(sys.modules)


@functools.cache
def fingerprint() -> str:
    """The digest of Triton's files, which only one process on a node reads. Raises Replaced."""

    def read() -> str:
        check_files()
        lines = "".join(f"{_sha256(f'{PACKAGE}/{name}')} {name}\n" for name in _loaded)
        check_files()
        return hashlib.sha256(os.fsencode(lines)).hexdigest()

    return _shared_digest(PACKAGE, _loaded, read)


def digest_of(path: str) -> str:
    """The file's SHA-256."""
    return _digest_of(path, _stamp(path))


def digest_or_name(path: str) -> str:
    """The digest of the file that a setting names, or the setting itself if there is no file."""
    return digest_of(path) if os.path.isfile(path) else path


def identify(path: str) -> str:
    """Tells a file from others, wherever it is. The fingerprint already has Triton's own files."""
    return f"triton/{inside}" if covers(inside := path_inside(path)) else digest_or_name(path)


def is_inside(path: str) -> bool:
    return path.startswith(_INSIDE)


def path_inside(path: str) -> str | None:
    """The path from Triton's folder, or None for a file elsewhere."""
    return next((path.removeprefix(folder) for folder in _INSIDE if path.startswith(folder)), None)


def covers(path: str | None) -> bool:
    """Whether the fingerprint covers the file with this path from Triton's folder."""
    return path in _loaded


def has_module(name: str) -> bool:
    """Whether this Triton has a module, given by its full name, such as "triton.language"."""
    path = "/".join(name.split(".")[1:])
    return f"{path}.py" in _loaded or f"{path}/__init__.py" in _loaded


def check_files() -> None:
    """Raises Replaced if one of Triton's files has changed since this module was imported."""
    try:
        changed = [name for name, stamp in _loaded.items() if _stamp(f"{PACKAGE}/{name}") != stamp]
    except OSError as error:
        changed = [error.filename]
    if changed:
        raise Replaced(f"Triton's {changed[0]} has changed since the job loaded it")


def check_modules() -> None:
    """Raises Replaced if a late import may have mixed two Tritons."""
    global _modules_at_last_check
    if (count := len(sys.modules)) != _modules_at_last_check:
        check_files()
        _modules_at_last_check = count


@functools.cache
def _digest_of(path: str, stamp: Stamp) -> str:
    return _shared_digest(path, {"": stamp}, lambda: _sha256(path))


def _shared_digest(path: str, stamps: dict[str, Stamp], read: Callable[[], str]) -> str:
    if time.time() - max(stamp[-1] for stamp in stamps.values()) / 1e9 < _SETTLED_SECONDS:
        return read()
    return _daemon.once(_daemon.key("digest 1", path, stamps), lambda: read().encode())[0].decode()


def _sha256(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
