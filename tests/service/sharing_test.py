"""One daemon for many users: who they are, what each may do, and what stays their own."""

import functools
import hashlib
import os
import socket
import stat
import sys
import time
from pathlib import Path

import certificates
import grpc
import pytest
from gated_ptxas import PTXAS
from privileges import as_user, needs_root, unshared
from sandbox import wait_until
from service_rig import ENGINES, assembler, kernel
from stock_client import failure, origin, refusal

TOKENS = {name: f"the-token-of-{name}-0123456789" for name in ("reader", "a", "b", "admin")}
TOKEN_GRANTS = """
    grant { token_file: "../reader" role: "read" tenant: "team" }
    grant { token_file: "../a" tenant: "team" }
    grant { token_file: "../b" }
    grant { token_file: "../admin" role: "administer" }
"""
TLS = """tls { certificate_file: "../localhost.pem" key_file: "../localhost.key"
               client_ca_file: "../ca.pem" }"""


@pytest.fixture(autouse=True)
def token_files(sandbox):
    for name, token in TOKENS.items():
        (sandbox.root / name).write_text(token + "\n")


def bearing(name):
    return {"headers": {"authorization": f"Bearer {TOKENS.get(name, name)}"}}


@pytest.fixture
def system_daemon(launch, sandbox):
    def start(*flags, **options):
        daemon = launch(*flags, **options)
        daemon.connect()  # gRPC imports modules on first use, which another user may not read.
        for folder in sandbox.root, daemon.state:
            folder.chmod(0o755)
        return daemon

    return start


@needs_root
def test_without_grants_another_user_is_refused_even_if_the_socket_is_opened_up(system_daemon):
    daemon = system_daemon()
    daemon.socket.chmod(0o777)
    with socket.socket(socket.AF_UNIX) as stranger:
        as_user(12345, lambda: stranger.connect(str(daemon.socket)))
        assert stranger.recv(1) == b""
    wait_until(lambda: "refused a connection from user 12345" in daemon.log())


