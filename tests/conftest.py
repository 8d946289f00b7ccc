"""Fixtures for black-box tests of an installed tree, whose path is in CUBIND_TEST_PREFIX."""

import os
from pathlib import Path

import pytest
from gated_ptxas import GatedPtxas
from sandbox import Sandbox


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
