"""Tells whether other processes on this machine use `torch.compile`, as a job's other ranks do.

Each locks one byte of an empty file. Unlike a launcher's variables, that also finds jobs that were
started by hand, and the kernel ends the lock with its process.
"""

import contextlib
import fcntl
import os
import sys

_descriptor: int | None = None


def join(_: object) -> None:
    """Runs when Dynamo is imported, which all ranks do well before the first has a graph."""
    global _descriptor
    if is_pool():
        return
    # `tempfile` would keep its answer, and ignore a TMPDIR that the job sets after its imports.
    path = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"cubind-ranks-{os.getuid()}.lock")
    with contextlib.suppress(OSError):
        _descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        fcntl.lockf(_descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, os.getpid())


def is_pool() -> bool:
    """Whether Inductor has started this process to compile for a rank."""
    return "/torch/_inductor/" in str(sys.argv[:1])


def exist() -> bool:
    if _descriptor is not None:
        try:
            os.lockf(_descriptor, os.F_TEST, 0)  # It ignores this process's own lock.
        except (BlockingIOError, PermissionError):
            return True
        except OSError:
            pass  # The file system has no locks.
    return False
