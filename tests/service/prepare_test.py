"""Workers that are started before the compiles that need them."""

import pytest
from service_rig import ENGINES, kernel
from stock_client import origin


def like(engine, **fields):
    return {"kind": "INPUT_KIND_TTIR", "arch": "sm_90a"} | ENGINES[engine] | fields


@pytest.mark.parametrize("engine", ENGINES)
def test_compiles_use_the_prepared_workers(launch, engine):
    daemon = launch("--workers", "2")
    client = daemon.connect()
    client.call("Prepare", like=like(engine), compiles=1)
    client.call("Prepare", like=like(engine), compiles=1)
    assert len(daemon.workers()) == 1
    client.call("Prepare", like=like(engine), compiles=1000)
    prepared = daemon.workers()
    assert len(prepared) == 2 and client.counts() == {}

    calls = [client.start_compile(kernel(n), **ENGINES[engine]) for n in range(4)]
    assert [origin(call.result()) for call in calls] == ["compiled"] * 4
    assert daemon.workers() == prepared


def test_a_compile_takes_a_worker_that_is_still_starting(launch):
    daemon = launch("--workers", "1")
    client = daemon.connect()
    preparing = client.start("Prepare", like=like("triton"), compiles=1)
    assert origin(client.compile(kernel(), **ENGINES["triton"])) == "compiled"
    preparing.result()
    assert len(daemon.workers()) == client.stats().workers == 1


def test_a_worker_in_use_is_not_displaced(launch):
    daemon = launch("--workers", "1")
    client = daemon.connect()
    client.compile(kernel())
    before = daemon.workers()
    client.call("Prepare", like=like("native", ptxas_path="/bin/true"), compiles=1)
    client.call("Prepare", like=like("triton"), compiles=1)
    assert daemon.workers() == before


@pytest.mark.parametrize(
    "fields", [{"arch": "sm_1"}, {"engine": "ENGINE_TRITON", "triton": {"python": "/bin/false"}}]
)
def test_bad_advice_is_ignored(client, fields):
    client.call("Prepare", like=like("native") | fields, compiles=2)
    assert client.stats().workers == 0 and client.counts() == {}
