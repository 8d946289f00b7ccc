"""Full queues, full caches and large messages."""

import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from sandbox import deliver, wait_until
from service_rig import assembler, kernel
from stock_client import origin, refusal


@pytest.mark.parametrize("listen", [None, "127.0.0.1:0"], ids=["unix", "tcp"])
def test_500_requests_of_one_client_hold_up_neither_anothers_miss_nor_a_hit(launch, listen):
    daemon = launch("--workers", "1", listen=listen)
    # Over TCP, connections tell clients apart. On a Unix socket, the library's header does.
    greedy, modest = (
        daemon.connect(headers={} if listen else {"cubind-process": name}) for name in "ab"
    )
    modest.compile(kernel(-1))
    [worker] = daemon.workers()
    deliver(worker, signal.SIGSTOP)
    flood = [greedy.start_compile(kernel(n)) for n in range(500)]
    modest.wait_for("waiting", 500)
    assert origin(greedy.compile(kernel(-1))) == "memory"
    single = modest.start_compile(kernel(-2))
    modest.wait_for("waiting", 501)

    os.kill(worker, signal.SIGCONT)
    key = single.result().key
    compiled = [line for line in daemon.log().splitlines() if ": compiled " in line]
    assert key in "".join(compiled[:4])
    for call in flood:
        call.cancel()
    modest.wait_for("waiting", 0)


def test_a_full_queue_refuses_with_a_clear_error_and_still_serves_hits(launch, gate):
    client = launch("--workers", "1", config="queue_limit: 4").connect()
    client.compile(kernel(-1))
    calls = [client.start_compile(kernel(n), ptxas_path=gate.path) for n in range(3)]
    client.wait_for("waiting", 3)
    large = refusal(client.start_compile(kernel(3) + " " * 2**18))
    assert large.startswith("resource_exhausted: the daemon is overloaded")
    calls.append(client.start_compile(kernel(3)))
    client.wait_for("waiting", 4)
    assert "queue_limit of 4" in refusal(client.start_compile(kernel(4)))
    assert origin(client.compile(kernel(-1))) == "memory"
    gate.open()
    assert {origin(call.result()) for call in calls} == {"compiled"}
    assert origin(client.compile(kernel(4))) == "compiled"
    assert client.stats().overloads == 2


def test_cancelling_the_first_waiter_leaves_the_others_served(launch, gate):
    daemon = launch()
    clients = [daemon.connect() for _ in range(3)]
    first = clients[0].start_compile(kernel(), ptxas_path=gate.path)
    gate.wait_for_entry()
    others = [client.start_compile(kernel(), ptxas_path=gate.path) for client in clients[1:]]
    clients[0].wait_for("waiting", 3)
    first.cancel()
    clients[0].wait_for("waiting", 2)
    gate.open()
    assert [origin(call.result()) for call in others] == ["joined"] * 2
    assert clients[0].stats().compiles == 1


def test_requests_and_replies_may_be_larger_than_grpcs_default(launch, sandbox):
    client = launch().connect([("grpc.max_receive_message_length", -1)])
    padding = assembler(sandbox, 'assemble "$@"; truncate -s 9M kernel.cubin; exit')
    for expected in "compiled", "memory":
        reply = client.compile(kernel() + " " * 9 * 2**20, ptxas_path=padding)
        assert (origin(reply), len(reply.kernel.binary)) == (expected, 9 * 2**20)


@pytest.mark.parametrize(
    "cap", [{"CUBIND_CACHE_ENTRIES": 100}, {"CUBIND_CACHE_SIZE": "110kB"}], ids=["entries", "bytes"]
)
def test_three_daemons_keep_a_cap_and_hot_entries_while_ten_times_as_much_is_written(
    launch, sandbox, cap
):
    """Each value's file has just under 1100 bytes. The fourth daemon only reads."""
    *writers, reader = (launch(name=f"daemon{n}", env=cap).connect() for n in range(4))
    hot = {b"hot %d" % n: random.Random(n).randbytes(1000) for n in range(5)}
    for key, value in hot.items():
        writers[0].call("Store", key=key, value=value)
    hot_files = set(sandbox.cache.rglob("*.entry"))

    def write(client, key):
        client.call("Store", key=key, value=random.Random(key).randbytes(1000))

    with ThreadPoolExecutor(3) as pool:
        for batch in range(50):
            keys = [b"%d %d" % (batch, n) for n in range(21)]
            writes = pool.map(write, writers * 7, keys)
            assert {key: reader.call("Find", key=key).value for key in hot} == hot
            reader.stats()  # It waits until the hits are on record.
            list(writes)
            # Each daemon may be a tenth ahead of eviction.
            assert len(list(sandbox.cache.rglob("*.entry"))) <= 100 + 3 * 11

    wait_until(lambda: 80 <= len(list(sandbox.cache.rglob("*.entry"))) <= 100)
    assert all(path.exists() for path in hot_files)
    assert not any(client.stats().cache_errors for client in [*writers, reader])
