"""A daemon under a low limit on threads. The limit does not bind root, so other users run it."""

import contextlib
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import grpc
import pytest
from library.support import EXAMPLES
from privileges import as_user, needs_root
from sandbox import TIMEOUT_SECONDS, Sandbox, deliver, wait_until
from stock_client import Client

pytestmark = needs_root

# Each test has a user of its own, so that nobody else's processes count toward the limit.
FIRST_USER = 61300

REFUSAL = "under the limits that the daemon inherited (ulimit -u 1), no thread could start"


@pytest.fixture(scope="module")
def readable_prefix(prefix):
    """A copy of the installed tree that any user can read.

    Hard links would change the files' ctime, which other tests' daemons take for an upgrade.
    """
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield shutil.copytree(prefix, Path(folder, "tree"), symlinks=True)


@pytest.fixture
def sandbox(readable_prefix):
    with Sandbox(readable_prefix) as sandbox:
        for path in sandbox.root, sandbox.runtime:
            path.chmod(0o777)
        shutil.copy(EXAMPLES / "vector_add.ttir", sandbox.root)
        yield sandbox


def run_as(user, sandbox, *arguments, limits=(), **variables):
    """`limits` are flags of prlimit."""
    wrapper = ["prlimit", *limits] if limits else []
    return subprocess.run(
        [*wrapper, sandbox.command, *arguments],
        env={**sandbox.environment(), **variables},
        cwd=sandbox.root,
        user=user,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )


def compile_as(user, sandbox, *limits, arch="sm_90a", **variables):
    arguments = "compile", "vector_add.ttir", "--arch", arch, "-o", "out"
    return run_as(user, sandbox, *arguments, limits=limits, **variables)


def assert_a_daemon_serves(user, sandbox, **options):
    result = compile_as(user, sandbox, **options)
    assert (result.returncode, "without a cache" in result.stderr) == (0, False), result.stderr


def start_on_demand(user, sandbox):
    assert_a_daemon_serves(user, sandbox)
    [daemon] = sandbox.daemons()
    return daemon


def forbid_new_threads(user, daemon):
    subprocess.run(["prlimit", f"--pid={daemon}", "--nproc=1"], user=user, check=True)


@contextlib.contextmanager
def out_of_threads(user, sandbox):
    """Lets the daemon start no more threads, and keeps those that it has busy with claims."""
    [daemon], [socket] = sandbox.daemons(), sandbox.runtime.rglob("daemon.sock")
    Client(f"unix:{socket}").channel.close()  # gRPC imports modules that the user may not read.
    client = as_user(user, lambda: Client(f"unix:{socket}"))
    forbid_new_threads(user, daemon)
    with client.channel:
        claims = [client.claim(b"0")]
        with pytest.raises(grpc.RpcError) as refusal:
            while next(claims[-1]):
                claims.append(client.claim(b"%d" % len(claims)))
        # This client does not name its process, so the daemon does not exit for it.
        assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert REFUSAL in refusal.value.details()
        yield


@pytest.mark.parametrize("threads", [4, 9, 11, 14, 19, 20])
def test_a_daemon_that_is_short_of_threads_exits_or_serves(sandbox, threads):
    user = FIRST_USER + threads
    assert "frozen" not in compile_as(user, sandbox, f"--nproc={threads}").stderr
    assert_a_daemon_serves(user, sandbox)


def test_a_job_with_higher_limits_replaces_a_daemon_that_is_out_of_threads(sandbox):
    user = FIRST_USER
    first = start_on_demand(user, sandbox)
    with out_of_threads(user, sandbox):
        assert_a_daemon_serves(user, sandbox)
    wait_until(lambda: first not in sandbox.daemons(), "the first daemon to exit")


def test_a_job_with_higher_limits_replaces_a_daemon_that_cannot_start_a_worker(sandbox):
    user = FIRST_USER + 1
    first = start_on_demand(user, sandbox)
    forbid_new_threads(user, first)
    for children in Path(f"/proc/{first}/task").glob("*/children"):
        for worker in children.read_text().split():
            deliver(int(worker), signal.SIGKILL)
    assert_a_daemon_serves(user, sandbox, arch="sm_80")
    wait_until(lambda: first not in sandbox.daemons(), "the first daemon to exit")


def test_a_job_that_could_not_start_a_better_daemon_is_refused(sandbox):
    user = FIRST_USER + 2
    first = start_on_demand(user, sandbox)
    with out_of_threads(user, sandbox):
        for limit in "--nproc=1", f"--as={64 << 30}":
            assert REFUSAL in compile_as(user, sandbox, limit).stderr
        assert sandbox.daemons() == [first]


def test_a_client_that_would_start_no_daemon_is_refused(sandbox):
    user = FIRST_USER + 5
    first = start_on_demand(user, sandbox)
    [socket] = sandbox.runtime.rglob("daemon.sock")
    with out_of_threads(user, sandbox):
        assert REFUSAL in run_as(user, sandbox, "stats").stderr
        assert REFUSAL in compile_as(user, sandbox, CUBIND_ADDRESS=f"unix:{socket}").stderr
        assert sandbox.daemons() == [first]


def test_a_daemon_that_no_client_would_replace_stays(sandbox):
    user = FIRST_USER + 3
    daemon = sandbox.start("serve", user=user, stderr=subprocess.PIPE)
    assert any("listening on" in line for line in daemon.stderr)
    with out_of_threads(user, sandbox):
        assert REFUSAL in compile_as(user, sandbox).stderr
    daemon.terminate()
    assert "stopping: a signal came" in daemon.communicate(timeout=TIMEOUT_SECONDS)[1]
