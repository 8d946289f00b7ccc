"""A daemon under a low limit on threads. The limit does not bind root, so other users run it."""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import grpc
import pytest
from library.support import EXAMPLES
from privileges import as_user, needs_root
from sandbox import TIMEOUT_SECONDS, Sandbox, wait_until
from stock_client import Client

pytestmark = needs_root

# Each test has a user of its own, so that nobody else's processes count toward the limit.
FIRST_USER = 61300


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


def compile_as(user, sandbox, *wrapper):
    return subprocess.run(
        [*wrapper, sandbox.command, "compile", "vector_add.ttir", "--arch", "sm_90a", "-o", "out"],
        env=sandbox.environment(),
        cwd=sandbox.root,
        user=user,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )


def assert_a_daemon_serves(user, sandbox):
    result = compile_as(user, sandbox)
    assert (result.returncode, "without a cache" in result.stderr) == (0, False), result.stderr


@contextlib.contextmanager
def out_of_threads(user, sandbox):
    """Lets the daemon start no more threads, and holds claims until it refuses one.

    Gives that refusal's code and message.
    """
    [daemon], [socket] = sandbox.daemons(), sandbox.runtime.rglob("daemon.sock")
    Client(f"unix:{socket}").channel.close()  # gRPC imports modules that the user may not read.
    client = as_user(user, lambda: Client(f"unix:{socket}"))
    subprocess.run(["prlimit", f"--pid={daemon}", "--nproc=1"], user=user, check=True)
    with client.channel:
        claims = [client.claim(b"0")]
        with pytest.raises(grpc.RpcError) as refusal:
            while next(claims[-1]):
                claims.append(client.claim(b"%d" % len(claims)))
        yield refusal.value.code(), refusal.value.details()


@pytest.mark.parametrize("threads", [4, 9, 11, 14, 19, 20])
def test_a_daemon_that_is_short_of_threads_exits_or_serves(sandbox, threads):
    user = FIRST_USER + threads
    assert "frozen" not in compile_as(user, sandbox, "prlimit", f"--nproc={threads}").stderr
    assert_a_daemon_serves(user, sandbox)


def test_a_daemon_that_runs_out_of_threads_makes_way_for_another(sandbox):
    user = FIRST_USER
    assert_a_daemon_serves(user, sandbox)
    [first] = sandbox.daemons()
    with out_of_threads(user, sandbox) as (code, message):
        assert code == grpc.StatusCode.UNAVAILABLE
        assert "under the limits that the daemon inherited (ulimit -u 1)" in message
        assert_a_daemon_serves(user, sandbox)
    wait_until(lambda: first not in sandbox.daemons(), "the first daemon to exit")


def test_a_daemon_that_no_client_would_replace_stays_and_names_the_limit(sandbox):
    user = FIRST_USER + 1
    daemon = sandbox.start("serve", user=user, stderr=subprocess.PIPE)
    assert any("listening on" in line for line in daemon.stderr)
    with out_of_threads(user, sandbox) as (code, message):
        assert code == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert "under the limits that the daemon inherited (ulimit -u 1)" in message
    daemon.terminate()
    assert "stopping: a signal came" in daemon.communicate(timeout=TIMEOUT_SECONDS)[1]
