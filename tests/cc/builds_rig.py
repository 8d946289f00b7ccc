"""Builds units through `cubind cc`, and compares each result with the compiler's own."""

import os
import shlex
import subprocess
from pathlib import Path

from sandbox import TIMEOUT_SECONDS


def rules(path):
    """A dependency file's rules, whatever its line breaks."""
    lines = path.read_text().replace("\\\n", " ").splitlines()
    halves = [line.partition(":") for line in lines if line.strip()]
    return [(shlex.split(targets), shlex.split(needs)) for targets, _, needs in halves]


class Checkout:
    """A folder of sources. Its commands write `unit.out`, and perhaps `unit.d`."""

    def __init__(self, sandbox, name, files=None):
        self.sandbox = sandbox
        self.root = sandbox.root / name
        self.root.mkdir()
        self.log = sandbox.root / f"{name}.log"
        self.env = {"CUBIND_CC_LOG": self.log}
        for path, text in (files or {}).items():
            self.write(path, text)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def outcome(self):
        """Of the last command: hit, stored, built or unchanged."""
        return self.log.read_text().splitlines()[-1].split("\t")[0]

    def cause(self):
        return self.log.read_text().splitlines()[-1].split("\t")[1]

    def start(self, *words, env=None, launcher=True):
        command = [self.sandbox.command, "cc"] if launcher else []
        command += [*map(str, words), "-o", "unit.out"]
        env = self.sandbox.environment(self.env | (env or {}))
        pipe = subprocess.PIPE
        return subprocess.Popen(command, cwd=self.root, env=env, stdout=pipe, stderr=pipe)

    def finish(self, process):
        """Returns all that the command made, and removes its files."""
        out, err = process.communicate(timeout=TIMEOUT_SECONDS)
        made = {"status": process.returncode, "out": out, "err": err}
        for name, read in (("unit.out", Path.read_bytes), ("unit.d", rules)):
            if (path := self.root / name).exists():
                made[name] = read(path)
                path.unlink()
        return made

    def run(self, *words, **options):
        return self.finish(self.start(*words, **options))

    def check(self, *words, env=None, status=0):
        """Asserts that cubind gives what the compiler gives, and returns the outcome."""
        ours = self.run(*words, env=env)
        assert ours == self.run(*words, env=env, launcher=False), self.log.read_text()
        assert status in (None, ours["status"]), ours["err"]
        return self.outcome()


def locked(name):
    """A file of the locked environment."""
    return Path(os.environ["CONDA_PREFIX"], name)


def tier_of(valkey):
    return {
        "CUBIND_REMOTE": valkey.url,
        "CUBIND_REMOTE_TIMEOUT": "1m",
        "CUBIND_REMOTE_KEY": "0123456789abcdef" * 2,
        "CUBIND_TENANT": "team",
    }
