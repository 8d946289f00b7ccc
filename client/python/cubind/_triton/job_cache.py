"""Writes a kernel where Triton would have, since Inductor and profilers load it from there."""

import contextlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from triton.compiler.compiler import CompiledKernel
from triton.runtime import cache

from . import copies, knobs, source_names
from .compile_call import CompileCall

# A graph takes its files to other machines, where a union file system may allow fewer than 255.
_MAX_NAME_BYTES = 240


def load(call: CompileCall, kernel_hash: str, files: dict[str, bytes]) -> Any:
    """Returns Triton's kernel for the files, which are given by extension.

    Copies from an earlier run are checked, since Triton's cache has no checksums.
    """
    binary = call.backend.binary_ext
    if knobs.stores_binary_only():
        first = "source" if call.is_python else call.source.ext
        files = {
            kind: content for kind, content in files.items() if kind in (first, binary, "json")
        }
    named = {f"{call.file_stem}.{kind}": content for kind, content in files.items()}
    group_name = f"{call.file_stem}.json"
    manager = cache.get_cache_manager(kernel_hash)
    if type(manager) is cache.FileCacheManager:
        _prepare_folder(call, manager.cache_dir, files)
        group = _write_directly(manager.cache_dir, group_name, named)
    else:
        group = _write_through(manager, group_name, named, binary)
    return CompiledKernel(call.source, group, kernel_hash)


def read(call: CompileCall, kernel_hash: str) -> dict[str, bytes]:
    """The files that Triton has just written for the plug-in, by extension."""
    manager = cache.get_cache_manager(kernel_hash)
    group = manager.get_group(f"{call.file_stem}.json") or {}
    files = {name.rpartition(".")[2]: Path(path).read_bytes() for name, path in group.items()}
    if type(manager) is cache.FileCacheManager:
        _prepare_folder(call, manager.cache_dir, files)
    return files


def _prepare_folder(call: CompileCall, folder: str, files: dict[str, bytes]) -> None:
    """Counts the kernel toward the cap on copies, and adds what Inductor needs beside it."""
    extra = _binary_for_inductor(call, files)
    copies.record_use(folder, sum(map(len, [*files.values(), *extra.values()])))
    if extra:
        with contextlib.suppress(OSError):  # The kernel also runs without it.
            _write(folder, extra)


def _binary_for_inductor(call: CompileCall, files: dict[str, bytes]) -> dict[str, bytes]:
    """PyTorch 2.11 looks for a binary under the kernel's whole name, which Triton may shorten.

    Without a file there, Inductor gives up its static launcher and has the C compiler build one.
    """
    binary = call.backend.binary_ext
    if call.source.name == call.file_stem or not call.is_python or binary not in files:
        return {}
    name = f"{call.source.name}.{binary}"
    torch_version = str(getattr(sys.modules.get("torch"), "__version__", ""))
    is_needed = torch_version.startswith("2.11.") and source_names.is_inductors(call.source.fn)
    return {name: files[binary]} if is_needed and len(os.fsencode(name)) <= _MAX_NAME_BYTES else {}


def _write_directly(folder: str, group_name: str, files: dict[str, bytes]) -> dict[str, str]:
    """Bypasses Triton's `put`, whose temporary folder for each file doubles a hit's time."""
    group = {name: f"{folder}/{name}" for name in files}
    listing = json.dumps({"child_paths": group}).encode()
    _write(folder, files | {f"__grp__{group_name}": listing})
    return group


def _write(folder: str, files: dict[str, bytes]) -> None:
    temporary = f"{folder}/tmp.{os.urandom(8).hex()}"
    try:
        for name, content in files.items():
            if not _holds(f"{folder}/{name}", content):
                with open(temporary, "wb") as file:
                    file.write(content)
                os.replace(temporary, f"{folder}/{name}")
    except OSError:
        Path(temporary).unlink(missing_ok=True)
        raise


def _write_through(
    manager: Any, group_name: str, files: dict[str, bytes], binary: str
) -> dict[str, str]:
    group = manager.get_group(group_name) or {}
    if group.keys() != files.keys() or not all(_holds(group[name], files[name]) for name in files):
        group = {
            name: manager.put(content, name)
            if name.endswith(binary)
            else manager.put(content.decode(), name, binary=False)
            for name, content in files.items()
        }
        manager.put_group(group_name, group)
    return group


def _holds(path: str, content: bytes) -> bool:
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.readall() == content
    return False
