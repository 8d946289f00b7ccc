"""Runs Python programs as jobs, with the plug-in or without."""

import functools
import json
import os
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

from sandbox import TIMEOUT_SECONDS

HERE = Path(__file__).parent
# With this, a job's binaries and stages are stock's, byte for byte.
ABSOLUTE_PATHS = {"CUBIND_SOURCE_PATHS": "absolute"}
BOOT = "share/cubind/python/cubind/_boot"
PRELUDE = """\
import json, os, sys
def report(value): print(json.dumps(value), flush=True)
"""


@functools.cache
def python_with(triton):
    """The Python of the environment with that release of Triton, and its PyTorch.

    Where none can be installed, a variable such as CUBIND_TEST_PYTHON_3_6 names one.
    """
    if named := os.environ.get(f"CUBIND_TEST_PYTHON_{triton.replace('.', '_')}"):
        return Path(named).absolute()
    requirements = HERE / f"environments/triton-{triton}.txt"
    folder = subprocess.check_output([HERE.parents[1] / "dev", "venv", requirements], text=True)
    return Path(folder.strip(), "bin/python")


def triton_package(release):
    [package] = python_with(release).parents[1].glob("lib/python3.??/site-packages/triton")
    return package


@dataclass
class Outcome:
    value: object  # What the job last gave to `report`.
    stderr: str

    @property
    def warnings(self):
        return [line for line in self.stderr.splitlines() if line.startswith("cubind: warning")]


class Job:
    def __init__(self, process):
        self.process = process

    def next_report(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return json.loads(line)

    def resume(self, line=""):
        """For a job that waits in `input()`."""
        print(line, file=self.process.stdin, flush=True)

    def finish(self):
        stdout, stderr = self.process.communicate(timeout=TIMEOUT_SECONDS)
        assert self.process.returncode == 0, stderr
        return Outcome(json.loads(stdout.splitlines()[-1]), stderr)


class Jobs:
    """Each job gets empty folders for Triton and Inductor, unless `env` names others."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.started = []
        self._scripts = {}

    def script(self, code):
        """The same code is the same file, as it is for the ranks of a job."""
        if code not in self._scripts:
            self._scripts[code] = self.sandbox.root / f"job{len(self._scripts)}.py"
            self._scripts[code].write_text(PRELUDE + textwrap.dedent(code))
        return self._scripts[code]

    def start(self, code, triton="3.6", plugin=True, env=None, path=(), wrapper=(), **options):
        """`code` may be a script's path, and `triton` a Python's."""
        python = triton if isinstance(triton, Path) else python_with(triton)
        script = code if isinstance(code, Path) else self.script(code)
        options.setdefault("cwd", self.sandbox.root)
        folder = self.sandbox.root / f"folders{len(self.started)}"
        path = [*([self.sandbox.prefix / BOOT] if plugin else []), *path, HERE / "jobs"]
        defaults = {
            "PYTHONPATH": ":".join(map(str, path)),
            "TRITON_CACHE_DIR": folder / "triton",
            "TORCHINDUCTOR_CACHE_DIR": folder / "inductor",
        }
        process = subprocess.Popen(
            [*wrapper, python, script],
            env=self.sandbox.environment(defaults | (env or {})),
            text=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | options,
        )
        self.started.append(process)
        return Job(process)

    def run(self, code, **options):
        return self.start(code, **options).finish()

    def value(self, code, **options):
        """Of a job that must get no warning from cubind."""
        outcome = self.run(code, **options)
        assert outcome.warnings == []
        return outcome.value

    def together(self, count, code, **options):
        jobs = [self.start(code, **options) for _ in range(count)]
        return [job.finish() for job in jobs]

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()
