"""Prints and parses Triton's IR with all of its locations, and renames the files in those."""

import os
import re
import tempfile
from collections.abc import Callable
from typing import Any

from triton._C.libtriton import ir

_INVALID_ATTRIBUTE = "cubind_prints_generically"
# MLIR prints a quote in a string as \22, and a blank between a string and its type.
_FILE_IN_LOCATION = re.compile(r'"([^"\n]*)"(?=:\d+:\d)')
_ESCAPE = re.compile(rb"\\(\\|[0-9A-F]{2})")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')


def lacks_locations(text: str) -> bool:
    """The usual form leaves out the locations of loops' variables, and the generic one has them."""
    return "scf.for" in text or "scf.while" in text


def generic_form(module: Any, context: Any) -> str:
    """Leaves the module invalid: Triton has no call for this form, but MLIR uses it for those."""
    module.set_attr(_INVALID_ATTRIBUTE, ir.builder(context).get_bool_attr(True))
    added = f"{_INVALID_ATTRIBUTE} = true"
    return re.sub(rf", {added}|{added}(, )?", "", str(module))


def parse(text: bytes, context: Any) -> Any:
    with tempfile.NamedTemporaryFile(suffix=".mlir") as file:
        file.write(text)
        file.flush()
        module = ir.parse_mlir_module(file.name, context)
    module.context = context
    return module


def with_files_renamed(text: str, rename: Callable[[str], str]) -> str:
    return _FILE_IN_LOCATION.sub(lambda file: f'"{_escaped(rename(_unescaped(file[1])))}"', text)


def _unescaped(text: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 16)])

    return os.fsdecode(_ESCAPE.sub(byte, text.encode()))


def _escaped(name: str) -> str:
    def escape(byte: re.Match[bytes]) -> bytes:
        return b"\\\\" if byte[0] == b"\\" else b"\\%02X" % byte[0][0]

    return _NEEDS_ESCAPE.sub(escape, os.fsencode(name)).decode()
