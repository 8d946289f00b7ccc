"""What `cubind compile` tells its user."""

import contextlib
import os
import pty
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from library.support import VECTOR_ADD, Ptxas, named
from sandbox import deliver

UNKNOWN_OPERATION = VECTOR_ADD.replace(b"tt.make_range", b"tt.make_tea")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bad.ttir", UNKNOWN_OPERATION, r"bad.ttir:11:\d+: invalid IR: .*tt.make_tea"),
        ("bad.ttir", VECTOR_ADD[:900], r"bad.ttir:\d+:\d+: invalid IR: "),
        ("bad.ttir", b"", r"bad.ttir[:\d]*: invalid IR: "),
        ("bad.ttir", VECTOR_ADD.decode().encode("utf-16"), r"bad.ttir:1: invalid IR: .*UTF-16"),
        ("bad.json", b'{\n "num_warps": 4,\n}', r"bad.json:3:1: invalid option: not valid JSON"),
        ("bad.json", b"", r"bad.json:1:1: invalid option: not valid JSON"),
        ("bad.json", b"[" * (2 << 20), r"bad.json: limit exceeded: .* 1 MiB"),
        ("bad.json", b"[4]", r"bad.json: invalid option: .*not a JSON object"),
        ("bad.json", b'{"a": 1e999}', r"bad.json: invalid option: .*too large"),
        ("bad.json", "{}".encode("utf-16"), r"bad.json: invalid option: .*UTF-16"),
        (
            "bad.json",
            b'{\n "num_warps": 3}',
            r"bad.json:2:2: invalid option: .*power of two.*bad.ttir",
        ),
        ("bad.json", b'{"backend_name": "hip"}', r"bad.json:1:2: unsupported: backend_name"),
        ("bad.json", b'{"extern_libs": [1]}', r"bad.json:1:2: invalid option: extern_libs"),
        (
            "bad.json",
            b'{"extern_libs": {"a": "b"}}',
            r"bad.ttir: cannot read: .* a at in/b: No such",
        ),
        ("bad.json", b'{"a":' + b"[" * 10**5 + b"]" * 10**5 + b"}", r"bad.ttir: limit exceeded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_kernel_is_reported_and_the_rest_are_written(work, name, content, message):
    for stem in "a", "bad", "z":
        work.write(f"in/{stem}.ttir")
    work.write(f"in/{name}", content)
    result = work.compile("in", status=1)
    assert re.match(f"in/{message}", result.stderr), result.stderr
    assert work.counts(result)[2] == 1
    assert work.outputs() == ["a.cubin", "a.json", "z.cubin", "z.json"]


def test_a_warning_is_shown_on_a_hit_too(work):
    work.write("k.ttir")
    for _ in range(2):
        result = work.compile("k.ttir", "--maxnreg", 2)
        assert re.match("k.ttir: warning: .*register", result.stderr)
    assert work.counts(result) == (0, 1, 0)


def test_a_huge_file_and_a_dangling_link_fail_alone(work):
    work.write("in/good.ttir")
    os.truncate(work.write("in/huge.ttir"), 1 << 40)
    (work.root / "in/lost.ttir").symlink_to("nowhere")
    assert work.compile("in", "-j", 1, status=1).stderr.splitlines() == [
        "in/huge.ttir: limit exceeded: the file is larger than the limit of 64 MiB",
        "in/lost.ttir: cannot read: No such file or directory",
    ]
    assert work.cubins() == ["good"]


def test_what_is_not_implemented_says_so(work):
    work.write("k.ttir")
    result = work.compile("k.ttir", "--from", "ttgir", status=1)
    assert result.stderr.startswith("k.ttir: unsupported: ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("k.ttir --arch sm_90a", "--output is required"),
        ("--arch sm_90a -o out", "PATH is required"),
        ("missing.ttir -o out", "missing.ttir: No such file"),
        ("k.txt -o out", "give the kind with --from"),
        ("empty -o out", "holds no input"),
        ("k.ttir -o k.txt", "is not a folder"),
        ("k.ttir -o out --arch sm_12", "'sm_12' is not supported; give --arch as one of sm_75, "),
        ("k.ttir -o out --from python", "--from: python not in"),
        ("k.ttir -o out --engine fast", "--engine: fast not in"),
        ("k.ttir -o out --emit ptx,elf", "--emit: elf not in"),
        ("k.ttir -o out -j 0", "--jobs"),
        ("k.ttir -o out --num-warps many", "--num-warps"),
        ("k.ttir -o out --option debug", "is not NAME=VALUE"),
        ("k.ttir -o out --fast", "--fast"),
    ],
)
def test_wrong_usage(work, arguments, cause):
    work.write("k.ttir")
    work.write("k.txt")
    (work.root / "empty").mkdir()
    result = work.run(*arguments.split(), status=2)
    assert cause in result.stderr
    assert (result.stdout, work.outputs()) == ("", [])


def test_a_terminal_shows_a_bar_under_the_messages(work):
    work.write("in/a.ttir")
    work.write("in/b.ttir", UNKNOWN_OPERATION)
    screen, terminal = pty.openpty()
    arguments = ["compile", "in", "--arch", "sm_90a", "-o", "out", "-j", 1]
    with work.sandbox.start(*arguments, cwd=work.root, stdout=terminal, stderr=terminal):
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as stream:
            while piece := stream.read(4096):
                shown += piece
    assert re.search(rb"\[=+> +\] 1/2", shown)
    left_on_screen = [line.split(b"\x1b[K")[-1] for line in shown.split(b"\r\n")]
    assert left_on_screen[0].startswith(b"in/b.ttir:11:")
    assert left_on_screen[-2].startswith(b"2 kernels: ")
    assert left_on_screen[-1] == b""


def test_a_frozen_daemon_ends_the_batch(cold):
    for number in range(20):
        cold.write(f"in/{number}.ttir", named(f"k{number}"))
    ptxas = Ptxas(cold.writable / "ptxas", held=True)
    env = {"TRITON_PTXAS_PATH": ptxas.path, "CUBIND_PING_TIMEOUT_MS": 2000}
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(cold.compile, "in", "-j", 1, env=env, status=1)
        ptxas.wait_for_run()
        for pid in cold.sandbox.daemons():
            deliver(pid, signal.SIGSTOP)
        result = running.result()
    assert result.stderr.count("daemon frozen") == 1
    assert cold.counts(result) == (0, 0, 20)
