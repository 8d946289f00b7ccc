"""The system's units, and the socket activation that they rely on."""

import re
import shutil
import socket
import subprocess
import sys

import pytest
from privileges import unshared
from sandbox import TIMEOUT_SECONDS
from service_rig import kernel

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")


@pytest.fixture
def units(sandbox):
    """A copy whose paths lead to the tree under test."""
    folder = shutil.copytree(sandbox.prefix / "share/cubind/systemd", sandbox.root / "units")
    service = folder / "cubind.service"
    text = service.read_text().replace("/opt/cubind", str(sandbox.prefix))
    service.write_text(text.replace("/etc/cubind", str(folder)))
    return folder


@needs_systemd
def test_systemd_accepts_the_units_and_finds_them_hardened(units):
    def analyze(*words):
        result = subprocess.run(
            ["systemd-analyze", *words], cwd=units, capture_output=True, text=True
        )
        assert result.returncode == 0 and "cubind" not in result.stderr, (
            result.stdout + result.stderr
        )

    analyze("verify", "./cubind.service", "./cubind.socket")
    analyze("security", "--offline=true", "--threshold=25", "./cubind.service")


def activate(sandbox, listener, command, wrapper=()):
    """Starts the command as systemd does. The socket goes by way of the standard input."""
    script = 'export LISTEN_PID=$$ LISTEN_FDS=1; exec "$@" 3<&0 </dev/null'
    return subprocess.Popen(
        [*wrapper, "sh", "-c", script, "sh", *command],
        stdin=listener,
        stderr=subprocess.PIPE,
        text=True,
        env=sandbox.environment(),
    )


def test_a_client_waits_in_the_socket_until_a_daemon_is_started(sandbox, units, closing):
    command = re.search(r"^ExecStart=(.*)", (units / "cubind.service").read_text(), re.M)[1].split()
    listener = closing(socket.create_server(str(sandbox.root / "held"), family=socket.AF_UNIX))
    env = {"CUBIND_ADDRESS": f"unix:{sandbox.root}/held", "CUBIND_PING_TIMEOUT_MS": 60000}
    (sandbox.root / "k.ttir").write_text(kernel())
    for expected in (1, 0), (0, 1):
        client = sandbox.start("compile", "k.ttir", "--arch", "sm_90a", "-o", "out", env=env)
        with activate(sandbox, listener, command) as daemon:
            assert client.wait(TIMEOUT_SECONDS) == 0
            stats = sandbox.stats(env)
            assert (stats["compiles"], stats["hits"]) == expected
            sandbox.run("stop", env=env)
        assert daemon.returncode == 0 and (sandbox.root / "held").exists()


def test_what_is_no_listening_socket_is_refused(sandbox, closing):
    with activate(sandbox, closing(socket.socket()), [sandbox.command, "serve"]) as daemon:
        assert "Accept=no" in daemon.stderr.read()
    assert daemon.returncode == 2


def test_an_inherited_address_beyond_loopback_needs_authentication_too(sandbox):
    # In a network of its own, where nobody can reach it.
    listen = "import os, socket, sys; s = socket.create_server(('', 0)); os.dup2(s.fileno(), 0)"
    wrapper = [*unshared("--map-root-user", "--net"), sys.executable, "-c"]
    wrapper.append(listen + "; os.execvp(sys.argv[1], sys.argv[1:])")
    with activate(sandbox, None, [sandbox.command, "serve"], wrapper) as daemon:
        assert "must be a loopback address" in daemon.stderr.read()
    assert daemon.returncode == 2
