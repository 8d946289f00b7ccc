"""Gives Triton and Inductor a cache folder if their default is unusable, as in many containers."""

import contextlib
import getpass
import os
import stat
import tempfile


def provide_triton_home(_: object) -> None:
    if "TRITON_CACHE_DIR" in os.environ or "TRITON_HOME" in os.environ:
        return
    cache = os.path.expanduser("~/.triton/cache")
    if os.path.isabs(cache):
        with contextlib.suppress(OSError):
            os.makedirs(cache, exist_ok=True)
        if os.path.isdir(cache) and os.access(cache, os.W_OK):
            return
    os.environ["TRITON_HOME"] = private_folder()


def provide_inductor_folder(_: object) -> None:
    """Inductor names its default folder after the user, who may have no name."""
    try:
        getpass.getuser()
    except (KeyError, OSError):
        if "TORCHINDUCTOR_CACHE_DIR" not in os.environ:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(private_folder(), "inductor")


def private_folder() -> str:
    """The job loads code from this folder, so no other user may own it or write to it."""
    folder = os.path.join(tempfile.gettempdir(), f"cubind-home-{os.getuid()}")
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    status = os.lstat(folder)
    if status.st_uid == os.getuid() and status.st_mode & ~stat.S_ISGID == stat.S_IFDIR | 0o700:
        return folder
    return tempfile.mkdtemp(prefix="cubind-home-")
