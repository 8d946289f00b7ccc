"""What the tests of the library and of the command share."""

import contextlib
import shlex
import shutil
import socket
from pathlib import Path

from sandbox import wait_until

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
VECTOR_ADD = (EXAMPLES / "vector_add.ttir").read_bytes()


def named(name):
    """A kernel that differs from every one with another name."""
    return VECTOR_ADD.replace(b"@vector_add", f"@{name}".encode())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serving(sandbox, address, *flags):
    """A `cubind serve` that answers at `address`."""

    def answers():
        assert daemon.poll() is None
        return sandbox.run("stats", env={"CUBIND_ADDRESS": address}, check=False).returncode == 0

    with sandbox.start("serve", "--listen", address, *flags) as daemon:
        try:
            wait_until(answers, address)
            yield daemon
        finally:
            daemon.kill()


class Ptxas:
    """The real assembler behind a script that records its runs, and can be made to wait."""

    def __init__(self, path, held=False):
        self.path = path
        self.log, self.gate = path.with_suffix(".log"), path.with_suffix(".gate")
        log, gate, real = (
            shlex.quote(str(p)) for p in (self.log, self.gate, shutil.which("ptxas"))
        )
        path.write_text(
            f"""#!/bin/sh
            if [ "$1" != --version ]; then
              echo "$@" >> {log}
              while [ -e {gate} ]; do sleep 0.02; done
            fi
            exec {real} "$@"
            """
        )
        path.chmod(0o755)
        if held:
            self.gate.touch()

    def runs(self):
        return self.log.read_text().splitlines() if self.log.exists() else []

    def wait_for_run(self):
        wait_until(self.runs, "the assembler to start")

    def release(self):
        self.gate.unlink()
