"""Passwords and TLS, toward the shared tier."""

import pytest
from certificates import issue
from service_rig import kernel
from stock_client import origin


def test_a_password_comes_from_the_url_or_a_file_and_is_never_logged(node, valkey, sandbox):
    rights = ["+get", "+getrange", "+set", "+del", "+pexpire", "+eval", "+ping", "+select"]
    valkey("ACL", "SETUSER", "ci", "on", ">p@ss w0rd", "~cubind:*", *rights)
    (sandbox.root / "password").write_text("p@ss w0rd\r\n")
    first = node(f"redis://ci:p%40ss%20w0rd@{valkey.address}/3")
    second = node(f"valkey://ci:@{valkey.address}/3", PASSWORD_FILE=sandbox.root / "password")
    wrong = node(f"redis://ci:bad-w0rd@{valkey.address}/3")
    origins = [
        origin(first.upload(kernel())),
        *(origin(n.compile(kernel())) for n in (second, wrong)),
    ]
    assert origins == ["compiled", "remote", "compiled"]
    assert "db3" in valkey.info() and "WRONGPASS" in wrong.daemon.log()
    assert not any("w0rd" in each.daemon.log() for each in (first, second, wrong))


@pytest.fixture
def secured(sandbox, start_valkey):
    """Starts a server whose certificate has those names, and gives its URL and a client's files."""

    def secured(names):
        root = sandbox.root
        issue(root, "ca"), issue(root, "other-ca")
        issue(root, "server", "ca", names), issue(root, "node", "ca")
        server = start_valkey(
            f"port 0\ntls-port {{port}}\ntls-ca-cert-file {root}/ca.pem\n"
            f"tls-cert-file {root}/server.pem\ntls-key-file {root}/server.key"
        )
        files = {"CA": "ca.pem", "CERTIFICATE": "node.pem", "KEY": "node.key"}
        return f"rediss://{server.address}", {f"TLS_{k}_FILE": root / v for k, v in files.items()}

    return secured


def test_over_tls_the_server_must_be_vouched_for(node, secured, sandbox):
    url, files = secured("IP:127.0.0.1")
    node(url, **files).upload(kernel())
    assert origin(node(url, **files).compile(kernel())) == "remote"
    for authority in sandbox.root / "other-ca.pem", None:
        wary = node(url, **files | {"TLS_CA_FILE": authority})
        assert origin(wary.compile(kernel())) == "compiled"
        assert "certificate verify failed" in wary.daemon.log()


def test_over_tls_the_server_must_have_the_right_name(node, secured):
    url, files = secured("DNS:cache.test")
    assert node(url, **files, TLS_SERVER_NAME="cache.test").upload(kernel()).kernel.binary
    assert origin(node(url, **files, TLS_SERVER_NAME="cache.test").compile(kernel())) == "remote"
    assert origin(node(url, **files).compile(kernel())) == "compiled"
