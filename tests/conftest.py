"""Fixtures for black-box tests of an installed tree, whose path is in CUBIND_TEST_PREFIX."""

import contextlib
import itertools
import os
from pathlib import Path

import pytest
from gated_ptxas import GatedPtxas
from sandbox import Sandbox
from service_rig import Daemon
from valkey_rig import Valkey

# subprocess calls fork() if it is given `user` or `preexec_fn`. While a gRPC channel is open,
# gRPC's fork handlers can crash that child before it runs its program.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"


@pytest.fixture(scope="session")
def prefix():
    """The installed tree. Tests must not change it."""
    path = os.environ.get("CUBIND_TEST_PREFIX")
    if not path or not Path(path, "bin/cubind").exists():
        pytest.exit(
            "Run `./dev test`, or set CUBIND_TEST_PREFIX to a tree from `./dev install`.", 2
        )
    return Path(path).resolve()


@pytest.fixture
def sandbox(prefix):
    """An empty cache and home. Daemons that use anything under its root end with the test."""
    with Sandbox(prefix) as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def session_sandbox(prefix):
    """One warm daemon for all the tests that only need kernels compiled."""
    with Sandbox(prefix) as sandbox:
        yield sandbox


@pytest.fixture
def cubind(sandbox):
    """Runs the command in the test's sandbox: `cubind("stats", "--json").stdout`."""
    return sandbox.run


@pytest.fixture
def gate(sandbox):
    return GatedPtxas(sandbox.writable)


@pytest.fixture
def launch(sandbox, closing):
    """Starts daemons on one cache: `launch("--workers", "1", config="...")`."""

    def launch(*flags, name="daemon", **options):
        return closing(Daemon(sandbox, name, *flags, **options))

    return launch


@pytest.fixture
def client(launch):
    return launch().connect()


@pytest.fixture
def closing(sandbox):
    """`closing(thing)` returns it, and closes it before the sandbox is removed."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def start_valkey(sandbox, closing):
    numbers = itertools.count()
    return lambda *options: closing(Valkey(sandbox.root / f"valkey{next(numbers)}", *options))


@pytest.fixture
def valkey(start_valkey):
    return start_valkey()
