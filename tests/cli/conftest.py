import json
import re
from pathlib import Path

import pytest
from library.support import VECTOR_ADD


class Work:
    """A folder to write kernels to, and to run `cubind compile` in."""

    def __init__(self, sandbox, root):
        self.sandbox, self.root, self.out = sandbox, root, root / "out"
        self.writable = sandbox.writable

    def write(self, name, content=VECTOR_ADD):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    def run(self, *args, status=0, **options):
        result = self.sandbox.run("compile", *args, check=False, cwd=self.root, **options)
        assert result.returncode == status, result.stderr
        return result

    def compile(self, *args, **options):
        return self.run(*args, "--arch", "sm_90a", "-o", "out", **options)

    def outputs(self):
        return sorted(str(p.relative_to(self.out)) for p in self.out.rglob("*") if p.is_file())

    def cubins(self):
        return [name.removesuffix(".cubin") for name in self.outputs() if name.endswith(".cubin")]

    def read(self, name):
        return Path(self.out, name).read_bytes()

    def metadata(self, stem):
        return json.loads(self.read(f"{stem}.json"))

    @staticmethod
    def counts(result):
        """Compiled, cached and failed, from the command's one line of output."""
        line = r"\d+ kernels?: (\d+) compiled, (\d+) cached, (\d+) failed in \d+\.\d\d s\n"
        return tuple(map(int, re.fullmatch(line, result.stdout).groups()))


@pytest.fixture
def work(session_sandbox, tmp_path):
    """With a warm daemon, which other tests use too."""
    return Work(session_sandbox, tmp_path)


@pytest.fixture
def cold(sandbox):
    """With an empty cache and no daemon."""
    return Work(sandbox, sandbox.root)
