"""A fresh node fetches ahead what an earlier node's job went on to ask for."""

import random
import threading
import time

import pytest
from s3_rig import error
from sandbox import wait_until
from tier_rig import DirectoryTier, S3Tier
from valkey_rig import SlowLink

COUNT = 40
VALUES = [b"value %d" % n for n in range(COUNT)]


def find(client, numbers):
    return [client.call("Find", key=b"%d" % n).value for n in numbers]


def store(client, values):
    for n, value in enumerate(values):
        client.call("Store", key=b"%d" % n, value=value, kernel_name=f"kernel{n}")


def stop(client):
    client.call("Stop")
    assert client.daemon.wait() == 0


@pytest.fixture
def url(node, valkey, team):
    """A tier on which a job has run, on a node that then stopped."""
    earlier = node(valkey.url, **team)
    store(earlier, VALUES)
    stop(earlier)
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
    valkey("CONFIG", "RESETSTAT")
    fresh = node(url, PREFETCH=0, **team)
    # A daemon connects in the background, by asking for a key that does not exist.
    wait_until(lambda: valkey.info()["keyspace_misses"] == "1", "the daemon to connect")
    valkey("CONFIG", "RESETSTAT")
    assert find(fresh, range(COUNT)) == VALUES
    assert fresh.stats().remote_prefetches == 0
    assert int(valkey.info()["keyspace_misses"]) == 0


def test_a_daemon_that_fetches_nothing_ahead_lists_no_successors(cubind, node, url, team):
    env = {"CUBIND_ADDRESS": node(url, PREFETCH=0, **team).daemon.address()}
    assert cubind("cache", "ls", "--shared", env=env).stdout.count("\n") == COUNT


def test_forget_reaches_a_guess_that_the_tier_has_lost(cubind, node, url, team, begun):
    for each in node(url, **team), begun:
        env = {"CUBIND_ADDRESS": each.daemon.address()}
        cubind("cache", "forget", "kernel7", env=env, check=False)
    assert find(begun, [6, 7]) == [VALUES[6], b""]


def test_forget_reaches_the_guesses_of_each_daemon_on_a_directory(cubind, launch, url, team):
    env = {"CUBIND_REMOTE": url, "CUBIND_REMOTE_TIMEOUT": "1m", "CUBIND_TENANT": team["TENANT"]}
    env["CUBIND_REMOTE_KEY_FILE"] = team["KEY_FILE"]
    guessing, other = launch(env=env).connect(), launch(name="other", env=env)
    find(guessing, [0])
    guessing.wait_for("remote_prefetches", COUNT - 1)
    cubind("cache", "forget", "kernel7", env={"CUBIND_ADDRESS": other.address()})
    assert find(guessing, [6, 7]) == [VALUES[6], b""]


def test_only_a_guess_that_is_used_is_kept_from_expiring(node, valkey, url, team):
    names = valkey("KEYS", "*")
    for name in names:
        valkey("EXPIRE", name, 1000)
    fresh = node(url, **team)
    find(fresh, [0])
    fresh.wait_for("remote_prefetches", COUNT - 1)
    find(fresh, [1])
    stop(fresh)
    # The two entries and their lists. The stop may come before the second list.
    assert sum(valkey("TTL", name) > 1000 for name in names) in (3, 4)


def test_guesses_leave_room_on_a_narrow_link(node, valkey, team, closing):
    values = [random.Random(n).randbytes(1 << 20) for n in range(COUNT)]
    store(earlier := node(valkey.url, **team), values)
    stop(earlier)
    link = closing(SlowLink(valkey, 0, rate=20e6))
    fresh = node(link.url, TIMEOUT="1500ms", **team)
    find(fresh, [0])
    wait_until(lambda: fresh.stats().remote_prefetches > 1)
    assert find(fresh, [COUNT - 1]) == values[-1:]
    assert fresh.stats().remote_errors == 0


def test_a_guess_without_an_answer_does_not_bypass_the_tier(sandbox, cubind, node, team, closing):
    tier = DirectoryTier(sandbox, closing)
    store(earlier := node(tier, **team), VALUES)
    listed = cubind("cache", "ls", "kernel39", env={"CUBIND_ADDRESS": earlier.daemon.address()})
    stop(earlier)
    storage = tier.stall()
    storage.begin("open", listed.stdout.split()[0])
    fresh = node(tier, TIMEOUT=None, **team)
    find(fresh, [0])
    storage.wait_for_entry()
    time.sleep(1.5)
    assert "bypassed" not in fresh.daemon.log()
    storage.end()
    assert find(fresh, range(COUNT)) == VALUES


def test_a_list_that_is_slow_to_store_costs_no_upload(s3_server, node, team, closing):
    """Nodes that ran the same job store the same lists at once, and may queue for seconds."""
    tier = S3Tier(s3_server, closing)
    relay, list_has_waited = tier.relay(), threading.Event()

    def handle(call):
        if call.method == "PUT" and "if-none-match" not in call.headers:
            time.sleep(1.3)
            list_has_waited.set()
        elif call.method == "PUT" and not list_has_waited.is_set():
            return error(503, "SlowDown")
        return relay.forward(call)

    store(earlier := node(tier, TIMEOUT=None, **team), VALUES[:8])
    relay.handle = handle
    earlier.call("Store", key=b"8", value=VALUES[8])  # This upload waits, and completes a list.
    stop(earlier)
    assert find(node(tier, **team), range(9)) == VALUES[:9]
