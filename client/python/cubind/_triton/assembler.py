"""Chooses the ptxas that a request names, and the folder in which the job's own ptxas runs."""

import ctypes
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from types import ModuleType
from typing import Any

from .. import _daemon
from .._activation import engine
from .._client import Client, NativeEngine
from . import installation, knobs, patches, source_names


def named_for(backend: Any) -> tuple[str, str] | None:
    """The path and digest of the ptxas that Triton would run, or None to use the engine's own."""
    if backend.target.backend != "cuda":
        return None
    path = sys.modules[type(backend).__module__].get_ptxas(backend.target.arch).path
    is_default = installation.is_inside(path) and path not in knobs.with_role("assembler").values()
    if is_default and (engine() == "triton" or driver_loads_built_in()):
        return None
    path = os.path.abspath(shutil.which(path) or path)
    return path, installation.digest_of(path)


def reads_file(flags: object) -> bool:
    """Whether ptxas's flags name a file, as `--options-file` does. No key has its content.

    ptxas has flags that its help omits, so any value counts that is a file's path and no number.
    """
    values = re.split(r"[\s=,]+", str(flags)) if flags else []
    return any(os.path.isfile(value) for value in values if not value.isdecimal())


def keep_from_sources() -> None:
    """Makes a shared compile in the job run its ptxas in an empty folder, as a worker does.

    ptxas looks up each name in the line table from its working folder. If a file is there, the
    cubin gets its time and size, even if that is another file with the same name.
    """
    stand_in = ModuleType("subprocess")
    vars(stand_in).update(
        run=_run, cubind_stand_in=True, __getattr__=functools.partial(getattr, subprocess)
    )
    for compiler in patches.own_compilers():
        namespace = patches.module_of(compiler) or {}
        if compiler.__name__ == "CUDABackend" and namespace.get("subprocess") is subprocess:
            namespace["subprocess"] = stand_in


def _run(command: Any, **options: Any) -> Any:
    names = source_names.current.get()
    if not names or names.are_absolute or not isinstance(command, list):
        return subprocess.run(command, **options)
    program = os.path.abspath(shutil.which(command[0]) or command[0])
    with tempfile.TemporaryDirectory() as empty:
        options.setdefault("cwd", empty)
        return subprocess.run([program, *command[1:]], **options)


@functools.cache
def native_engine() -> NativeEngine:
    return _daemon.call(Client.describe_native)


@functools.cache
def driver_loads_built_in() -> bool:
    """A driver loads the cubins of its own major CUDA release, and of earlier ones."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return True
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))  # It needs no cuInit, so the job can fork.
    return version.value // 1000 >= native_engine().cuda_version // 1000
