"""Compares stored results with fresh ones, for `cubind run --verify`."""

import struct
from typing import Any

from .._report import tally
from .compile_call import CompileCall

_ELF_MAGIC = b"\x7fELF"
_SHF_ALLOC, _SHT_NOBITS = 2, 8
# These fields say how a kernel was made, not how it runs, so they may differ.
_PROVENANCE = ("hash", "engine", "extern_libs")


def compare_source_ir(call: CompileCall, stored: str, fresh: str) -> None:
    _report(call, [] if stored == fresh else ["front end's IR"])


def compare_kernels(call: CompileCall, stored: Any, fresh: Any) -> None:
    differences = []
    if _loaded_parts(stored.kernel) != _loaded_parts(fresh.kernel):
        differences.append("binary")
    for name, value in fresh.metadata._asdict().items():
        if name not in _PROVENANCE and getattr(stored.metadata, name, None) != value:
            differences.append(f"metadata `{name}`")
    _report(call, differences)


def _report(call: CompileCall, differences: list[str]) -> None:
    name = call.source.name
    if differences:
        tally("differs", f"{name} was stored with another {' and '.join(differences)}")
    else:
        tally("verified", name)


def _loaded_parts(binary: bytes) -> object:
    """The sections that the GPU loads. This omits the line table, which may have files' times."""
    if not binary.startswith(_ELF_MAGIC):
        return binary
    try:
        (table,) = struct.unpack_from("<Q", binary, 0x28)
        stride, count, names_at = struct.unpack_from("<HHH", binary, 0x3A)
        headers = [struct.unpack_from("<IIQQQQ", binary, table + i * stride) for i in range(count)]
        names = headers[names_at][4]
    except (struct.error, IndexError):
        return binary
    sections = {}
    for name_at, kind, flags, _, offset, size in headers:
        name = binary[names + name_at : binary.find(0, names + name_at)]
        if flags & _SHF_ALLOC or name.startswith(b".nv.info"):
            sections[name] = size if kind == _SHT_NOBITS else binary[offset : offset + size]
    return sections
