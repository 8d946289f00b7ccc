"""Collects what MLIR and LLVM print, since Triton's exceptions do not carry it."""

import os
import re

from .wire import Failure

# The daemon quotes this file when the worker dies.
_LOG = "stderr"
_MAX_BYTES = 64 << 10
_MAX_ERROR_CHARACTERS = 4 << 10


class Diagnostics:
    """Takes over the process's standard output and error."""

    def __init__(self) -> None:
        os.dup2(os.open(_LOG, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), 2)
        # Triton prints the whole PTX there when the assembler fails.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    def take(self) -> str:
        """The start of what was printed since the last call."""
        text = os.pread(2, _MAX_BYTES, 0)
        os.ftruncate(2, 0)
        return text.decode(errors="replace").strip()

    def explain(self, failure: Failure, input_stem: str) -> Failure:
        """Adds the first errors to the message, and their position if it is in the input."""
        printed = self.take()
        if place := re.search(rf'^(?:loc\(")?{input_stem}\.\w+"?:(\d+):(\d+)', printed, re.M):
            failure.line, failure.column = int(place[1]), int(place[2])
        failure.message = f"{failure.message}\n{printed[:_MAX_ERROR_CHARACTERS]}".strip()
        return failure
