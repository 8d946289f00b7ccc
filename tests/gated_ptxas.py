"""An assembler that a test can hold up."""

import importlib.util
import shlex
from pathlib import Path

from sandbox import wait_until

PTXAS = Path(importlib.util.find_spec("triton").origin).parent / "backends/nvidia/bin/ptxas"


class GatedPtxas:
    """The real ptxas behind a script, which keeps each compile waiting until `open`."""

    def __init__(self, folder):
        self.script = folder / "ptxas"
        self.path = str(self.script)
        # Triton 3.9 takes the second for sm_90 too.
        self.env = dict.fromkeys(["TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH"], self.path)
        self.rewrite()

    def rewrite(self, before_gate=""):
        fresh = self.script.with_suffix(".new")
        fresh.write_text(f"""#!/bin/sh
if [ "$1" != --version ]; then
  echo $$ >>"$0.entered"
  {before_gate}
  until [ -e "$0.open" ]; do sleep 0.02; done
fi
exec {shlex.quote(str(PTXAS))} "$@"
""")
        fresh.chmod(0o755)
        fresh.replace(self.script)

    def entered(self):
        """The id of the script's process for each compile so far."""
        log = self.script.with_suffix(".entered")
        return [int(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []

    def wait_for_entry(self, count=1):
        wait_until(lambda: len(self.entered()) >= count, "the assembler to start")
        return self.entered()[count - 1]

    def open(self):
        self.script.with_suffix(".open").touch()
