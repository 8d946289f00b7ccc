"""Builds share the node's cores and memory, and no trouble with one makes others hang."""

import itertools
import os
import shlex
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from builds_rig import locked, tier_of
from sandbox import TIMEOUT_SECONDS, deliver, wait_until
from service_rig import kernel
from stock_client import origin

# No build loses its claim merely because the machine is busy.
PATIENT = 'lease_timeout: "1h" build_memory: "1MiB" '
SOURCES = {f"{name}.c": f"int {name}(void) {{ return 1; }}\n" for name in "abcdef"}


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    gcc = locked("bin/gcc")
    real = shutil.which(subprocess.check_output([gcc, "-print-prog-name=as"], text=True).strip())
    source = Path(__file__).with_name("gated_assembler.c")
    subprocess.run([gcc, source, f'-DREAL_ASSEMBLER="{real}"', "-o", folder / "as"], check=True)
    return folder


class Builds:
    """Starts builds that stop in their assembler until they are let through."""

    def __init__(self, sandbox, tools):
        self.sandbox = sandbox
        self.gate = sandbox.root / "gate"
        self.gate.mkdir()
        self.compiler = [locked("bin/gcc"), f"-B{tools}/"]
        self.processes = {}

    def start(self, label, daemon, tree, source, **variables):
        env = {"CUBIND_ADDRESS": daemon.address(), "CUBIND_CC_LOG": self.gate / f"{label}.log"}
        env |= {"GATE": self.gate, "GATE_LABEL": label} | variables
        command = ["cc", *self.compiler, "-c", tree.root / source, "-o", f"{label}.o"]
        self.processes[label] = self.sandbox.start(*command, cwd=tree.root, env=env)
        return self.processes[label]

    def events(self):
        log = self.gate / "events"
        return [line.split() for line in log.read_text().split("\n")[:-1]] if log.exists() else []

    def begun(self):
        return [label for event, label, _ in self.events() if event == "begin"]

    def await_begin(self, label):
        """Returns the assembler's process id."""
        wait_until(lambda: label in self.begun(), f"{label} to begin")
        return next(int(pid) for _, each, pid in self.events() if each == label)

    def most_at_once(self, prefix=""):
        steps = [1 if e == "begin" else -1 for e, who, _ in self.events() if who.startswith(prefix)]
        return max(itertools.accumulate(steps))

    def finish(self, label):
        """Lets the build through, and returns its outcome."""
        (self.gate / label).touch()
        assert self.processes[label].wait(TIMEOUT_SECONDS) == 0
        return (self.gate / f"{label}.log").read_text().splitlines()[-1].split("\t")[0]

    def finish_all(self):
        (self.gate / "open").touch()
        return [self.finish(label) for label in self.processes]

    def close(self):
        for process in self.processes.values():
            process.kill()
            process.wait()


@pytest.fixture
def builds(sandbox, tools, closing):
    return closing(Builds(sandbox, tools))


@pytest.fixture
def tree(checkout):
    return checkout(SOURCES | {"now.c": "const char* now = __TIME__;\n"})


def await_queue(daemon, running, waiting):
    client = daemon.connect()

    def is_so():
        stats = client.stats()
        return (stats.builds_running, stats.builds_waiting) == (running, waiting)

    wait_until(is_so, f"{running} builds to run and {waiting} to wait")


@pytest.mark.parametrize("shared", ["tier", "directory"])
def test_eight_ranks_on_two_daemons_split_the_units_within_the_memory_budget(
    builds, checkout, launch, valkey, shared
):
    config = 'lease_timeout: "1h" workers: 8 worker_memory_budget: "1GiB" build_memory: "400MiB"'
    sharing = {"env": tier_of(valkey), "alone": True} if shared == "tier" else {}
    nodes = {name: launch(name=name, config=config, **sharing) for name in ("left", "right")}
    trees = [checkout(SOURCES, f"rank{rank}") for rank in range(8)]
    for (rank, tree), node in zip(enumerate(trees), [*nodes] * 4, strict=True):
        for source in SOURCES:
            builds.start(f"{node}-{rank}-{source}", nodes[node], tree, source)
    for daemon in nodes.values():
        await_queue(daemon, running=2, waiting=22)
    wait_until(lambda: len(builds.begun()) == 4)

    assert sorted(builds.finish_all()) == ["hit"] * 42 + ["stored"] * 6
    assert sorted(label[-3:] for label in builds.begun()) == list(SOURCES)
    assert [builds.most_at_once(node) for node in nodes] == [2, 2]
    for source in SOURCES:
        assert len({next(tree.root.glob(f"*-{source}.o")).read_bytes() for tree in trees}) == 1
    stats = [daemon.connect().stats() for daemon in nodes.values()]
    assert (sum(s.builds for s in stats), sum(s.build_hits for s in stats)) == (6, 42)


