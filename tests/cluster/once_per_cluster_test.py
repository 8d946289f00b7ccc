"""Daemons with caches of their own, and one shared tier."""

import time

import pytest
from sandbox import wait_until
from service_rig import kernel
from stock_client import failure, origin

KEY = "a-key-of-sixteen-or-more"


@pytest.mark.parametrize("layout", ["one server", "three shards"])
def test_eight_daemons_compile_each_kernel_once_and_all_take_part(
    node, start_valkey, start_cluster, gate, layout
):
    servers = [start_valkey()] if layout == "one server" else start_cluster()
    nodes = [node(servers[n % len(servers)].url) for n in range(8)]
    calls = [
        [each.start_compile(kernel(n), ptxas_path=gate.path) for n in range(24)] for each in nodes
    ]
    gate.wait_for_entry(8)  # Each has one worker, so none is waiting for another.
    gate.open()
    binaries = [[call.result().kernel.binary for call in row] for row in calls]
    assert len(set(binaries[0])) == 24 and all(row == binaries[0] for row in binaries)
    stats = [each.stats() for each in nodes]
    assert sum(each.compiles for each in stats) == 24
    assert all(each.compiles >= 1 and each.compiles + each.remote_hits == 24 for each in stats)
    assert sum(each.remote_errors for each in stats) == 0
    assert sum(server("DBSIZE") for server in servers) == 24


def test_a_fetched_kernel_is_whole_and_is_kept(node, valkey):
    made = node(valkey.url).upload(kernel(), emit=["all"])
    fresh = node(valkey.url)
    calls = [fresh.start_compile(kernel(), emit=["all"]) for _ in range(8)]
    assert all(str(call.result().kernel) == str(made.kernel) for call in calls)
    assert fresh.counts() == {"requests": 8, "remote_hits": 1, "hits": 7}
    assert len(list(fresh.daemon.cache.rglob("*.entry"))) == 1
    assert 29 < valkey("TTL", valkey.name_of(made.key)) / 86400 <= 30


def test_a_slow_holder_keeps_its_lease(node, valkey, gate):
    holder, waiter = (node(valkey.url, 'lease_timeout: "3s"') for _ in range(2))
    held = holder.start_compile(kernel(), ptxas_path=gate.path)
    gate.wait_for_entry()
    waiting = waiter.start_compile(kernel(), ptxas_path=gate.path)
    waiter.wait_for("waiting", 1)
    assert origin(waiter.compile(kernel(2))) == "compiled"  # With its only worker.
    time.sleep(4)
    gate.open()
    assert (origin(held.result()), origin(waiting.result())) == ("compiled", "remote")


def test_a_failure_is_not_shared_and_leaves_no_lease(node, valkey):
    nodes = [node(valkey.url, 'lease_timeout: "1h"') for _ in range(2)]
    for call in [each.start_compile("module {") for each in nodes]:
        assert failure(call.result()).startswith("invalid_ir")
    wait_until(lambda: valkey("DBSIZE") == 0)


def test_a_read_only_node_fetches_and_waits_but_writes_nothing(node, valkey, gate):
    valkey("ACL", "SETUSER", "reader", "on", ">secret", "~cubind:*", "+get", "+getrange", "+ping")
    reader = node(f"redis://reader:secret@{valkey.address}", READ_ONLY=1, KEY=KEY, TENANT="team")
    assert origin(reader.upload(kernel())) == "compiled"
    reader.call("Store", key=b"key", value=b"value")
    assert valkey("DBSIZE") == 0

    held = node(valkey.url, KEY=KEY).start_compile(kernel(2), ptxas_path=gate.path)
    gate.wait_for_entry()
    waiting = reader.start_compile(kernel(2), ptxas_path=gate.path)
    reader.wait_for("waiting", 1)
    gate.open()
    assert origin(waiting.result()) == "remote" and origin(held.result()) == "compiled"
    assert reader.stats().remote_errors == 0


@pytest.mark.parametrize("key", [KEY, None])
def test_an_altered_unsigned_or_misfiled_entry_is_refused_and_replaced(node, valkey, key):
    maker = node(valkey.url, KEY=key)
    replies = [maker.upload(kernel(n)) for n in range(4)]
    names = [valkey.name_of(reply.key) for reply in replies]
    valkey("SETRANGE", names[0], 100, "altered")
    valkey("SET", names[1], valkey("GET", names[2]))
    [file] = maker.daemon.cache.rglob(replies[2].key + ".entry")
    valkey("SET", names[2], file.read_bytes() if key else b"")

    victim = node(valkey.url, KEY=key)
    again = [victim.upload(kernel(n)) for n in range(4)]
    assert [origin(reply) for reply in again] == ["compiled"] * 3 + ["remote"]
    assert [reply.kernel.binary for reply in again] == [reply.kernel.binary for reply in replies]
    assert victim.stats().remote_refused == 3 and victim.daemon.log().count("refused cubind:") == 3
    later = node(valkey.url, KEY=key)
    assert [origin(later.compile(kernel(n))) for n in range(4)] == ["remote"] * 4


def test_daemons_with_different_keys_keep_apart(node, valkey):
    for key in KEY, None, KEY + "2":
        assert origin(node(valkey.url, KEY=key).upload(kernel())) == "compiled"
    assert origin(node(valkey.url, KEY=KEY).compile(kernel())) == "remote"


@pytest.mark.parametrize(
    ("settings", "other_tenant", "crosses"),
    [
        ({"KEY": KEY, "TENANT": "team"}, "team", True),
        ({"KEY": KEY, "TENANT": "team"}, "rival", False),
        ({"KEY": KEY}, None, False),
        ({"TENANT": "team"}, "team", False),
    ],
)
def test_values_cross_only_signed_and_under_a_tenant(node, valkey, settings, other_tenant, crosses):
    first = node(valkey.url, **settings)
    second = node(valkey.url, **settings | {"TENANT": other_tenant})
    for key in b"found", b"stored":
        first.call("Store", key=key, value=b"first")
    assert second.call("Find", key=b"found").HasField("value") == crosses
    assert (second.call("Store", key=b"stored", value=b"second").value == b"first") == crosses
    assert (valkey("DBSIZE") > 0) == (len(settings) == 2)


def test_a_claim_binds_other_machines(node, valkey):
    config = 'tenant: "team" lease_timeout: "1h"'
    first, second, third = (node(valkey.url, config, KEY=KEY) for _ in range(3))
    given_up = first.claim(b"key")
    assert not next(given_up).HasField("value")
    taking_over = second.claim(b"key")
    wait_until(lambda: int(valkey.info()["keyspace_hits"]) > 3, "it to be refused")
    assert second.stats().claims == 0
    given_up.cancel()
    assert not next(taking_over).HasField("value")
    waiting = third.claim(b"key")
    second.call("Store", key=b"key", value=b"made")
    assert next(waiting).value == b"made"
