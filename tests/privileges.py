"""Other users and namespaces for tests, which are skipped where this machine gives none."""

import os
import shutil
import subprocess

import pytest

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def as_user(uid, connect, groups=()):
    """The kernel takes a client's credentials when it connects."""
    own_groups = os.getgroups()
    os.setgroups(groups), os.setegid(uid), os.seteuid(uid)
    try:
        return connect()
    finally:
        os.seteuid(0), os.setegid(0), os.setgroups(own_groups)


def unshared(*flags, trial=("true",)):
    """The start of a command that runs the rest in new namespaces, if `trial` works there."""
    wrapper = ["unshare", *flags]
    if not shutil.which("unshare") or subprocess.call([*wrapper, *trial]) != 0:
        pytest.skip("this machine gives no such namespaces")
    return wrapper
