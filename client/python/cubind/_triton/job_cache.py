"""Writes a kernel where Triton would have, since Inductor and profilers load it from there."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from triton.compiler.compiler import CompiledKernel
from triton.runtime import cache

from . import copies, knobs, source_names
from .compile_call import CompileCall

_MAX_NAME_BYTES = 255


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
        copies.record_use(manager.cache_dir, sum(map(len, files.values())))
        group = _write_directly(manager.cache_dir, group_name, named)
        if name := _name_for_static_launch(call):
            _write(manager.cache_dir, {name: files[binary]})
    else:
        group = _write_through(manager, group_name, named, binary)
    return CompiledKernel(call.source, group, kernel_hash)


def read(call: CompileCall, kernel_hash: str) -> dict[str, bytes]:
    """The files that Triton has just written for the plug-in, by extension."""
    manager = cache.get_cache_manager(kernel_hash)
    group = manager.get_group(f"{call.file_stem}.json") or {}
    files = {name.rpartition(".")[2]: Path(path).read_bytes() for name, path in group.items()}
    if type(manager) is cache.FileCacheManager:
        copies.record_use(manager.cache_dir, sum(map(len, files.values())))
    return files


def _name_for_static_launch(call: CompileCall) -> str | None:
    """Where PyTorch 2.11 looks for the binary, if Triton shortens the kernel's name in files.

    Without a file there, Inductor gives up its static launcher and has the C compiler build one.
    """
    name = f"{call.source.name}.{call.backend.binary_ext}"
    is_shortened = call.source.name != call.file_stem
    if is_shortened and call.is_python and source_names.is_inductors(call.source.fn):
        return name if len(os.fsencode(name)) <= _MAX_NAME_BYTES else None
    return None


def _write_directly(folder: str, group_name: str, files: dict[str, bytes]) -> dict[str, str]:
    """Bypasses Triton's `put`, whose temporary folder for each file doubles a hit's time."""
    group = {name: f"{folder}/{name}" for name in files}
    listing = json.dumps({"child_paths": group}).encode()
    _write(folder, files | {f"__grp__{group_name}": listing})
    return group


def _write(folder: str, files: dict[str, bytes]) -> None:
    temporary = f"{folder}/tmp.{os.urandom(8).hex()}"
    for name, content in files.items():
        if not _holds(f"{folder}/{name}", content):
            with open(temporary, "wb") as file:
                file.write(content)
            os.replace(temporary, f"{folder}/{name}")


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
