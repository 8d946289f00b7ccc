"""What is a hit, what is joined, and what is a miss."""

import json
import shutil
import signal

from gated_ptxas import PTXAS
from sandbox import deliver, wait_until
from service_rig import DAEMON, kernel
from stock_client import origin

KERNELS = 6


def compile_from_every_client(clients):
    """Each client has its own file names. Returns once all have the same kernels."""
    calls = [
        [client.start_compile(kernel(n, f"/tmp/rank{rank}/c{n}.py")) for n in range(KERNELS)]
        for rank, client in enumerate(clients)
    ]
    kernels = [[call.result().kernel.binary for call in row] for row in calls]
    assert all(row == kernels[0] for row in kernels)
    assert len(set(kernels[0])) == KERNELS


def test_eight_clients_cause_one_compile_per_kernel(launch):
    daemon = launch()
    compile_from_every_client([daemon.connect() for _ in range(8)])
    stats = daemon.connect().stats()
    assert (stats.requests, stats.compiles, stats.errors) == (8 * KERNELS, KERNELS, 0)
    assert stats.hits + stats.joined == 7 * KERNELS
    assert stats.cache_entries == KERNELS


def test_so_do_two_daemons_on_one_directory(launch):
    daemons = [launch(name="first"), launch(name="second")]
    compile_from_every_client([daemon.connect() for daemon in daemons * 4])
    stats = [daemon.connect().stats() for daemon in daemons]
    assert sum(each.compiles for each in stats) == KERNELS
    assert sum(each.hits + each.joined for each in stats) == 7 * KERNELS


def test_requests_join_a_running_compile_and_hits_pass_it(launch, gate):
    client = launch("--workers", "1").connect()
    client.compile(kernel(2))
    first = client.start_compile(kernel(), ptxas_path=gate.path)
    gate.wait_for_entry()
    second = client.start_compile(kernel(), ptxas_path=gate.path, emit=["ptx"])
    client.wait_for("joined", 1)
    assert origin(client.compile(kernel(2))) == "memory"
    gate.open()
    assert (origin(first.result()), origin(second.result())) == ("compiled", "joined")
    assert [stage.name for stage in second.result().kernel.stages if stage.text] == ["ptx"]
    assert client.counts() == {"requests": 4, "hits": 1, "joined": 1, "compiles": 2}


def test_a_daemon_takes_over_from_one_that_died_or_froze(launch, gate):
    config = 'lease_timeout: "500ms"'
    holders = [launch(name=name, config=config) for name in ("killed", "frozen")]
    calls = [
        holder.connect().start_compile(kernel(n), ptxas_path=gate.path)
        for n, holder in enumerate(holders)
    ]
    gate.wait_for_entry(2)
    holders[0].process.kill()
    deliver(holders[1].process.pid, signal.SIGSTOP)
    gate.open()
    client = launch(config=config).connect()
    for n, call in enumerate(calls):
        assert origin(client.compile(kernel(n), ptxas_path=gate.path)) == "compiled"
        call.cancel()


def test_a_new_daemon_answers_from_disk_with_every_stage(launch):
    stages = ["ttir", "layout", "llir", "ptx", "cubin"]
    compiled = launch(name="first").connect().compile(kernel(), emit=stages)
    assert [stage.name for stage in compiled.kernel.stages] == stages
    assert b".entry fill" in compiled.kernel.stages[3].text

    daemon = launch(name="second")
    client = daemon.connect()
    hit = client.compile(kernel(), emit=stages)
    assert (origin(hit), hit.key) == ("disk", compiled.key)
    assert hit.kernel.SerializeToString() == compiled.kernel.SerializeToString()
    plain = client.compile(kernel())
    assert origin(plain) == "memory"
    assert not any(stage.text for stage in plain.kernel.stages)
    assert client.counts() == {"requests": 2, "hits": 2}
    assert daemon.workers() == []


def test_a_changed_constant_option_or_target_is_a_miss(client):
    requests = [
        {},
        {"ir": kernel(2)},
        {"ir": kernel().replace(":3:12", ":3:13")},
        {"options": {"num_warps": 8}},
        {"options": {"launch_pdl": True}},
        {"arch": "sm_80"},
        {"kind": "INPUT_KIND_SOURCE"},
        {"disable_line_info": True},
        {"disable_ptxas_opt": True},
        {"keep_source_paths": True},
        {"ptxas_path": str(PTXAS)},
    ]
    for expected in "compiled", "memory":
        for request in requests:
            assert origin(client.compile(**{"ir": kernel()} | request)) == expected, request


def test_other_spellings_of_a_request_are_hits(client):
    client.compile(kernel())
    for request in [
        {"ir": "\ufeff" + kernel().replace("\n", "\r\n")},
        {"ir": kernel(file="/home/zoë/my kernels/k.py")},
        {"options": {"num_warps": 4, "maxnreg": None}},
        {"arch": "", "metadata_json": json.dumps({"arch": "sm90", "hash": "abc"})},
        {"engine": "ENGINE_AUTO"},
    ]:
        assert origin(client.compile(**{"ir": kernel()} | request)) == "memory", request


def test_file_names_reach_the_binary_only_on_request(client):
    ir = kernel(file="private_name.py")
    assert b"private_name" not in client.compile(ir).kernel.binary
    assert b"private_name" in client.compile(ir, keep_source_paths=True).kernel.binary


def test_an_assembler_is_known_by_its_contents(client, gate):
    gate.open()
    assert origin(client.compile(kernel(), ptxas_path=gate.path)) == "compiled"
    copy = shutil.copy(gate.path, gate.path + "-copy")
    assert origin(client.compile(kernel(), ptxas_path=copy)) == "memory"
    gate.rewrite("# A new release.")
    assert origin(client.compile(kernel(), ptxas_path=gate.path)) == "compiled"


def test_a_worker_upgraded_under_a_running_daemon_is_a_miss(launch, sandbox):
    launch(name="original").connect().compile(kernel())
    prefix = sandbox.root / "moved"
    shutil.copytree(sandbox.prefix / "libexec", prefix / "libexec")
    for folder in "lib", "share":
        (prefix / folder).symlink_to(sandbox.prefix / folder)
    daemon = launch("--workers", "1", prefix=prefix)
    client = daemon.connect()
    assert origin(client.compile(kernel())) == "disk"
    client.compile(kernel(2))
    [old_worker] = daemon.workers()

    program = (prefix / DAEMON).with_name("cubind-native-worker")
    upgrade = shutil.copy(program, sandbox.root / "upgrade")
    with upgrade.open("ab") as file:
        file.write(b"a new release")
    upgrade.replace(program)
    assert origin(client.compile(kernel())) == "compiled"
    wait_until(lambda: old_worker not in daemon.workers())
