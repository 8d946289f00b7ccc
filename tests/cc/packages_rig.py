"""Runs jobs whose packages build C++ and CUDA, and reads what `cubind cc` did for them."""

import functools
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from builds_rig import locked
from sandbox import TIMEOUT_SECONDS

ROOT = Path(__file__).parents[2]
# Small packages that start their compilers as the real ones do.
STAND_INS = Path(__file__).with_name("packages")


@functools.cache
def ninja_folder():
    requirements = ROOT / "tests/plugin/environments/ninja.txt"
    return subprocess.check_output([ROOT / "dev", "venv", requirements], text=True).strip() + "/bin"


def install_elsewhere(sandbox, name):
    """A second tree. Its programs are copies, since they find their tree by their real path."""
    tree = sandbox.root / name
    for part in ("bin", "share/cubind/python"):
        shutil.copytree(sandbox.prefix / part, tree / part)
    (tree / "libexec/cubind").mkdir(parents=True)
    for program in (sandbox.prefix / "libexec/cubind").iterdir():
        place = shutil.copy if program.name.endswith("nvcc") else os.symlink
        place(program, tree / "libexec/cubind" / program.name)
    (tree / "lib").symlink_to(sandbox.prefix / "lib")
    return tree


class Job:
    """A Python program. After each run, `outcomes` has those of its commands under `cubind cc`."""

    def __init__(self, sandbox, code, python=sys.executable, **env):
        self.sandbox, self.python = sandbox, python
        self.code = textwrap.dedent(code)
        self.log = sandbox.root / "builds.log"
        self.env = {
            "PATH": f"{ninja_folder()}:{os.defpath}",
            "PYTHONPATH": STAND_INS,
            "CXX": locked("bin/g++"),
            "CUBIND_CC_LOG": self.log,
        } | env
        self.outcomes = []
        self.stderr = ""

    def run(self, *arguments, under=None, **env):
        """Returns what it printed. `under` replaces `cubind run --`."""
        self.log.write_text("")
        under = [self.sandbox.command, "run", "--"] if under is None else under
        result = subprocess.run(
            [*under, self.python, "-c", self.code, *arguments],
            env=self.sandbox.environment(self.env | env),
            cwd=self.sandbox.root,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert result.returncode == 0, result.stderr
        assert "cannot adapt" not in result.stderr
        self.stderr = result.stderr
        self.outcomes = [line.split("\t")[0] for line in self.log.read_text().splitlines()]
        return result.stdout.strip()
