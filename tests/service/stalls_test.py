"""A daemon whose file system stalls answers its calls, recovers, and can be stopped."""

import signal
import time

import grpc
import pytest
from service_rig import kernel
from stalled_storage import StalledStorage
from stock_client import origin, refusal

SHORTEST_LIMIT = {"cubind-stall-limit-ms": "1"}


@pytest.fixture
def storage(sandbox):
    return StalledStorage(sandbox)


def has_stalled(call):
    # The client's own deadline would give the same code, with another message.
    return refusal(call).startswith("deadline_exceeded") and "stuck" in refusal(call)


def test_every_call_that_reads_a_stalled_file_is_answered(launch, storage):
    daemon = launch(env=storage.env)
    client = daemon.connect(headers=SHORTEST_LIMIT)
    client.compile(kernel(0))
    storage.begin("open", ".entry")
    claim = client.claim(b"key")
    calls = [
        client.start_compile(kernel(1)),
        client.start_compile("", ir_key=b"key"),
        client.start("Find", key=b"key"),
    ]
    assert all(map(has_stalled, calls))
    with pytest.raises(grpc.RpcError, match="stuck"):
        next(claim)
    assert origin(client.compile(kernel(0))) == "memory"
    storage.end()
    # The calls that were stuck have had their answers, so they start no compile and get no claim.
    assert origin(client.compile(kernel(1))) == "compiled"
    stats = client.stats()
    assert (stats.compiles, stats.joined, stats.claims) == (2, 0, 0)


def test_a_stalled_lease_ends_the_calls_that_joined_or_queued(launch, storage):
    client = launch("--workers", "1", env=storage.env).connect(headers=SHORTEST_LIMIT)
    storage.begin("open", ".lease")
    calls = [client.start_compile(kernel(n)) for n in (1, 1, 2)]
    assert all(map(has_stalled, calls))
    storage.end()
    assert origin(client.compile(kernel(3))) == "compiled"


def test_a_stalled_publish_holds_up_no_waiter_and_no_other_daemon(launch, storage):
    client = launch(env=storage.env).connect(headers=SHORTEST_LIMIT)
    other = launch(name="other").connect()
    storage.begin("link", ".entry")
    calls = [client.start_compile(kernel()) for _ in range(2)]
    storage.wait_for_entry()
    elsewhere = other.start_compile(kernel())

    held = client.claim(b"key")
    next(held)
    waiting = client.claim(b"key")
    calls.append(client.start("Store", key=b"key", value=b"value"))
    assert all(map(has_stalled, calls))
    with pytest.raises(grpc.RpcError, match="stuck"):
        next(waiting)
    assert origin(elsewhere.result()) == "compiled"


def test_a_stalled_tool_ends_the_calls_that_need_it(launch, storage):
    client = launch(env=storage.env).connect(headers=SHORTEST_LIMIT)
    storage.begin("open", "libdevice")
    greeting = client.start("Handshake", protocol=1, describe_native=True)
    assert all(map(has_stalled, [client.start_compile(kernel()), greeting]))


def test_live_work_is_waited_for_beyond_the_limit(launch, gate):
    client = launch("--workers", "1").connect(headers=SHORTEST_LIMIT)
    other = launch(name="other").connect(headers=SHORTEST_LIMIT)
    running = client.start_compile(kernel(1), ptxas_path=gate.path)
    gate.wait_for_entry()
    joined, leased = (c.start_compile(kernel(1), ptxas_path=gate.path) for c in (client, other))
    queued = client.start_compile(kernel(2))
    held = client.claim(b"key")
    next(held)
    waiting = client.claim(b"key")
    time.sleep(4.5)
    gate.open()
    origins = [origin(call.result()) for call in (running, joined, leased, queued)]
    assert origins == ["compiled", "joined", "disk", "compiled"]
    client.call("Store", key=b"key", value=b"value")
    assert next(waiting).value == b"value"


def test_sigterm_ends_a_daemon_with_a_stuck_handler_or_main_thread(launch, storage):
    serving = launch(env=storage.env, config='drain_time_limit: "1h"')
    client = serving.connect(headers=SHORTEST_LIMIT)
    storage.begin("open", "socket.lock")
    starting = launch(name="starting", env=storage.env)
    storage.wait_for_entry()
    starting.process.send_signal(signal.SIGTERM)

    storage.begin("open", ".entry")
    assert has_stalled(client.start("Find", key=b"key"))
    serving.process.send_signal(signal.SIGTERM)
    assert serving.wait() == starting.wait() == 0
