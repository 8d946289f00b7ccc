import subprocess
from pathlib import Path

import pytest
from cpp_programs import checkers

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def deploy():
    return HERE.parents[1] / "deploy"


@pytest.fixture(scope="session")
def check():
    """Runs a tool of checkers.yml, and returns its output."""
    folder = checkers() / "bin"

    def check(tool, *words, **options):
        result = subprocess.run([folder / tool, *words], capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return check
