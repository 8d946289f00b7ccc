"""Workers and assemblers that crash, hang, grow or lie: messages, second tries and reproducers."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from sandbox import TIMEOUT_SECONDS
from service_rig import ENGINES, assembler, kernel
from stock_client import failure, origin

HALVE = 'assemble "$@"; for out; do :; done; truncate -s $(($(wc -c <"$out") / 2)) "$out"; exit'
GROW = f"{sys.executable} -c 'import time; m = b\"x\" * 900 * 2**20; time.sleep(600)'"


def runs(script):
    return len(Path(script + ".runs").read_text())


def replay(sandbox, reply):
    """What the failure's reproducer prints."""
    script = reply.failure.reproducer
    assert reply.failure.cause.message.endswith(f"run: sh '{script}'")
    options = {"env": sandbox.env, "cwd": sandbox.root, "timeout": TIMEOUT_SECONDS}
    result = subprocess.run(["sh", script], capture_output=True, text=True, **options)
    return result.stdout + result.stderr


@pytest.mark.parametrize("engine", ENGINES)
def test_each_fault_has_its_own_message_and_a_reproducer(client, sandbox, engine):
    faults = [
        ("kill -ABRT $PPID", "worker_crashed", "the worker was killed by signal 6 (Aborted)", 2),
        ("kill -SEGV $$", "assembler", "died of signal 11 (Segmentation fault)", 2),
        ("exit 255", "assembler", "rejected the PTX", 1),
        ("exit 3", "assembler", "failed with status 3", 1),
        (HALVE, "assembler", "reported success but gave a truncated ELF file", 1),
    ]
    for code, kind, message, tries in faults:
        script = assembler(sandbox, f'echo >>"$0.runs"; {code}')
        Path(script + ".runs").write_text("")
        reply = client.compile(kernel(), ptxas_path=script, **ENGINES[engine])
        assert failure(reply).startswith(kind) and message in failure(reply)
        assert runs(script) == tries
        if engine == "native" or code == HALVE:  # A replay starts Triton anew, which is slow.
            assert message in replay(sandbox, reply)
    assert client.stats().cache_entries == 0
    assert origin(client.compile(kernel(), **ENGINES[engine])) == "compiled"
    assert len(sandbox.daemons()) == 1


@pytest.mark.parametrize(
    ("config", "code", "message"),
    [
        ('compile_time_limit: "3s"', "sleep 600", "timed_out: the assembler did not finish within"),
        ('worker_memory_limit: "700MiB"', GROW, "limit_exceeded: the assembler needs more than"),
    ],
    ids=["time", "memory"],
)
def test_an_assembler_that_overruns_a_limit_is_named(launch, sandbox, config, code, message):
    client = launch(config=config).connect()
    script = assembler(sandbox, f'echo >>"$0.runs"; {code}')
    reply = client.compile(kernel(), ptxas_path=script)
    assert failure(reply).startswith(message) and runs(script) == 1
    assert Path(reply.failure.reproducer).with_name("kernel.ttir").read_text() == kernel()
    assert origin(client.compile(kernel())) == "compiled"


def test_a_worker_that_exhausts_its_memory_is_named(launch, sandbox):
    client = launch(config='worker_memory_limit: "250MiB"').connect()
    stores = "tt.store %out, %value : !tt.ptr<i32>\n" * 1_000_000
    reply = client.compile(kernel().replace("tt.return", stores + "tt.return"))
    assert failure(reply).startswith("limit_exceeded: the worker needs more than 250 MiB")
    assert Path(reply.failure.reproducer).exists()
    assert origin(client.compile(kernel())) == "compiled"


@pytest.mark.parametrize("victim", ["$PPID", "$$"], ids=["worker", "assembler"])
def test_a_single_crash_costs_the_client_nothing(client, sandbox, victim):
    script = assembler(sandbox, f'mkdir "$0.crashed" && kill -SEGV {victim}')
    assert origin(client.compile(kernel(), ptxas_path=script)) == "compiled"
    assert client.counts() == {"requests": 1, "compiles": 1} and client.stats().crashes == 1


def test_a_kernel_that_keeps_crashing_is_refused_for_a_while(launch, sandbox):
    client = launch(config='quarantine_time: "3s"').connect()
    script = assembler(sandbox, 'echo >>"$0.runs"; [ -e "$0.mended" ] || kill -SEGV $PPID')
    replies = [client.compile(kernel(), ptxas_path=script) for _ in range(5)]
    assert (runs(script), client.stats().compiles, client.stats().quarantined) == (6, 3, 2)
    assert failure(replies[-1]).startswith("worker_crashed: the kernel is refused for another")
    assert replies[-1].failure.signal == 11 and replies[-1].failure.reproducer

    Path(script + ".mended").touch()
    assert origin(client.compile(kernel(2), ptxas_path=script)) == "compiled"
    time.sleep(3)
    assert origin(client.compile(kernel(), ptxas_path=script)) == "compiled"


def test_time_in_the_queue_does_not_count(launch, sandbox):
    client = launch("--workers", "1", config='compile_time_limit: "4s"').connect()
    script = assembler(sandbox, "sleep 1")
    calls = [client.start_compile(kernel(n), ptxas_path=script) for n in range(5)]
    assert [origin(call.result()) for call in calls] == ["compiled"] * 5


def test_a_reproducer_has_the_whole_request_and_keeps_its_text_text(client, sandbox):
    trap = '\'; touch $HOME/ran; "$(touch $HOME/ran)"\n`touch $HOME/ran`'
    script = Path(assembler(sandbox, 'echo "got $*" >&2; exit 3'))
    script = shutil.move(script, script.with_name(trap.replace("/", "")))
    reply = client.compile(
        kernel(file="../../x.py"),
        {"num_warps": 2},
        arch="sm_80",
        ptxas_path=str(script),
        disable_line_info=True,
        metadata_json=json.dumps({"extern_libs": {"secret": "/etc/shadow"}}),
        extern_libs=[{"name": "../" + trap, "content": b"; empty"}],
    )
    assert "status 3" in failure(reply)
    folder = Path(reply.failure.reproducer).parent
    files = {"failure.txt", "kernel.json", "kernel.ttir", "library0.bc", "replay.sh"}
    assert {path.name for path in folder.iterdir()} == files
    options = json.loads((folder / "kernel.json").read_text())
    assert options == {"num_warps": 2, "extern_libs": {"../" + trap: "library0.bc"}}
    assert "-suppress-debug-info --gpu-name=sm_80" in replay(sandbox, reply)
    assert not list(sandbox.root.rglob("ran"))


def test_only_the_latest_reproducers_are_kept(client, sandbox):
    script = assembler(sandbox, "exit 3")
    replies = [client.compile(kernel(n), ptxas_path=script) for n in range(40)]
    kept = [Path(reply.failure.reproducer).exists() for reply in replies]
    assert kept == [False] * 8 + [True] * 32