@needs_root
def test_users_share_kernels_but_neither_values_nor_workers(system_daemon, sandbox):
    daemon = system_daemon("--workers", "2", config='grant { user: "*" }')
    first, second = (as_user(uid, daemon.connect) for uid in (1001, 1002))
    assert origin(first.compile(kernel())) == "compiled"
    assert origin(second.compile(kernel())) == "memory"
    assert origin(second.compile(kernel(2))) == "compiled"
    assert len(daemon.workers()) == 2

    first.call("Store", key=b"key", value=b"\0" + kernel(3).encode())
    assert not second.call("Find", key=b"key").HasField("value")
    assert failure(second.compile("", ir_key=b"key")).startswith("no_such_value")
    assert second.call("Store", key=b"key", value=b"mine").value == b"mine"
    for path in [sandbox.cache, *sandbox.cache.rglob("*.entry")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


@needs_root
def test_a_users_role_comes_from_its_uid_or_groups(system_daemon):
    config = 'grant { user: "1001" role: "administer" } grant { group: "77" role: "read" }'
    daemon = system_daemon(config=config)
    stranger = as_user(1002, daemon.connect)
    assert "needs the role read" in refusal(stranger.start("Stats"))
    member = as_user(1002, daemon.connect, groups=[5, 77])
    assert '"uid 1002" has only read' in refusal(member.start_compile(kernel()))
    as_user(1001, daemon.connect).call("Stop")
    assert daemon.wait() == 0


@needs_root
def test_users_who_come_and_go_leave_no_threads_behind(system_daemon):
    daemon = system_daemon(config='grant { user: "*" }')

    def threads_after(uids):
        for uid in uids:
            with socket.socket(socket.AF_UNIX) as visitor:
                as_user(uid, lambda: visitor.connect(str(daemon.socket)))
                visitor.recv(1)
        return len(os.listdir(f"/proc/{daemon.process.pid}/task"))

    first = threads_after(range(1000, 1064))
    time.sleep(1.1)
    assert threads_after(range(2000, 2064)) < first + 32


@needs_root
def test_over_plain_tcp_only_the_daemons_user_can_stop_it(system_daemon):
    daemon = system_daemon(listen="127.0.0.1:0")
    stranger = as_user(1001, daemon.connect)
    assert origin(stranger.compile(kernel())) == "compiled"
    assert refusal(stranger.start("Stop")).startswith("permission_denied")
    daemon.connect().call("Stop")
    assert daemon.wait() == 0


@pytest.mark.parametrize("listen", [None, "127.0.0.1:0"], ids=["unix", "tcp"])
def test_each_role_allows_its_calls_and_no_more(launch, listen):
    daemon = launch(config=TOKEN_GRANTS, listen=listen)
    reader, a, b, admin = (daemon.connect(**bearing(name)) for name in TOKENS)
    assert refusal(reader.start_compile(kernel())).startswith("permission_denied: a kernel that")
    assert origin(a.compile(kernel())) == "compiled"
    assert origin(reader.compile(kernel())) == "memory"

    a.call("Store", key=b"key", value=b"of the team")
    assert reader.call("Find", key=b"key").value == b"of the team"
    assert not any(other.call("Find", key=b"key").HasField("value") for other in (b, admin))
    for call in reader.start("Store", key=b"new"), reader.claim(b"new"), a.start("Stop"):
        assert refusal(call).startswith("permission_denied")

    assert refusal(daemon.connect(**bearing("guess")).start("Stats")).startswith("unauthenticated")
    if listen:
        assert refusal(daemon.connect().start("Stats")).startswith("permission_denied")
    admin.call("Stop")
    assert daemon.wait() == 0
    assert not any(token in daemon.log() for token in TOKENS.values())


def test_the_command_sends_its_token(launch, sandbox):
    env = {"CUBIND_ADDRESS": launch(config=TOKEN_GRANTS, listen="127.0.0.1:0").address()}

    def run(*args, **variables):
        return sandbox.run(*args, env=env | variables, check=False)

    assert "needs the role read" in run("stats").stderr
    assert run("stats", CUBIND_TOKEN=TOKENS["reader"]).returncode == 0
    assert "needs the role administer" in run("stop", CUBIND_TOKEN_FILE="a").stderr
    assert "cannot read CUBIND_TOKEN_FILE" in run("stop", CUBIND_TOKEN_FILE="absent").stderr
    assert "one word" in run("stop", CUBIND_TOKEN="x\r\ncubind-process: 1").stderr
    assert run("stop", CUBIND_TOKEN_FILE="admin").returncode == 0


def test_not_even_an_administrator_names_a_program_or_a_file(launch, sandbox):
    client = launch("--triton-python", sys.executable, config=TOKEN_GRANTS).connect(
        **bearing("admin")
    )
    program = sandbox.writable / "python"
    program.write_text('#!/bin/sh\ntouch "$0.ran"\n')
    program.chmod(0o755)
    for fields, message in [
        ({"ptxas_path": str(PTXAS)}, "may name a ptxas"),
        ({"triton": {"python": str(program)}}, "may name one"),
        ({"triton": {"package": str(sandbox.writable)}}, "no Triton to run"),
        ({"options": {"ptx_options": "--options-file /etc/passwd"}}, "is not allowed"),
        ({"options": {"ptx_options": ["-o", "/tmp/x"]}}, "is not allowed"),
        ({"knobs": {"TRITON_REMOTE_CACHE_BACKEND": "os:abort"}}, "only letters"),
    ]:
        assert message in failure(client.compile(kernel(), **ENGINES["triton"] | fields))
    assert not program.with_suffix(".ran").exists()


@pytest.mark.parametrize("engine", ["ENGINE_NATIVE", "ENGINE_TRITON"])
def test_others_get_the_configured_assembler_by_path_or_by_digest(launch, sandbox, engine):
    script = assembler(sandbox, "exit 3")
    config = f'{TOKEN_GRANTS} ptxas: "{PTXAS}" ptxas: "{script}" triton_python: "{sys.executable}"'
    client = launch(config=config).connect(**bearing("a"))

    def compile(path, contents=None):
        digest = hashlib.sha256(Path(contents).read_bytes()).hexdigest() if contents else ""
        return client.compile(kernel(), engine=engine, ptxas_path=str(path), ptxas_digest=digest)

    assert origin(compile(PTXAS)) == "compiled"
    assert origin(compile("/in/a/container", PTXAS)) == "memory"
    assert failure(compile(PTXAS, __file__)).startswith("toolchain: only the daemon's own user")
    replay = Path(compile("/of/my/choosing", script).failure.reproducer).read_text()
    assert script in replay and "choosing" not in replay


def test_a_clients_text_cannot_forge_a_line_of_the_log(launch):
    daemon = launch(config='log_level: "debug"')
    client = daemon.connect()
    forgery = "x\nforged \x1b[2J{}%s"
    client.compile(kernel().replace("@fill", '@"x\\0Aforged \\1B[2J{}%s"'))
    client.compile(kernel(), arch=forgery)
    client.compile(kernel(), {forgery: 1})
    client.compile(kernel(), ptxas_path="/" + forgery)
    client.compile(f'"{forgery}"() : () -> ()')
    assert daemon.log().count("forged") >= 4 and "\x1b" not in daemon.log()
    assert all(line[:4].isdigit() for line in daemon.log().splitlines())


@pytest.fixture
def tls(sandbox):
    """Makes a CA and the daemon's certificate, and gives a client's credentials by name."""

    issue = functools.partial(certificates.issue, sandbox.root)
    _, trusted = issue("ca")
    issue("other-ca")
    issue("localhost", "ca")
    return lambda name=None, ca="ca": grpc.ssl_channel_credentials(
        trusted, *(issue(name, ca) if name else [])
    )


def test_over_tls_a_client_needs_a_certificate_or_a_token(launch, tls):
    grants = 'grant { certificate: "node" } grant { certificate: "viewer" role: "read" }'
    daemon = launch(config=TLS + grants + TOKEN_GRANTS, listen="127.0.0.1:0")
    node, viewer = (daemon.connect(tls=tls(name)) for name in ("node", "viewer"))
    assert refusal(viewer.start_compile(kernel())).startswith("permission_denied")
    assert origin(node.compile(kernel())) == "compiled"
    assert origin(viewer.compile(kernel())) == "memory"
    node.call("Store", key=b"key", value=b"own")
    assert not viewer.call("Find", key=b"key").HasField("value")

    assert origin(daemon.connect(tls=tls(), **bearing("b")).compile(kernel(2))) == "compiled"
    for ungranted in tls(), tls("stranger"):
        assert refusal(daemon.connect(tls=ungranted).start("Stats")).startswith("permission_denied")
    for unverified in tls("node", ca="other-ca"), None:
        with pytest.raises(grpc.RpcError):
            daemon.connect(tls=unverified)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (TOKEN_GRANTS, "the configuration has no tls"),
        (TLS + "grant { anonymous: true }", "anonymous clients have a grant"),
        (TLS, "nobody could connect"),
        (TLS.replace("localhost.key", "ca.key") + TOKEN_GRANTS, "not the key of certificate_file"),
        (TLS + TOKEN_GRANTS, None),
        ("listen_beyond_loopback_without_authentication: true", None),
    ],
)
def test_beyond_loopback_it_listens_only_with_authentication(launch, tls, config, message):
    # In a network of its own, where nobody can reach it.
    alone = unshared("--map-root-user", "--net")
    daemon = launch(config=config, listen="0.0.0.0:0", wrapper=alone)
    if message:
        assert daemon.wait() == 2 and message in daemon.log()
    else:
        assert daemon.address().startswith("0.0.0.0:")