def test_neither_a_hit_nor_a_wait_for_a_result_needs_a_slot(builds, tree, launch):
    daemon = launch("--workers", "2", config=PATIENT)
    builds.start("early", daemon, tree, "c.c")
    assert builds.finish("early") == "stored"
    builds.start("first", daemon, tree, "a.c")
    builds.await_begin("first")
    builds.start("joins", daemon, tree, "a.c")
    await_queue(daemon, running=1, waiting=1)
    builds.start("second", daemon, tree, "b.c")
    builds.await_begin("second")
    builds.start("hits", daemon, tree, "c.c")
    assert builds.finish("hits") == "hit"
    builds.start("third", daemon, tree, "d.c")
    await_queue(daemon, running=2, waiting=2)
    assert [builds.finish(label) for label in ("first", "joins")] == ["stored", "hit"]
    assert builds.finish_all().count("stored") == 4 and builds.most_at_once() == 2


def test_a_source_that_is_edited_during_the_wait_gets_no_old_result(builds, tree, checkout, launch):
    daemon = launch("--workers", "1", config=PATIENT)
    edited = checkout(SOURCES, "edited")
    builds.start("holder", daemon, tree, "a.c")
    builds.await_begin("holder")
    builds.start("waiter", daemon, edited, "a.c")
    await_queue(daemon, running=1, waiting=1)
    time.sleep(0.2)  # A shorter wait is like a compiler's own time between reading and writing.
    edited.write("a.c", "int edited;\n")
    assert builds.finish_all() == ["stored", "stored"]
    assert b"edited" in (edited.root / "waiter.o").read_bytes()


def test_a_job_with_one_unit_does_not_wait_for_all_of_anothers(builds, tree, checkout, launch):
    daemon = launch("--workers", "1", config=PATIENT)
    for source in list(SOURCES)[:5]:
        builds.start(source, daemon, tree, source)
    await_queue(daemon, running=1, waiting=4)
    builds.start("small", daemon, checkout(SOURCES, "small"), "f.c")
    await_queue(daemon, running=1, waiting=5)
    builds.finish_all()
    assert builds.begun().index("small") <= 2 and builds.most_at_once() == 1


def test_a_build_that_cannot_be_stored_gives_up_its_claim_and_keeps_its_slot(builds, tree, launch):
    daemon = launch("--workers", "2", config=PATIENT)
    for label in "xyz":
        builds.start(label, daemon, tree, "now.c")
    await_queue(daemon, running=2, waiting=1)
    wait_until(lambda: len(builds.begun()) == 2)
    assert builds.finish_all() == ["built"] * 3 and builds.most_at_once() == 2


def test_builds_that_are_larger_than_the_budget_run_one_at_a_time(builds, tree, launch):
    daemon = launch("--workers", "4", config=PATIENT, env={"CUBIND_BUILD_MEMORY": "100TiB"})
    for source in "a.c", "b.c":
        builds.start(source, daemon, tree, source)
    await_queue(daemon, running=1, waiting=1)
    assert builds.finish_all() == ["stored"] * 2 and builds.most_at_once() == 1


def test_kernels_and_builds_take_turns_and_one_kernel_may_always_compile(
    builds, tree, launch, gate
):
    daemon = launch("--workers", "1", config=PATIENT)
    client = daemon.connect()
    compiling = client.start_compile(kernel(1), ptxas_path=gate.path)
    gate.wait_for_entry()
    builds.start("build", daemon, tree, "a.c")
    await_queue(daemon, running=0, waiting=1)
    gate.open()
    assert origin(compiling.result()) == "compiled"
    builds.await_begin("build")
    assert origin(client.compile(kernel(2))) == "compiled"
    assert builds.finish("build") == "stored"


