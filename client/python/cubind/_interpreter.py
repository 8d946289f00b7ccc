"""Finds the job's Python, for the processes that cubind starts in it."""

import os
import sys


def path() -> str:
    """Empty in a program that embeds Python, where the executable may be that program."""
    return sys.executable if "python" in os.path.basename(sys.executable or "") else ""
