"""What a shared tier promises, whether it is Valkey, S3 or a directory."""

import random
import signal
import time

import pytest
from sandbox import deliver, wait_until
from service_rig import kernel
from stock_client import failure, origin
from tier_rig import SICK_STATES

KEY = "a-key-of-sixteen-or-more"


def test_eight_daemons_compile_each_kernel_once_and_all_take_part(node, tier, compile_together):
    nodes = [node(tier) for _ in range(8)]
    compile_together(nodes, 16)
    wait_until(lambda: len(tier.names()) == 16, "the leases to be released")


@pytest.mark.parametrize("key", [KEY, None])
def test_an_altered_unsigned_or_misfiled_entry_is_refused_and_replaced(node, tier, key):
    maker = node(tier, KEY=key)
    replies = [maker.upload(kernel(n)) for n in range(4)]
    keys = [reply.key for reply in replies]
    intact = tier.read(keys[0])
    tier.write(keys[0], intact[:100] + b"altered" + intact[107:])
    tier.write(keys[1], tier.read(keys[2]))
    [file] = maker.daemon.cache.rglob(keys[2] + ".entry")
    tier.write(keys[2], file.read_bytes() if key else b"")

    victim = node(tier, KEY=key)
    again = [victim.upload(kernel(n)) for n in range(4)]
    assert [origin(reply) for reply in again] == ["compiled"] * 3 + ["remote"]
    assert [reply.kernel.binary for reply in again] == [reply.kernel.binary for reply in replies]
    assert victim.stats().remote_refused == 3 and victim.daemon.log().count("refused cubind") == 3
    later = node(tier, KEY=key)
    assert [origin(later.compile(kernel(n))) for n in range(4)] == ["remote"] * 4


def test_a_lease_lasts_while_its_holder_lives_and_then_passes_to_one_waiter(node, tier, gate):
    holder, *waiters = (node(tier, 'lease_timeout: "3s"') for _ in range(4))
    doomed = holder.start_compile(kernel(), ptxas_path=gate.path)
    gate.wait_for_entry()
    calls = [each.start_compile(kernel(), ptxas_path=gate.path) for each in waiters]
    for each in waiters:
        each.wait_for("waiting", 1)
    assert origin(waiters[0].compile(kernel(2))) == "compiled"  # With its only worker.
    time.sleep(4)
    assert len(gate.entered()) == 1
    deliver(holder.daemon.process.pid, signal.SIGKILL)
    gate.open()
    assert sorted(origin(call.result()) for call in calls) == ["compiled", "remote", "remote"]
    assert doomed.exception() and len({call.result().kernel.binary for call in calls}) == 1


def test_a_failure_is_not_shared_and_leaves_no_lease(node, tier):
    nodes = [node(tier, 'lease_timeout: "1h"') for _ in range(2)]
    for call in [each.start_compile("module {") for each in nodes]:
        assert failure(call.result()).startswith("invalid_ir")
    wait_until(lambda: not tier.names())


def test_a_read_only_node_fetches_and_waits_but_writes_nothing(node, tier, gate):
    held = node(tier, KEY=KEY).start_compile(kernel(), ptxas_path=gate.path)
    gate.wait_for_entry()
    reader = node(tier, READ_ONLY=1, KEY=KEY, TENANT="team")
    waiting = reader.start_compile(kernel(), ptxas_path=gate.path)
    reader.wait_for("waiting", 1)
    assert origin(reader.upload(kernel(2))) == "compiled"
    reader.call("Store", key=b"key", value=b"value")
    gate.open()
    assert origin(waiting.result()) == "remote" and origin(held.result()) == "compiled"
    wait_until(lambda: len(tier.names()) == 1)
    assert reader.stats().remote_errors == 0


def test_values_cross_within_a_tenant_and_a_signing_key_and_the_first_stays(node, tier, team):
    first, second = node(tier, **team), node(tier, **team)
    large = random.Random(0).randbytes(3 << 20)
    first.call("Store", key=b"found", value=large)
    first.call("Store", key=b"stored", value=b"first")
    assert second.call("Find", key=b"found").value == large
    assert second.call("Store", key=b"stored", value=b"second").value == b"first"
    second.call("Store", key=b"stored", value=b"better", replace=True)
    assert node(tier, **team).call("Find", key=b"stored").value == b"better"
    for stranger in node(tier, **team | {"TENANT": "rival"}), node(tier, **team, KEY=KEY):
        assert not stranger.call("Find", key=b"found").HasField("value")


def test_a_claim_binds_other_machines(node, tier, team):
    first, second, third = (node(tier, 'lease_timeout: "1h"', **team) for _ in range(3))
    given_up = first.claim(b"key")
    assert not next(given_up).HasField("value")
    taking_over = second.claim(b"key")
    time.sleep(0.5)
    assert second.stats().claims == 0
    given_up.cancel()
    assert not next(taking_over).HasField("value")
    waiting = third.claim(b"key")
    second.call("Store", key=b"key", value=b"made")
    assert next(waiting).value == b"made"


def test_a_daemon_that_starts_on_demand_lists_forgets_and_examines(cubind, node, tier):
    maker = node(tier)
    keys = [maker.upload(kernel(n)).key for n in range(3)]
    env = tier.env | {"CUBIND_REMOTE_TIMEOUT": "1m"}
    assert cubind("cache", "ls", "--shared", env=env).stdout.count(" shared ") == 3
    removed = cubind("cache", "forget", keys[0], keys[1][:12], env=env).stdout
    assert removed.count("from the shared tier") == 2
    assert len(tier.names()) == 1 and tier.read(keys[2])
    assert f"{env['CUBIND_REMOTE']} answers in" in cubind("doctor", env=env).stdout


@pytest.mark.parametrize("state", SICK_STATES)
def test_a_sick_tier_fails_no_request_and_does_not_hold_up_a_stop(cubind, node, tier, state):
    """tests/benchmarks/sick_tier.py measures the time that this costs."""
    tier.sicken(state, delay=0.3)
    patient = node(tier, TIMEOUT=None)
    for n in range(5):
        assert origin(patient.compile(kernel(n))) == "compiled"
    if state in ("frozen", "slow"):
        assert patient.stats().remote_bypassed and patient.daemon.log().count("bypassed") == 1
    else:
        # A tier that fails at once costs no time, so it need not be bypassed.
        assert patient.stats().remote_errors > 0
    if state != "slow":
        report = cubind("doctor", env={"CUBIND_ADDRESS": patient.daemon.address()}, check=False)
        assert f"PROBLEM  remote tier  {tier.env['CUBIND_REMOTE']}: " in report.stdout
    patient.daemon.process.terminate()
    assert patient.daemon.wait() == 0
