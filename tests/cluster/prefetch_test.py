"""A fresh node fetches ahead what an earlier node's job went on to ask for."""

import pytest

COUNT = 40
VALUES = [b"value %d" % n for n in range(COUNT)]


def find(client, numbers):
    return [client.call("Find", key=b"%d" % n).value for n in numbers]


@pytest.fixture
def url(node, valkey, team):
    """A tier on which a job has run, on a node that then stopped."""
    earlier = node(valkey.url, **team)
    for n, value in enumerate(VALUES):
        earlier.call("Store", key=b"%d" % n, value=value, kernel_name=f"kernel{n}")
    earlier.call("Stop")
    assert earlier.daemon.wait() == 0
    return valkey.url


@pytest.fixture
def begun(node, url, team):
    """A fresh node whose job has asked for the first value."""
    fresh = node(url, **team)
    assert find(fresh, [0]) == VALUES[:1]
    fresh.wait_for("remote_prefetches", COUNT - 1)
    return fresh


def test_a_job_that_begins_the_same_way_needs_the_tier_only_once(valkey, begun):
    assert begun.stats().cache_entries == 1  # A guess stays out of the cache.
    valkey("FLUSHALL")
    assert find(begun, range(COUNT)) == VALUES


def test_a_prefetched_entry_can_be_forgotten(cubind, begun):
    env = {"CUBIND_ADDRESS": begun.daemon.address()}
    assert cubind("cache", "ls", "--shared", env=env).stdout.count("\n") == COUNT
    cubind("cache", "forget", "kernel7", env=env)
    assert find(begun, [6, 7]) == [VALUES[6], b""]


def test_a_job_that_starts_later_in_the_sequence_gains_too(node, url, team):
    fresh = node(url, **team)
    assert find(fresh, [5]) == [VALUES[5]]
    fresh.wait_for("remote_prefetches", COUNT - 6)


def test_it_can_be_turned_off(node, valkey, url, team):
    fresh = node(url, PREFETCH=0, **team)
    valkey("CONFIG", "RESETSTAT")
    assert find(fresh, range(COUNT)) == VALUES
    assert fresh.stats().remote_prefetches == 0
    assert int(valkey.info()["keyspace_misses"]) == 0
