"""What only S3 has: credentials, TLS, its errors, pages, and stores that lack conditions."""

import itertools
import random
import threading
from pathlib import Path

import pytest
from certificates import issue
from s3_rig import BUCKET, HOST, SECRET, error
from sandbox import wait_until
from service_rig import kernel
from stock_client import origin
from tier_rig import S3Tier, closed_port


@pytest.fixture
def tier(s3_server, closing):
    return S3Tier(s3_server, closing)


@pytest.fixture
def doctor(cubind):
    def doctor(client):
        return cubind("doctor", env={"CUBIND_ADDRESS": client.daemon.address()}, check=False)

    return doctor


def is_conditional(call):
    return bool({"if-match", "if-none-match"} & set(call.headers))


def test_only_a_daemon_that_uses_s3_loads_the_sdk(node, tier, valkey):
    for url, loads in (valkey.url, False), (tier, True):
        maps = Path(f"/proc/{node(url).daemon.process.pid}/maps").read_text()
        assert ("libaws" in maps) == loads


def test_a_compile_holds_a_lease_and_a_hit_takes_one_call(node, tier):
    relay = tier.relay()

    def calls_for(key):
        return [f"{method} {target[-5:]}" for method, target in relay.calls if key in target]

    key = node(tier).upload(kernel()).key
    assert calls_for(key)[:2] == ["GET entry", "PUT lease"] and calls_for(key)[-1] == "DELETE lease"
    relay.calls.clear()
    assert origin(node(tier).compile(kernel())) == "remote" and calls_for(key) == ["GET entry"]


def test_32_fetches_run_at_once(node, tier, team):
    first = node(tier, **team)
    for n in range(32):
        first.call("Store", key=b"%d" % n, value=b"value")
    relay, all_have_come = tier.relay(), threading.Barrier(32, timeout=50)

    def handle(call):
        if call.target.endswith(".entry"):
            all_have_come.wait()
        return relay.forward(call)

    relay.handle = handle
    second = node(tier, **team)
    calls = [second.start("Find", key=b"%d" % n) for n in range(32)]
    assert {call.result().value for call in calls} == {b"value"}


def test_an_entry_too_large_for_valkey_crosses(node, tier, team):
    value = random.Random(0).randbytes(20 << 20)
    any_size = [("grpc.max_receive_message_length", -1)]
    first, second = (node(tier, **team).daemon.connect(any_size) for _ in range(2))
    first.call("Store", key=b"large", value=value)
    assert second.call("Find", key=b"large").value == value


def test_a_prefix_stays_text(node, tier, cubind):
    tier.prefix += "/a b&c=d+é%41<x>"
    tier.env["CUBIND_REMOTE"] = f"s3://{BUCKET}/{tier.prefix}/"
    maker = node(tier)
    key = maker.upload(kernel()).key
    assert tier.server.get(f"{tier.prefix}/cubind-1-unsigned/{key[:2]}/{key}.entry")
    env = {"CUBIND_ADDRESS": node(tier).daemon.address()}
    assert key[:12] in cubind("cache", "ls", "--shared", env=env).stdout


def test_a_listing_follows_its_pages(node, tier, team, cubind):
    first = node(tier, **team)
    for n in range(11):
        first.call("Store", key=b"%d" % n, value=b"value")
    relay = tier.relay()

    def handle(call):
        if "list-type=2" in call.target:
            path, _, query = call.target.partition("?")
            call.target = f"{path}?{'&'.join(sorted([*query.split('&'), 'max-keys=3']))}"
            call.sign_again()
        return relay.forward(call)

    relay.handle = handle
    env = {"CUBIND_ADDRESS": node(tier, **team).daemon.address()}
    assert cubind("cache", "ls", "--shared", env=env).stdout.count(" shared ") == 11
    assert sum("continuation-token" in target for _, target in relay.calls) >= 3