@pytest.mark.parametrize(
    "fate", ["killed", "stopped", "compiler stopped", "compiler killed", "too long"]
)
def test_others_do_not_wait_for_ever_for_a_holder(builds, tree, launch, fate):
    limits = {"stopped": 'lease_timeout: "1s"', "too long": PATIENT + 'build_time_limit: "1s"'}
    daemon = launch("--workers", "1", config=limits.get(fate.removeprefix("compiler "), PATIENT))
    holder = builds.start("holder", daemon, tree, "a.c")
    assembler = builds.await_begin("holder")
    victim = assembler if fate.startswith("compiler") else holder.pid
    if fate != "too long":
        deliver(victim, signal.SIGSTOP if fate.endswith("stopped") else signal.SIGKILL)
    builds.start("same", daemon, tree, "a.c")
    assert builds.finish("same") == "stored"
    if fate.endswith("stopped"):
        os.kill(victim, signal.SIGCONT)
    if not fate.endswith("killed"):
        assert builds.finish("holder") == "stored"


def test_a_stopped_waiter_is_passed_over(builds, tree, launch):
    daemon = launch("--workers", "1", config=PATIENT)
    builds.start("holder", daemon, tree, "a.c")
    builds.await_begin("holder")
    waiter = builds.start("stopped", daemon, tree, "b.c")
    await_queue(daemon, running=1, waiting=1)
    deliver(waiter.pid, signal.SIGSTOP)
    await_queue(daemon, running=1, waiting=0)
    builds.start("later", daemon, tree, "b.c")
    assert [builds.finish(label) for label in ("holder", "later")] == ["stored"] * 2
    waiter.send_signal(signal.SIGCONT)
    assert builds.finish("stopped") == "hit"


def test_a_live_build_outlasts_the_limits_for_other_claims(builds, tree, launch, valkey):
    config = PATIENT + 'workers: 1 claim_time_limit: "10ms" compile_time_limit: "10ms"'
    here, there = (
        launch(name=name, config=config, env=tier_of(valkey), alone=True) for name in "xy"
    )
    builds.start("holder", here, tree, "a.c")
    builds.await_begin("holder")
    builds.start("near", here, tree, "a.c")
    builds.start("queued", here, tree, "b.c")
    builds.start("far", there, tree, "a.c")
    await_queue(here, running=1, waiting=2)
    await_queue(there, running=0, waiting=1)
    time.sleep(1)  # Only lets the limits pass. No outcome depends on its length.
    assert builds.finish_all() == ["stored", "hit", "stored", "hit"]
    assert builds.begun() == ["holder", "queued"]


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_builds_go_on_without_the_daemon(builds, tree, launch, fate):
    daemon = launch("--workers", "1", config=PATIENT)
    impatient = {"CUBIND_PING_TIMEOUT_MS": 5000}
    builds.start("holder", daemon, tree, "a.c", **impatient)
    builds.await_begin("holder")
    builds.start("waiter", daemon, tree, "b.c", **impatient)
    await_queue(daemon, running=1, waiting=1)
    deliver(daemon.process.pid, fate)
    assert builds.finish_all() == ["built", "unchanged"]


def test_a_build_inside_a_build_does_not_wait_for_its_slot(sandbox, builds, tree, launch, gcc):
    daemon = launch("--workers", "1", config=PATIENT)
    kept = [f"CUBIND_ADDRESS={daemon.address()}", f"CUBIND_CC_LOG={tree.log}"]
    inner = ["env", "-i", *kept, sandbox.command, "cc", gcc, "-c", "b.c"]
    builds.start("outer", daemon, tree, "a.c", GATE_COMMAND=shlex.join(map(str, inner)))
    assert builds.finish("outer") == "stored"
    assert (tree.outcome(), (tree.root / "b.o").exists()) == ("unchanged", True)


def test_a_daemon_that_knows_no_slots_still_serves_claims(sandbox, tree, gcc):
    stored = []

    def store(request, _):
        stored.append(request)
        return b""

    methods = {
        "Handshake": grpc.unary_unary_rpc_method_handler(lambda *_: b"\x08\x01"),  # protocol: 1
        "Claim": grpc.unary_stream_rpc_method_handler(lambda *_: iter([b""])),
        "Store": grpc.unary_unary_rpc_method_handler(store),
    }
    service = grpc.method_handlers_generic_handler("cubind.v1.Compiler", methods)
    server = grpc.server(ThreadPoolExecutor(2), [service])
    env = {"CUBIND_ADDRESS": f"unix:{sandbox.root}/old.sock"}
    server.add_insecure_port(env["CUBIND_ADDRESS"])
    server.start()
    try:
        assert tree.check(gcc, "-c", "a.c", env=env) == "stored" and len(stored) == 2
        assert tree.run(gcc, "-c", "now.c", env=env)["status"] == 0 and tree.outcome() == "built"
    finally:
        server.stop(None).wait()
