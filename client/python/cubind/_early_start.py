"""Starts the daemon and a worker, and builds `cuda_utils`, while the job is importing PyTorch.

A process of its own does that. In the job it would need a thread, and CUDA's driver to learn the
target, and a job may fork after either.

A script may set the daemon's variables after its imports. So the daemon is provisional, and gives
way if its first real client has other settings. `Adopt` in proto/service.proto has the rule.
"""

import contextlib
import ctypes
import os
import signal
import sys

from . import _interpreter, _on_off

_SWITCH = "CUBIND_EARLY_START"
# Holds the job's process id, and tells the library that this process is the early start.
_JOB = "CUBIND_EARLY_FOR"
_TIME_LIMIT_SECONDS = 120
# With the user and the Python, these say which daemon and which worker a job will need.
_WORK_VARIABLES = ("CUBIND_ADDRESS", "CUBIND_CACHE_DIR", "CUBIND_ENGINE", "HOME", "XDG_CACHE_HOME")
# The numbers of CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR.
_MAJOR, _MINOR = 75, 76


def begin() -> None:
    """Returns at once. It does nothing in the job's other processes on this node."""
    if _is_wanted():
        from ._interruption import ignoring_failure

        os.environ[_SWITCH] = "0"
        with ignoring_failure():  # The job's import must not fail for this.
            _start_process()


def _is_wanted() -> bool:
    is_on = _on_off.parse(os.environ.get(_SWITCH) or "1") is True
    is_strict = _on_off.parse(os.environ.get("CUBIND_STRICT") or "0") is not False
    is_first_rank = all(
        os.environ.get(name, "0") == "0" for name in ("LOCAL_RANK", "SLURM_LOCALID")
    )
    # If the job then chose another cache, that cache's daemon would find the port taken.
    takes_port = os.environ.get("CUBIND_METRICS_ADDRESS") and not os.environ.get("CUBIND_ADDRESS")
    return (
        is_on and is_first_rank and not is_strict and not takes_port and bool(_interpreter.path())
    )


def _start_process() -> None:
    """It keeps the job's folder and variables, since the daemon's settings come from both."""
    import subprocess  # Most Pythons of a job never get here.

    package_parent = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    folders = [folder for folder in sys.path if isinstance(folder, str)]
    code = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as m; m.run()"
    python = [_interpreter.path(), "-c", code, *folders, package_parent]
    # It must not create a folder for Triton that the job may never use.
    env = os.environ | {_JOB: str(os.getpid()), "TRITON_CACHE_DIR": os.devnull}
    for name in ("CUBIND_TALLY", "CUBIND_RECORD", "TRITON_CACHE_MANAGER"):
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
    import hashlib
    import socket

    signal.alarm(_TIME_LIMIT_SECONDS)  # A faulty driver can block for ever.
    work = repr([os.getuid(), sys.executable, *map(os.environ.get, _WORK_VARIABLES)])
    with socket.socket(socket.AF_UNIX) as lock:
        # Ranks that were started by hand all get here, and the bind fails for all but one.
        # An abstract socket needs no file, and its name is free again when its process ends.
        lock.bind(f"\0cubind-early-start-{hashlib.sha256(work.encode()).hexdigest()}")
        _prepare()


def _prepare() -> None:
    if not (capability := _compute_capability()):
        return
    from ._triton import installation, prepare

    if _is_job_running():
        # The job needs the fingerprint even where no worker can run its Triton.
        installation.fingerprint()
        prepare.for_target(capability)
    if _is_job_running():
        _build_cuda_utils()


def _build_cuda_utils() -> None:
    """Only the daemon keeps the module. Nothing is left on disk, even if the build fails."""
    import tempfile

    from ._triton import launcher

    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = tempfile.tempdir = folder
        launcher.build_cuda_utils()


def _is_job_running() -> bool:
    with contextlib.suppress(ProcessLookupError):
        os.getpgid(int(os.environ[_JOB]))
        return True
    return False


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