def test_throttled_uploads_are_made_later_and_a_throttled_read_is_tried_again(node, tier):
    relay = tier.relay()
    relay.handle = lambda c: error(503, "SlowDown") if c.method == "PUT" else relay.forward(c)
    first = node(tier)
    assert origin(first.compile(kernel())) == "compiled"
    wait_until(lambda: first.daemon.log().count("SlowDown") == 2, "the lease and the upload")
    relay.handle = relay.forward
    first.wait_for("remote_backlog", 0)

    second = node(tier)
    refusals = [error(503, "SlowDown"), error(500, "InternalError")]
    relay.handle = lambda c: (
        refusals.pop() if refusals and ".entry" in c.target else relay.forward(c)
    )
    assert origin(second.compile(kernel())) == "remote" and second.stats().remote_errors == 0


def test_a_conflict_between_writes_is_tried_again(node, tier):
    relay, turns = tier.relay(), itertools.cycle([True, False])

    def handle(call):
        if is_conditional(call) and next(turns):
            return error(409, "ConditionalRequestConflict")
        return relay.forward(call)

    relay.handle = handle
    first = node(tier)
    assert origin(first.upload(kernel())) == "compiled" and first.stats().remote_errors == 0
    assert origin(node(tier).compile(kernel())) == "remote"


def test_a_node_knows_its_own_lease_although_the_reply_was_lost(node, tier):
    relay, failures = tier.relay(), [error(500, "InternalError")]

    def handle(call):
        reply = relay.forward(call)
        return failures.pop() if failures and call.method == "PUT" else reply

    relay.handle = handle
    assert origin(node(tier).upload(kernel())) == "compiled"
    # It would otherwise poll until that lease has expired.
    assert sum(m == "GET" and target.endswith(".lease") for m, target in relay.calls) < 10


def test_a_lease_write_that_queues_behind_anothers_holds_nothing_up(node, tier, gate):
    held = node(tier).start_compile(kernel(), ptxas_path=gate.path)
    gate.wait_for_entry()
    relay, let_go = tier.relay(), threading.Event()

    def handle(call):
        if call.method == "PUT":
            let_go.wait(300)
        return relay.forward(call)

    relay.handle = handle
    waiter = node(tier)
    waiting = waiter.start_compile(kernel(), ptxas_path=gate.path)
    wait_until(lambda: any(method == "PUT" for method, _ in relay.calls))
    gate.open()
    assert (origin(held.result()), origin(waiting.result())) == ("compiled", "remote")
    assert waiter.stats().remote_errors == 0
    wait_until(lambda: len(tier.names()) == 1, "the holder's release")
    let_go.set()
    wait_until(lambda: any(m == "DELETE" for m, _ in relay.calls), "the late lease to be deleted")


@pytest.mark.parametrize("habit", ["ignores", "refuses"])
def test_a_store_without_conditional_writes_serves_as_a_cache(node, tier, team, doctor, habit):
    relay = tier.relay()

    def handle(call):
        if is_conditional(call) and habit == "refuses":
            return error(501, "NotImplemented")
        call.sign_again()
        return relay.forward(call)

    relay.handle = handle
    first, second = node(tier, **team), node(tier, **team)
    first.upload(kernel())
    first.call("Store", key=b"key", value=b"first")
    assert origin(second.compile(kernel())) == "remote"
    assert first.stats().remote_errors == 0 and len(tier.names()) == 2
    if habit == "refuses":
        assert second.call("Store", key=b"key", value=b"second").value == b"first"
    assert ("ignores conditional writes" in doctor(first).stdout) == (habit == "ignores")


def test_403_for_a_missing_key_is_a_miss(node, tier, doctor):
    """S3 answers so unless the caller may list the bucket."""
    relay = tier.relay()

    def handle(call):
        reply = relay.forward(call)
        return error(403, "AccessDenied") if reply[0] == 404 else reply

    relay.handle = handle
    first = node(tier)
    assert doctor(first).returncode == 0
    for n in range(2):
        first.upload(kernel(n))
    assert first.stats().remote_errors == 0 and first.daemon.log().count("s3:ListBucket") == 1
    assert origin(node(tier).compile(kernel(1))) == "remote"


