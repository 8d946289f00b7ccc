"""Reports to the user: warnings, and events for the summary of `cubind run`."""

import contextlib
import os
import sys
from typing import Literal

# client/cli/run/tally.h says what each means.
Event = Literal["unshared", "unrecorded", "verified", "differs"]

_warned = False


def warn_once(message: str) -> None:
    global _warned
    if not _warned:
        _warned = True
        warn(message)


def warn(message: str) -> None:
    """Prints to stderr, since `warnings.warn` raises in a job that runs with `-W error`."""
    if _is_first_to_warn():
        with contextlib.suppress(OSError, ValueError):
            print(f"cubind: warning: {' '.join(message.split())}", file=sys.stderr, flush=True)


def tally(kind: Event, text: str) -> None:
    if folder := os.environ.get("CUBIND_TALLY"):
        line = f"{kind} 0 {' '.join(text.split())}\n"
        with contextlib.suppress(OSError), open(f"{folder}/events", "ab", buffering=0) as events:
            events.write(line.encode(errors="replace"))


def _is_first_to_warn() -> bool:
    # Inductor's compile workers may have no stderr, and their parent usually gets the same error.
    if "/compile_worker/" in str(sys.argv[:1]):
        return False
    if folder := os.environ.get("CUBIND_TALLY"):
        try:
            os.mkdir(f"{folder}/warned")
        except OSError as error:
            # The folder is missing on the job's other nodes.
            return not isinstance(error, FileExistsError)
    return True
