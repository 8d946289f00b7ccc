"""The exceptions that a job can get from cubind. All others are Triton's own."""

import shlex
import subprocess


class CompilerCrashed(RuntimeError):
    """Triton crashed on a kernel in a worker, which would have killed the job's process."""


class NotCached(RuntimeError):
    """In strict mode, the cache did not have a kernel, or could not be asked.

    The message says how the kernel differs from the nearest one that the cache knows.
    """


class BuildFailed(subprocess.CalledProcessError):
    """The host's compiler could not build one of Triton's launcher modules."""

    def __str__(self) -> str:
        return (
            f"Building a module for Triton failed with status {self.returncode}:\n"
            f"{self.output}\nTo repeat it, run: {shlex.join(self.cmd)}"
        )
