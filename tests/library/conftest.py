import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from library.binding import Library
from sandbox import TIMEOUT_SECONDS


@pytest.fixture
def library(sandbox, monkeypatch):
    """The library, in this process, with the sandbox's environment."""
    for name in list(os.environ):
        if name.startswith(("CUBIND_", "XDG_")):
            monkeypatch.delenv(name)
    for name in "HOME", "CUBIND_CACHE_DIR", "CUBIND_RUNTIME_DIR", "CUBIND_SANDBOX_WRITABLE":
        monkeypatch.setenv(name, sandbox.env[name])
    return Library(sandbox.prefix)


@pytest.fixture
def client(library):
    with library.client() as client:
        yield client


@pytest.fixture
def job(sandbox):
    """Runs Python code, with `library` loaded, as a process of its own. Returns what it printed."""

    def run(code, env=None):
        prelude = f"""
            import os, signal, threading
            from pathlib import Path
            from library.binding import Library
            from library.support import *
            library = Library({str(sandbox.prefix)!r})
            """
        result = subprocess.run(
            [sys.executable, "-B", "-c", textwrap.dedent(prelude) + textwrap.dedent(code)],
            env=sandbox.environment(
                {"PYTHONPATH": Path(__file__).parents[1], "PATH": os.environ["PATH"]} | (env or {})
            ),
            cwd=sandbox.root,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
