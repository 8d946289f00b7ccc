"""Skips the tests that need more than this machine or user allows."""

import os
import shutil
import subprocess

import pytest

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def unshared(*flags, trial=("true",)):
    """The start of a command that runs the rest in new namespaces, if `trial` works there."""
    wrapper = ["unshare", *flags]
    if not shutil.which("unshare") or subprocess.call([*wrapper, *trial]) != 0:
        pytest.skip("this machine gives no such namespaces")
    return wrapper
