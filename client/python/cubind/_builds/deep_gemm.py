"""For DeepGEMM, which runs nvcc from C++, so that only its variable can name a launcher.

The variable names client/cli/run/deep_gemm_nvcc.sh. This module tells that script which nvcc
DeepGEMM would have run, where the script cannot find that out.
"""

import contextlib
import hashlib
import os
import shlex
from pathlib import Path
from typing import Any

from .._folders import private_folder
from .._patching import Function, wrap
from . import launcher

_SCRIPT = "libexec/cubind/cubind-deep-gemm-nvcc"
_THEIR_VARIABLE = "DG_JIT_NVCC_COMPILER"
_NAMED_NVCC = "CUBIND_DEEP_GEMM_NVCC"
_TOOLKIT = "CUBIND_DEEP_GEMM_TOOLKIT"


def launch_compilers(_: object) -> None:
    """DeepGEMM reads its variable at its first kernel, so the job can still replace it."""
    named = os.environ.get(_THEIR_VARIABLE, "")
    if Path(named).name == Path(_SCRIPT).name:
        named = os.environ.get(_NAMED_NVCC, "")
    elif named and not (os.path.isabs(named) and launcher.is_compiler(named)):
        return
    script = launcher.installed(_SCRIPT)
    ours = _path_without_quotes(script) if script else ""
    _set(_NAMED_NVCC, named if ours else "")
    _set(_THEIR_VARIABLE, ours or named)


def note_toolkit(extension: Any) -> None:
    """Some releases choose the toolkit as they are imported, and ignore a later CUDA_HOME."""
    wrap(extension, "init", _init)


def _init(stock: Function, *args: Any, **kwargs: Any) -> Any:
    _set(_TOOLKIT, str(args[1]) if len(args) > 1 else "")
    return stock(*args, **kwargs)


def _path_without_quotes(script: Path) -> str:
    """DeepGEMM takes its variable both as a file's name and as text for a shell."""
    if _needs_no_quotes(script):
        return str(script)
    with contextlib.suppress(OSError):
        link = Path(private_folder(), hashlib.sha256(bytes(script)).hexdigest()[:32], script.name)
        link.parent.mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError):
            link.symlink_to(script)
        if _needs_no_quotes(link):
            return str(link)
    return ""


def _needs_no_quotes(path: Path) -> bool:
    return shlex.quote(str(path)) == str(path)


def _set(name: str, value: str) -> None:
    if value:
        os.environ[name] = value
    else:
        os.environ.pop(name, None)
