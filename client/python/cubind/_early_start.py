"""Starts the daemon and a worker while the job is still importing PyTorch.

A process of its own does that. In the job it would need a thread, and CUDA's driver to learn the
target, and a job may fork after either.

It is off by default, since a script may set the daemon's variables after its imports.
"""

import ctypes
import os
import sys

from . import _on_off

_SWITCH = "CUBIND_EARLY_START"
# The numbers of CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR.
_MAJOR, _MINOR = 75, 76


def begin() -> None:
    """Returns at once. It does nothing in the job's other processes on this node."""
    if _is_wanted():
        from ._interruption import ignoring_failure

        os.environ[_SWITCH] = "0"
        with ignoring_failure():  # The job's import must not fail for this.
            _start_process()


def _start_process() -> None:
    """It keeps the job's folder and variables, since the daemon's settings come from both."""
    import subprocess  # Most Pythons of a job never get here.

    package_parent = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    folders = [folder for folder in sys.path if isinstance(folder, str)]
    code = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as m; m.run()"
    python = [sys.executable, "-c", code, *folders, package_parent]
    env = dict(os.environ)
    for name in ("CUBIND_TALLY", "CUBIND_RECORD"):
        env.pop(name, None)
    quiet = subprocess.DEVNULL
    # The shell exits at once, so the job has no child that it does not know of.
    subprocess.call(
        ["/bin/sh", "-c", '"$@" &', "sh", *python],
        env=env,
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    )


def run() -> None:
    """The other process's work. Nobody sees its errors, since the job will meet them itself."""
    if capability := _compute_capability():
        from ._triton import prepare

        prepare.for_target(capability)


def _is_wanted() -> bool:
    # In a program that embeds Python, the executable may be that program.
    if "python" not in os.path.basename(sys.executable or ""):
        return False
    if _on_off.parse(os.environ.get("CUBIND_STRICT") or "0") is not False:
        return False
    is_first_rank = all(
        os.environ.get(name, "0") == "0" for name in ("LOCAL_RANK", "SLURM_LOCALID")
    )
    return is_first_rank and _on_off.parse(os.environ.get(_SWITCH, "")) is True


def _compute_capability() -> int | None:
    """That of the first visible GPU, such as 90. This creates no context on it."""
    driver = ctypes.CDLL("libcuda.so.1")
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    has_failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
    )
    return None if has_failed else 10 * major.value + minor.value
