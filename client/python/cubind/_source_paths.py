"""Reads the job's choice between results that serve any checkout, and ones with its own paths."""

import functools
import os

from ._report import warn_once


@functools.cache
def wants_absolute_paths() -> bool:
    """It is read only once, since it is part of the process's cache keys."""
    choice = os.environ.get("CUBIND_SOURCE_PATHS") or "relative"
    if choice not in ("relative", "absolute"):
        warn_once(
            f"CUBIND_SOURCE_PATHS is {choice!r}, but must be relative or absolute; using relative"
        )
    return choice == "absolute"
