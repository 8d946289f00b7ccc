"""Tells a process's helpers which job they belong to, if no `cubind run` does.

Inductor's compile workers and the commands of a build run side by side. As jobs of their own, they
would each add to the time saved.
"""

import os

_LEADER = "CUBIND_JOB_LEADER"
# As in client/library/discovery/job_label.cc, which reads the variable.
_RANKS = ("RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")


def name_leader() -> None:
    """The leader is the first process that imports PyTorch or Triton, or the parent of ranks."""
    host = f"{os.uname().nodename}:"
    # A scheduler may bring the variable from another machine.
    if not os.environ.get(_LEADER, "").startswith(host):
        # A container's first process has no parent.
        parent = any(map(os.environ.get, _RANKS)) and os.getppid()
        os.environ[_LEADER] = f"{host}{parent or os.getpid()}"
