"""The C++ interface without a GPU: batches, deadlines, forks, and doing without a daemon."""

import subprocess
from pathlib import Path

import cpp_programs
import pytest
from library.support import EXAMPLES
from sandbox import TIMEOUT_SECONDS, wait_until


@pytest.fixture(scope="module")
def program(prefix, tmp_path_factory):
    return cpp_programs.build("without_gpu", prefix, tmp_path_factory.mktemp("program"))


@pytest.fixture
def case(program, sandbox, gate):
    def run(name, env=None):
        command = [program, name, EXAMPLES / "vector_add.ttir", gate.path]
        options = {"env": sandbox.environment(env), "timeout": TIMEOUT_SECONDS, "text": True}
        return subprocess.check_output(command, **options)

    return run


def test_each_request_of_a_batch_has_its_own_outcome(case, sandbox):
    case("batch")
    assert sandbox.stats()["compiles"] == 10


@pytest.mark.parametrize("name", ["deadlines", "cancelling", "forking"])
def test_a_compile_that_nobody_waits_for_is_dropped(case, sandbox, name):
    (sandbox.root / "config").write_text("workers: 3")
    with sandbox.start("serve", "--config", "config", stderr=subprocess.DEVNULL) as daemon:
        wait_until(lambda: sandbox.stats()["running"])
        case(name)
        wait_until(lambda: sandbox.stats()["waiting"] == 0, "the waiters to leave")
        sandbox.run("stop")
    assert daemon.returncode == 0


@pytest.mark.skipif(cpp_programs.has_gpu(), reason="needs a machine without a driver")
def test_it_starts_and_compiles_without_a_driver(case, sandbox):
    case("no_driver")
    assert sandbox.stats()["compiles"] == 1


def test_a_driver_that_is_too_old_is_named_beside_the_assembler(case, sandbox):
    assert case("old_driver", cpp_programs.old_driver(sandbox.home, 12040)) == ""


def test_a_worker_is_run_directly_where_no_daemon_can_start(case, sandbox, gate):
    warning = case("direct", {"CUBIND_RUNTIME_DIR": "/proc"})
    assert "no daemon could start: cannot create /proc/cubind-" in warning
    assert not sandbox.cache.exists()
    # The one that ran out of time, unless it had not got that far.
    for pid in gate.entered():
        wait_until(lambda pid=pid: not Path(f"/proc/{pid}/cwd").exists(), "the assembler to end")
