import contextlib
import itertools

import pytest
from s3_rig import S3Server
from service_rig import kernel
from tier_rig import DirectoryTier, S3Tier, ValkeyTier
from valkey_rig import CLUSTER_NODE, join_cluster


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with contextlib.closing(S3Server(tmp_path_factory.mktemp("s3") / "server")) as server:
        yield server


@pytest.fixture(params=["valkey", "s3", "directory"])
def tier(request, sandbox, closing):
    if request.param == "s3":
        return S3Tier(request.getfixturevalue("s3_server"), closing)
    return (ValkeyTier if request.param == "valkey" else DirectoryTier)(sandbox, closing)


@pytest.fixture
def node(launch):
    """`node(url, TENANT="team")` starts a daemon with a cache of its own, and returns its client.

    A tier of tier_rig.py may take the place of the URL.
    The timeout is one that no busy machine reaches, unless TIMEOUT is None.
    """
    numbers = itertools.count()

    def node(url, config="", workers=1, TENANT=None, **remote):
        env = {
            f"CUBIND_REMOTE_{name}": value for name, value in ({"TIMEOUT": "1m"} | remote).items()
        }
        env |= {"CUBIND_REMOTE": url} if isinstance(url, str) else url.env
        env["CUBIND_TENANT"] = TENANT
        name = f"node{next(numbers)}"
        daemon = launch("--workers", str(workers), name=name, config=config, env=env, alone=True)
        client = daemon.connect()
        client.daemon = daemon
        return client

    return node


@pytest.fixture
def compile_together(gate):
    """Asks all nodes for the same kernels. Each must be compiled once, and all must take part."""

    def compile_together(nodes, count):
        calls = [
            [each.start_compile(kernel(n), ptxas_path=gate.path) for n in range(count)]
            for each in nodes
        ]
        gate.wait_for_entry(len(nodes))  # Each has one worker, so none is waiting for another.
        gate.open()
        binaries = [[call.result().kernel.binary for call in row] for row in calls]
        assert len(set(binaries[0])) == count and all(row == binaries[0] for row in binaries)
        stats = [each.stats() for each in nodes]
        assert sum(each.compiles for each in stats) == count
        assert all(
            each.compiles >= 1 and each.compiles + each.remote_hits == count for each in stats
        )
        assert sum(each.remote_errors for each in stats) == 0

    return compile_together


@pytest.fixture
def team(sandbox):
    """The settings of nodes that share values: `node(url, **team)`."""
    (sandbox.root / "team.key").write_text("0123456789abcdef" * 4)
    return {"KEY_FILE": sandbox.root / "team.key", "TENANT": "team"}


@pytest.fixture
def start_cluster(start_valkey):
    """Returns three masters, and then the replicas of the first ones."""

    def start_cluster(replicas=0):
        nodes = [start_valkey(CLUSTER_NODE) for _ in range(3 + replicas)]
        join_cluster(nodes[:3], nodes[3:])
        return nodes

    return start_cluster