@pytest.mark.parametrize(
    ("change", "sign"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong-s3cret"}, "SignatureDoesNotMatch"),
        ({"AWS_ACCESS_KEY_ID": "reader"}, "AccessDenied"),
        ({"CUBIND_REMOTE": "s3://absent/prefix"}, "NoSuchBucket"),
    ],
)
def test_a_wrong_setting_is_named(node, tier, doctor, change, sign):
    tier.env |= change
    first = node(tier)
    assert origin(first.upload(kernel())) == "compiled" and first.stats().remote_errors > 0
    report = doctor(first)
    assert report.returncode == 1 and sign in report.stdout
    assert tier.env["AWS_SECRET_ACCESS_KEY"] not in report.stdout + first.daemon.log()


def test_credentials_and_the_region_follow_awss_order(node, tier, sandbox):
    (sandbox.home / ".aws").mkdir()
    profile = f"[ci]\naws_access_key_id = writer\naws_secret_access_key = {SECRET}\n"
    (sandbox.home / ".aws/credentials").write_text(profile)
    relay, signatures = tier.relay(), []
    relay.handle = lambda c: signatures.append(c.headers["authorization"]) or relay.forward(c)
    tier.env |= {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None, "AWS_PROFILE": "ci"}
    tier.env |= {"AWS_REGION": "eu-west-3", "AWS_DEFAULT_REGION": "us-west-2"}
    node(tier).upload(kernel())
    assert len(tier.names()) == 1
    assert all("=writer/" in each and "/eu-west-3/s3/" in each for each in signatures)


def test_a_credential_helper_that_hangs_holds_up_neither_requests_nor_a_stop(
    node, tier, sandbox, doctor
):
    ready = sandbox.root / "ready"
    helper = sandbox.root / "helper"
    credentials = f'{{"Version": 1, "AccessKeyId": "writer", "SecretAccessKey": "{SECRET}"}}'
    # It also ends with the test, which removes it.
    wait = f"while [ -e {helper} ] && [ ! -e {ready} ]; do sleep 0.2; done"
    helper.write_text(f"#!/bin/sh\n{wait}\necho '{credentials}'\n")
    helper.chmod(0o755)
    (sandbox.root / "aws").write_text(f"[default]\ncredential_process = {helper}\n")
    tier.env |= {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    tier.env["AWS_CONFIG_FILE"] = sandbox.root / "aws"
    leaving, staying = (node(tier, TIMEOUT=None) for _ in range(2))
    for each in leaving, staying:
        assert origin(each.compile(kernel())) == "compiled" and each.stats().remote_bypassed
    assert "credentials did not end in time" in doctor(leaving).stdout
    leaving.daemon.process.terminate()
    assert leaving.daemon.wait() == 0

    ready.touch()
    wait_until(tier.names, "the upload")


def test_over_tls_the_server_must_be_vouched_for(node, tier, sandbox):
    root = sandbox.root
    issue(root, "ca"), issue(root, "server", "ca")
    tier.relay(tls=(root / "server.pem", root / "server.key"))
    node(tier, TLS_CA_FILE=root / "ca.pem").upload(kernel())
    # This message shows that the default authorities were found and read.
    wary = node(tier)
    assert origin(wary.compile(kernel())) == "compiled" and "curlCode: 60" in wary.daemon.log()
    tier.env["AWS_CA_BUNDLE"] = root / "ca.pem"
    assert origin(node(tier).compile(kernel())) == "remote"


def test_a_jobs_proxy_is_not_used_for_loopback(node, tier, closing):
    tier.env["http_proxy"] = f"http://{HOST}:{closed_port(closing)}"
    node(tier).upload(kernel())
    assert len(tier.names()) == 1
