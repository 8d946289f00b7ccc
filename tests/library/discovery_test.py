"""Which daemon a client uses, and how it starts one."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from library.binding import CubindError, Library
from library.support import EXAMPLES, VECTOR_ADD
from privileges import needs_root
from sandbox import wait_until

NOBODY = 65534


def socket_path(client):
    return Path(client.address.removeprefix("unix:"))


def test_every_name_of_a_cache_leads_to_one_daemon(sandbox, library, client, monkeypatch):
    (sandbox.root / "link").symlink_to("cache")  # It dangles until the daemon runs.
    monkeypatch.chdir(sandbox.home)
    for name in "../link", "../cache/", "../home/../cache/.":
        with library.client(cache_dir=Path(name)) as other:
            assert other.address == client.address
            assert library.client_cache_dir(other.handle) == bytes(sandbox.cache)
    with library.client(cache_dir=sandbox.root / "another") as other:
        assert other.pid() != client.pid()


def test_the_state_folder_is_private_and_outside_the_cache(sandbox, client):
    client.compile(VECTOR_ADD)
    state = socket_path(client).parent
    assert state.parent == sandbox.runtime / f"cubind-{os.geteuid()}"
    assert state.stat().st_mode & 0o777 == state.parent.stat().st_mode & 0o777 == 0o700
    assert (state / "daemon.log").exists()


def test_the_state_folder_is_the_same_in_every_release(library):
    with library.client(cache_dir=Path("/cubind-cache")) as client:
        assert socket_path(client).parts[-2:] == ("5c2a97282cf94942", "daemon.sock")


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "home/.cache/cubind"),
        ({"XDG_CACHE_HOME": "{root}/xdg"}, "xdg/cubind"),
        ({"XDG_CACHE_HOME": "relative"}, "home/.cache/cubind"),
        ({"HOME": ""}, "run/cubind-{uid}/cache"),
        ({"HOME": "{root}/missing"}, "run/cubind-{uid}/cache"),
        ({"HOME": "{root}/file"}, "run/cubind-{uid}/cache"),
    ],
)
def test_the_default_cache(sandbox, library, monkeypatch, variables, expected):
    (sandbox.root / "file").touch()
    for name, value in ({"CUBIND_CACHE_DIR": ""} | variables).items():
        monkeypatch.setenv(name, value.format(root=sandbox.root))
    with library.client() as client:
        client.compile(VECTOR_ADD)
    cache = sandbox.root / expected.format(uid=os.geteuid())
    assert any(path.is_file() for path in cache.rglob("*"))


def test_clients_that_arrive_together_beside_a_stale_socket_get_one_daemon(
    sandbox, library, client
):
    client.pid()
    sandbox.kill_daemons()
    assert socket_path(client).is_socket()

    def arrive(_):
        with library.client() as newcomer:
            return newcomer.pid()

    with ThreadPoolExecutor(64) as pool:
        [daemon] = set(pool.map(arrive, range(64)))
    wait_until(lambda: sandbox.daemons() == [daemon], "the other daemons to exit")


def test_a_daemon_whose_tree_is_upgraded_makes_way_for_the_new_one(sandbox):
    tree = sandbox.root / "tree"
    shutil.copytree(sandbox.prefix, tree, copy_function=os.symlink)
    program = tree / "libexec/cubind/cubind-daemon"

    def install(*paths):
        for path in paths:
            shutil.copy(path, path.with_name("new"))
            path.with_name("new").replace(path)

    def compile():
        command = [tree / "bin/cubind", "compile", EXAMPLES / "vector_add.ttir", "--arch=sm_90a"]
        subprocess.run([*command, "-o", sandbox.root], env=sandbox.env, check=True)
        return sandbox.daemons()

    install(program, tree / "bin/cubind", program.with_name("cubind-native-worker"))
    old = compile()
    install(program)
    wait_until(lambda: not sandbox.daemons(), "the old daemon to exit")
    assert len(old) == len(compile()) == 1


def test_a_named_daemon_is_never_started(sandbox, library):
    with (
        library.client(address=f"unix:{sandbox.root}/none.sock") as client,
        pytest.raises(CubindError, match="daemon unreachable: no daemon listens at .*none.sock"),
    ):
        client.pid()
    assert not sandbox.daemons()


def test_a_daemon_that_cannot_start_says_why(client, monkeypatch):
    monkeypatch.setenv("CUBIND_CACHE_SIZE", "plenty")
    with pytest.raises(CubindError, match="start failed: .*plenty"):
        client.pid()


def test_a_library_without_its_tree_names_the_missing_daemon(sandbox, library):
    copy = shutil.copy(sandbox.prefix / "lib/libcubind.so", sandbox.home)
    with (
        Library(sandbox.prefix, copy).client() as client,
        pytest.raises(CubindError, match=f"{sandbox.root}/libexec/cubind/cubind-daemon: No such"),
    ):
        client.pid()


def test_a_link_to_the_library_finds_the_tree(sandbox):
    link = sandbox.home / "libcubind.so"
    link.symlink_to(sandbox.prefix / "lib/libcubind.so")
    code = """if True:
        import ctypes, os
        library, client = ctypes.CDLL("./libcubind.so"), ctypes.c_void_p()
        os.chdir("/")
        assert not library.cubind_client_new(None, ctypes.byref(client))
        assert not library.cubind_ping(client, None)
        """
    subprocess.check_call([sys.executable, "-c", code], cwd=sandbox.home, env=sandbox.env)
    assert len(sandbox.daemons()) == 1


@pytest.mark.parametrize("flaw", ["open", "link", pytest.param("foreign", marks=needs_root)])
def test_a_state_folder_that_others_control_is_refused(sandbox, client, flaw):
    folder = socket_path(client).parents[1]
    if flaw == "link":
        folder.symlink_to(sandbox.runtime)
    else:
        folder.mkdir()
        folder.chmod(0o777 if flaw == "open" else 0o700)
    if flaw == "foreign":
        os.chown(folder, NOBODY, NOBODY)
    with pytest.raises(CubindError, match=f"untrusted: {folder} "):
        client.pid()
    assert not sandbox.daemons()


@needs_root
def test_another_users_socket_is_told_nothing(sandbox, library):
    path = sandbox.root / "foreign.sock"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        # A socket's peer credentials are those of whoever called listen().
        code = f"import os, socket; s = socket.socket(fileno=0); os.setuid({NOBODY}); s.listen()"
        subprocess.check_call([sys.executable, "-c", code], stdin=listener)
        with (
            library.client(address=f"unix:{path}") as client,
            pytest.raises(CubindError, match=f"untrusted: .* user {NOBODY}"),
        ):
            client.compile(VECTOR_ADD)
        with listener.accept()[0] as connection:
            assert connection.recv(1) == b""


@needs_root
@pytest.mark.parametrize(
    ("owner", "mode", "variables", "trusted"),
    [
        (NOBODY, 0o755, {}, True),
        (NOBODY, 0o775, {}, False),
        (NOBODY - 1, 0o755, {}, False),
        (0, 0o777, {"CUBIND_DAEMON_UID": NOBODY}, True),
        (0, 0o777, {"CUBIND_DAEMON_UID": NOBODY - 1}, False),
    ],
)
def test_a_service_user_is_trusted_if_root_or_the_user_chose_it(
    sandbox, owner, mode, variables, trusted
):
    folder = sandbox.root / "service"
    folder.mkdir()
    folder.chmod(mode)
    os.chown(folder, owner, owner)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        code = f"import os, socket; s = socket.socket(fileno=0); os.setuid({NOBODY}); s.listen()"
        subprocess.check_call([sys.executable, "-c", code], stdin=listener)
        env = {"CUBIND_ADDRESS": f"unix:{folder}/socket", "CUBIND_PING_TIMEOUT_MS": 50}
        said = sandbox.run("stats", env=env | variables, check=False).stderr
    assert ("no answer to a ping" if trusted else f"CUBIND_DAEMON_UID={NOBODY}") in said
