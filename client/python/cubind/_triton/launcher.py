"""Builds each of Triton's host modules once, so that a warm job needs no C compiler."""

import functools
import importlib
import inspect
import os
import platform
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import _daemon
from .._errors import BuildFailed
from .._patching import Function, wrap
from . import installation


def install(triton: Any) -> None:
    build = importlib.import_module("triton.runtime.build")
    wrap(build, "_build", functools.partial(_build, triton))


def _build(triton: Any, stock: Function, *args: Any, **kwargs: Any) -> Any:
    if hasattr(triton, "knobs") and triton.knobs.build.impl:
        return stock(*args, **kwargs)
    flags = inspect.signature(stock).bind(*args, **kwargs).arguments
    source, folder = Path(flags.pop("src")), flags.pop("srcdir")
    build = functools.partial(_explaining_failure, lambda: stock(*args, **kwargs), source, folder)
    # Where libcuda and Triton's headers lie differs between machines, and changes no code.
    del flags["library_dirs"]
    headers = [
        path for path in map(str, flags.pop("include_dirs")) if not installation.is_inside(path)
    ]
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    host = [suffix, platform.machine(), platform.libc_ver()]
    try:
        text = source.read_text(errors="surrogateescape")
        key = _daemon.key("module 1", installation.fingerprint(), text, repr(flags), headers, host)
    except (installation.Replaced, OSError):
        return build()
    module = Path(folder, flags["name"] + suffix)
    module.write_bytes(_daemon.once(key, lambda: Path(build()).read_bytes())[0])
    return str(module)


def _explaining_failure(build: Callable[[], str], source: Path, folder: str) -> str:
    try:
        return build()
    except subprocess.CalledProcessError as error:
        # Triton is about to delete the source, and has kept none of the output.
        kept = tempfile.mkdtemp(prefix="cubind-build-")
        copy = shutil.copy(source, kept)
        command = [
            copy if word == str(source) else word.replace(folder, kept)
            for word in map(os.fspath, error.cmd)
        ]
        again = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output = again.stdout.decode(errors="replace")
        raise BuildFailed(error.returncode, command, output) from None
