"""Entries that an operator copies to the shared tier and back."""

import random
import time

import pytest
from service_rig import kernel
from stock_client import origin
from tier_rig import S3Tier
from valkey_rig import SlowLink


@pytest.fixture
def cache(cubind):
    """Runs `cubind cache` on a node's daemon."""

    def cache(client, *words):
        return cubind("cache", *words, env={"CUBIND_ADDRESS": client.daemon.address()}, check=False)

    return cache


@pytest.fixture
def filled(node, valkey, team):
    """A node with kernels for two targets and a value, none of which the tier has."""
    client = node(valkey.url, **team)
    client.upload(kernel())
    client.upload(kernel().replace("@fill", "@older"), arch="sm_80")
    client.call("Store", key=b"key", value=b"tuned")
    valkey("FLUSHALL")
    return client


def test_what_one_node_pushes_another_pulls(node, valkey, team, cache, filled):
    assert cache(filled, "push", "fill").stdout.startswith("pushed 1 entry, ")
    pushed = cache(filled, "push")
    assert pushed.returncode == 0 and pushed.stderr == ""
    assert pushed.stdout.startswith("pushed 2 entries, ") and "1 there already" in pushed.stdout

    other = node(valkey.url, **team)
    assert cache(other, "pull", "--arch", "sm_90").stdout.startswith("pulled 2 entries, ")
    assert "older" not in cache(other, "ls").stdout
    assert cache(other, "pull").stdout.endswith("; 2 there already\n")
    valkey.close()
    assert origin(other.compile(kernel())) == "disk"
    assert other.call("Find", key=b"key").value == b"tuned"
    assert other.stats().cache_entries == 3


def test_values_cross_only_for_a_tenant_and_with_a_key(node, valkey, team, cache):
    for settings in {"TENANT": team["TENANT"]}, {"KEY_FILE": team["KEY_FILE"]}:
        client = node(valkey.url, **settings)
        client.call("Store", key=b"key", value=b"tuned")
        result = cache(client, "push")
        assert result.stdout.startswith("pushed 0 entries") and "left out 1 value" in result.stderr
        assert valkey("DBSIZE") == 0


def test_trouble_is_named(node, valkey, team, cache, filled, cubind):
    for words, status, message in [
        (["push", "absent"], 1, "nothing matches"),
        (["pull", "absent"], 1, "nothing matches"),
        (["push", "--arch", "hopper"], 2, "unknown arch"),
    ]:
        result = cache(filled, *words)
        assert result.returncode == status and message in result.stderr

    assert "has no shared tier" in cubind("cache", "pull", check=False).stderr
    reader = node(valkey.url, READ_ONLY=1)
    reader.compile(kernel())
    assert "may only read" in cache(reader, "push").stderr
    valkey.close()
    result = cache(filled, "push")
    assert result.returncode == 1 and "3 not pushed" in result.stdout
    assert cache(filled, "pull").returncode == 1


def test_a_push_does_not_crowd_a_narrow_link(node, valkey, team, cache, closing):
    link = closing(SlowLink(valkey, 0))
    client = node(link.url, TIMEOUT="1s", PREFETCH=0, **team)
    for n in range(16):
        client.call("Store", key=b"%d" % n, value=random.Random(n).randbytes(2 << 20))
    client.wait_for("remote_backlog", 0)
    valkey("FLUSHALL")
    link.rate = 20e6
    assert cache(client, "push").stdout.startswith("pushed 16 entries, ")


def test_one_slow_read_ends_neither_a_pull_nor_a_push(node, s3_server, cache, closing):
    """S3 advises its clients to give a small read two seconds."""
    tier = S3Tier(s3_server, closing)
    node(tier).upload(kernel())
    relay = tier.relay()

    def handle(call):
        if call.method == "GET" and call.target.endswith(".entry"):
            time.sleep(1.5)
        return relay.forward(call)

    relay.handle = handle
    other = node(tier, TIMEOUT=None)
    assert cache(other, "pull").stdout.startswith("pulled 1 entry, ")
    assert cache(other, "push").stdout.endswith("; 1 there already\n")
