"""For TileLang's kernels."""

import contextlib
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from .._folders import private_folder
from . import launcher

# The source has this name only in a temporary folder of its own.
_SOURCE = "tvm_kernels.cu"


def launch_compilers(module: Any) -> None:
    if module.subprocess is subprocess:
        module.subprocess = launcher.Subprocess(Popen=_start)


def _start(args: Any, **options: Any) -> Any:
    is_build = isinstance(args, list) and str(args[-1]).endswith(".cu")
    if is_build and launcher.is_compiler(args[0]) and (program := launcher.installed()):
        source = Path(args[-1])
        if source.name == _SOURCE:
            with contextlib.suppress(OSError):
                source = _copy_named_by_content(source)
        args = [str(program), *args[:-1], str(source)]
    return subprocess.Popen(args, **options)


def _copy_named_by_content(source: Path) -> Path:
    """TileLang passes -lineinfo, so a cubin holds its source's path, which is random.

    Only a path that is the same in every job can hit. Jobs often have a TMPDIR of their own.
    """
    code = source.read_bytes()
    parent = private_folder("/tmp" if os.access("/tmp", os.W_OK) else None)
    copy = Path(parent, f"tilelang-{hashlib.sha256(code).hexdigest()[:32]}", _SOURCE)
    if not copy.exists():
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            fresh = Path(scratch, "kernel")
            fresh.mkdir()
            (fresh / _SOURCE).write_bytes(code)
            # This fails if another rank came first, whose build must not see its source change.
            with contextlib.suppress(OSError):
                fresh.rename(copy.parent)
    return copy if copy.read_bytes() == code else source
