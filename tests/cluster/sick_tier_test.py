"""Whatever happens to Valkey, every request gets the right kernel."""

import signal
import time

import pytest
from sandbox import deliver, wait_until
from service_rig import kernel
from stock_client import origin
from valkey_rig import HOST


@pytest.fixture
def right(client):
    """Says whether a reply is kernel(n), as a daemon without a tier compiles it."""
    return lambda reply, n, **fields: (
        reply.kernel.binary == client.compile(kernel(n), **fields).kernel.binary != b""
    )


def test_a_flush_in_the_middle_of_a_compile(node, valkey, gate, right):
    first, second = node(valkey.url), node(valkey.url)
    calls = [first.start_compile(kernel(1), ptxas_path=gate.path)]
    gate.wait_for_entry()
    calls.append(second.start_compile(kernel(1), ptxas_path=gate.path))
    second.wait_for("waiting", 1)
    valkey("FLUSHALL")
    valkey("SCRIPT", "FLUSH")
    gate.wait_for_entry(2)
    gate.open()
    assert all(right(call.result(), 1, ptxas_path=gate.path) for call in calls)
    first.upload(kernel(2))
    assert origin(second.compile(kernel(2))) == "remote"


def test_a_full_tier_still_serves_what_it_has(node, valkey, right):
    first, second = node(valkey.url), node(valkey.url)
    first.upload(kernel(0))
    valkey("CONFIG", "SET", "maxmemory", 1, "maxmemory-policy", "noeviction")
    assert all(right(each.upload(kernel(1)), 1) for each in (first, second))
    assert origin(second.compile(kernel(0))) == "remote"
    assert first.stats().remote_errors == 2 and "OOM" in first.daemon.log()


def test_a_tier_that_evicts_all_the_time(node, valkey, right):
    nodes = [node(valkey.url) for _ in range(3)]

    def compile_on_all(numbers):
        calls = [(each.start_compile(kernel(n)), n) for n in numbers for each in nodes]
        assert all(right(call.result(), n) for call, n in calls)

    # Clients' buffers count as memory, so the limit is set once they exist, and entries too.
    compile_on_all(range(20))
    wait_until(lambda: int(valkey("DBSIZE")) >= 10)
    room = int(valkey.info()["used_memory"]) - 30_000
    valkey("CONFIG", "SET", "maxmemory", room, "maxmemory-policy", "allkeys-random")
    compile_on_all(range(20, 40))
    assert int(valkey.info()["evicted_keys"]) > 0


def test_a_lease_that_never_expires_delays_for_a_bounded_time(node, valkey):
    name = valkey.name_of(node(valkey.url).upload(kernel(1)).key)
    valkey("SET", name, "lease for ever")
    # The longest wait follows from these. The first also limits the compile, on a busy machine.
    waiter = node(valkey.url, 'compile_time_limit: "3s" claim_time_limit: "1s"')
    waiter.compile(kernel(1))
    assert waiter.stats().compiles == 1


def shares_again(first, second):
    """Waits until what `first` compiles reaches `second`, on whichever shards."""
    numbers = iter(range(1000, 10**6))

    def crosses():
        n = next(numbers)
        first.compile(kernel(n))
        time.sleep(0.1)
        return origin(second.compile(kernel(n))) == "remote"

    return wait_until(lambda: all(crosses() for _ in range(8)), "the tier to be in use again")


def test_a_shard_fails_over(node, start_cluster, gate, right):
    master, _, _, replica = start_cluster(replicas=1)
    first, second = node(master.url, TIMEOUT="5s"), node(master.url, TIMEOUT="5s")
    for n in range(12):
        first.upload(kernel(n))
    wait_until(lambda: replica("DBSIZE") == master("DBSIZE"))
    assert origin(second.compile(kernel(0))) == "remote"
    calls = [
        (each.start_compile(kernel(n), ptxas_path=gate.path), n)
        for n in range(9)
        for each in (first, second)
    ]
    gate.wait_for_entry(2)
    master.close()
    gate.open()
    assert all(right(call.result(), n, ptxas_path=gate.path) for call, n in calls)

    replica("CLUSTER", "FAILOVER", "TAKEOVER")
    assert shares_again(first, second)
    assert [origin(second.compile(kernel(n))) for n in range(1, 12)] == ["remote"] * 11


def test_a_slot_that_migrates_is_followed(node, start_cluster):
    servers = start_cluster()
    key = node(servers[0].url).upload(kernel()).key
    [source] = [server for server in servers if server("DBSIZE")]
    target = next(server for server in servers if server is not source)
    name = source.name_of(key)
    slot = source("CLUSTER", "KEYSLOT", name)
    target("CLUSTER", "SETSLOT", slot, "IMPORTING", source("CLUSTER", "MYID"))
    source("CLUSTER", "SETSLOT", slot, "MIGRATING", target("CLUSTER", "MYID"))
    source("MIGRATE", HOST, target.port, name, 0, 60000)
    assert origin(node(source.url).compile(kernel())) == "remote"
    assert "cmdstat_asking" in target.info()


def test_sentinels_lead_to_the_master_and_then_to_its_successor(node, start_valkey, right):
    master = start_valkey("port {port}\nrepl-diskless-sync-delay 0")
    replica = start_valkey(f"port {{port}}\nreplicaof {HOST} {master.port}")
    wait_until(lambda: replica.info()["master_link_status"] == "up")
    config = f"port {{port}}\nsentinel monitor main {HOST} {master.port} 1\n"
    sentinel = start_valkey(config + "sentinel down-after-milliseconds main 2000", ["--sentinel"])
    url = f"redis+sentinel://{sentinel.address}/main"
    first, second = node(url, TIMEOUT="5s"), node(url, TIMEOUT="5s")
    first.upload(kernel(1))
    wait_until(lambda: replica("DBSIZE") == 1 and sentinel("SENTINEL", "REPLICAS", "main"))
    master.close()
    assert right(first.compile(kernel(2)), 2)
    assert shares_again(first, second)
    assert origin(second.compile(kernel(1))) == "remote"


def test_uploads_wait_out_a_restart(node, valkey):
    first = node(valkey.url, TIMEOUT="5s")
    first.upload(kernel(0))
    valkey.close()
    assert origin(first.compile(kernel(1))) == "compiled" and first.stats().remote_bypassed
    assert valkey.start()
    first.wait_for("remote_backlog", 0)
    assert origin(node(valkey.url).compile(kernel(1))) == "remote"


def test_an_upload_that_hangs_holds_up_neither_its_reply_nor_a_stop(node, valkey, gate):
    patient = node(valkey.url, TIMEOUT="1h")
    call = patient.start_compile(kernel(), ptxas_path=gate.path)
    gate.wait_for_entry()
    deliver(valkey.process.pid, signal.SIGSTOP)
    gate.open()
    assert origin(call.result()) == "compiled" and patient.stats().remote_backlog > 0
    patient.daemon.process.terminate()
    assert patient.daemon.wait() == 0
