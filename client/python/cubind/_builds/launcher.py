"""Finds the program behind `cubind cc`, and decides which compilers it goes in front of."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import _abi, _on_off
from .._report import warn_once

PROGRAM = "bin/cubind-cc"
# Such as nvcc, clang++-21 or x86_64-linux-gnu-g++-12.
_COMPILER = re.compile(r"(.*-)?(nvcc|gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(-[\d.]+)?")


def installed(name: str = PROGRAM) -> Path | None:
    """A program of the installed tree. None if builds are turned off, or the tree is too old."""
    text = os.environ.get("CUBIND_BUILDS") or "1"
    if (is_on := _on_off.parse(text)) is None:
        warn_once(f"CUBIND_BUILDS must be 1 or 0, not {text!r}; builds run without cubind")
    tree = _abi.installed_tree() if is_on else None
    return tree / name if tree and os.access(tree / name, os.X_OK) else None


def is_compiler(word: str) -> bool:
    """False for a launcher, such as ccache, even behind a link with a compiler's name."""
    path = shutil.which(word)
    if path is None:
        return False
    names = Path(path).name, Path(os.path.realpath(path)).name
    return all(_COMPILER.fullmatch(name) and not name.startswith("cubind") for name in names)


class Subprocess:
    """Replaces `subprocess` inside one module, so that no other code's commands are changed."""

    def __init__(self, **replacements: Callable[..., Any]) -> None:
        vars(self).update(replacements)

    def __getattr__(self, name: str) -> Any:
        return getattr(subprocess, name)
