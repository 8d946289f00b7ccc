"""Listening, the standard services, and the ways to stop."""

import signal
import socket
import stat
import subprocess
import time

import grpc
import pytest
from gated_ptxas import PTXAS
from grpc_health.v1 import health_pb2, health_pb2_grpc
from sandbox import wait_until
from service_rig import is_running, kernel
from stock_client import SERVICE, failure, origin

Health = health_pb2.HealthCheckResponse


def health(client, service=""):
    request = health_pb2.HealthCheckRequest(service=service)
    return health_pb2_grpc.HealthStub(client.channel).Check(request).status


def test_health_reflection_and_handshake(launch):
    daemon = launch()
    client = daemon.connect()
    assert health(client) == health(client, SERVICE) == Health.SERVING
    assert SERVICE in client.reflection.get_services()
    greeting = client.call("Handshake", protocol=1)
    assert (greeting.protocol, greeting.pid) == (1, daemon.process.pid)
    assert "sm_90a" in greeting.archs
    error = client.start("Handshake", protocol=2).exception()
    assert error.code() == grpc.StatusCode.FAILED_PRECONDITION
    assert greeting.version in error.details()


def test_the_socket_is_its_owners_whatever_the_umask(launch):
    daemon = launch()
    daemon.address()
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o600


def test_tcp_clients_compile_but_name_no_program(launch):
    daemon = launch(listen="127.0.0.1:0")
    client = daemon.connect()
    assert origin(client.compile(kernel())) == "compiled"
    assert "own user" in failure(client.compile(kernel(), ptxas_path=str(PTXAS)))
    assert launch(name="second", listen=daemon.address()).wait() == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"listen": "0.0.0.0:0"}, "must be a loopback address"),
        ({"listen": "127.0.0.1:65536"}, "neither unix:PATH nor HOST:PORT"),
        ({"listen": "unix:/" + "x" * 107}, "longer than 107 bytes"),
        ({"config": "workers: 2\nspeed: 11"}, "config:2:"),
        ({"env": {"CUBIND_CACHE_SIZE": "big"}}, 'CUBIND_CACHE_SIZE: "big" is not a size'),
    ],
)
def test_wrong_usage_is_status_2(launch, options, message):
    daemon = launch(**options)
    assert daemon.wait() == 2
    assert message in daemon.log()


def test_a_file_at_the_sockets_path_is_kept(launch, sandbox):
    notes = sandbox.root / "notes"
    notes.write_text("mine")
    assert launch(listen=f"unix:{notes}").wait() == 2
    assert notes.read_text() == "mine"


def test_one_daemon_has_the_socket_until_it_dies(launch):
    first = launch(name="first")
    address = first.address()
    assert launch(name="second", listen=address).wait() == 3
    first.socket.with_suffix(".lock").unlink()
    assert launch(name="second", listen=address).wait() == 3
    assert health(first.connect()) == Health.SERVING
    first.close()
    assert health(launch(name="second", listen=address).connect()) == Health.SERVING


def test_frequent_pings_and_stray_bytes_do_no_harm(launch, gate):
    daemon = launch()
    pings = [("grpc.keepalive_time_ms", 10), ("grpc.http2.max_pings_without_data", 0)]
    call = daemon.connect(pings).start_compile(kernel(), ptxas_path=gate.path)
    gate.wait_for_entry()
    with socket.socket(socket.AF_UNIX) as stray:
        stray.connect(str(daemon.socket))
        stray.sendall(b"GET / HTTP/1.1\r\n\r\n")
        time.sleep(1)
    gate.open()
    assert origin(call.result()) == "compiled"


@pytest.mark.parametrize("how", ["call", "signal"])
def test_stopping_finishes_the_calls_in_progress(launch, gate, how):
    daemon = launch("--workers", "1")
    client = daemon.connect()
    calls = [client.start_compile(kernel(n), ptxas_path=gate.path) for n in range(2)]
    gate.wait_for_entry()
    wait_until(lambda: client.stats().requests == 2)
    [worker] = daemon.workers()
    if how == "call":
        client.call("Stop")
    else:
        daemon.process.terminate()

    wait_until(lambda: not daemon.socket.exists())
    assert health(client) == Health.NOT_SERVING
    assert client.start_compile(kernel(9)).exception().code() == grpc.StatusCode.UNAVAILABLE
    successor = launch(name="successor", listen=daemon.address()).connect()
    gate.open()
    assert [origin(call.result()) for call in calls] == ["compiled"] * 2
    assert daemon.wait() == 0
    assert not is_running(worker)
    assert origin(successor.compile(kernel(0), ptxas_path=gate.path)) == "disk"
    assert daemon.socket.exists()


@pytest.mark.parametrize("config", ['drain_time_limit: "100ms"', 'drain_time_limit: "1h"'])
def test_the_time_limit_or_a_second_signal_ends_a_drain(launch, gate, config):
    daemon = launch(config=config)
    call = daemon.connect().start_compile(kernel(), ptxas_path=gate.path)
    gate.wait_for_entry()
    daemon.process.terminate()
    if "1h" in config:
        daemon.process.send_signal(signal.SIGINT)
    assert daemon.wait() == 0
    assert isinstance(call.exception(), grpc.RpcError)


def test_an_idle_daemon_exits_but_not_during_a_call(launch, gate):
    daemon = launch("--exit-when-idle", "2s")
    call = daemon.connect().start_compile(kernel(), ptxas_path=gate.path)
    gate.wait_for_entry()
    with pytest.raises(subprocess.TimeoutExpired):
        daemon.process.wait(3)
    assert daemon.socket.exists()
    gate.open()
    assert origin(call.result()) == "compiled"
    assert daemon.wait() == 0


def test_a_daemon_whose_socket_is_removed_makes_way(launch, sandbox):
    log = sandbox.root / "daemon.log"
    daemon = launch("--log-file", log)
    wait_until(lambda: log.exists() and "listening" in log.read_text())
    daemon.socket.unlink()
    assert daemon.wait() == 0
    assert "the socket was removed" in log.read_text()
    assert daemon.log() == ""
