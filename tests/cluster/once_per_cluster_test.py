"""Daemons with caches of their own, and one Valkey. tier_contract_test.py has more."""

import pytest
from sandbox import wait_until
from service_rig import kernel
from stock_client import origin

KEY = "a-key-of-sixteen-or-more"


def test_eight_daemons_compile_each_kernel_once_on_three_shards(
    node, start_cluster, compile_together
):
    servers = start_cluster()
    nodes = [node(servers[n % len(servers)].url) for n in range(8)]
    compile_together(nodes, 24)
    assert sum(server("DBSIZE") for server in servers) == 24


def test_a_fetched_kernel_is_whole_and_is_kept(node, valkey):
    made = node(valkey.url).upload(kernel(), emit=["all"])
    fresh = node(valkey.url)
    calls = [fresh.start_compile(kernel(), emit=["all"]) for _ in range(8)]
    assert all(str(call.result().kernel) == str(made.kernel) for call in calls)
    assert fresh.counts() == {"requests": 8, "remote_hits": 1, "hits": 7}
    assert len(list(fresh.daemon.cache.rglob("*.entry"))) == 1
    assert 29 < valkey("TTL", valkey.name_of(made.key)) / 86400 <= 30


def test_a_hit_starts_an_entrys_lifetime_anew(node, valkey):
    name = valkey.name_of(node(valkey.url).upload(kernel()).key)
    valkey("EXPIRE", name, 3600)
    assert origin(node(valkey.url).compile(kernel())) == "remote"
    wait_until(lambda: valkey("TTL", name) > 29 * 86400)


def test_so_does_a_hit_on_a_nodes_own_copy(node, valkey):
    earlier = node(valkey.url)
    name = valkey.name_of(earlier.upload(kernel()).key)
    valkey("EXPIRE", name, 3600)
    later = node(valkey.url, config=f'seed_directory: "{earlier.daemon.cache}"')
    assert [origin(later.compile(kernel())) for _ in range(2)] == ["seed", "memory"]
    wait_until(lambda: valkey("TTL", name) > 29 * 86400)


def test_a_read_only_node_needs_only_the_rights_to_read(node, valkey, gate):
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
