"""The daemon and its workers start before the job needs them."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import grpc
import pytest
from cpp_programs import stand_in_driver
from sandbox import TIMEOUT_SECONDS, deliver, wait_until
from stock_client import Client, refusal

# It runs each line of its input as Python, until an empty one.
SCRIPT = """
    sys.modules["torch"] = None  # Triton would spend seconds on importing it.
    import subprocess
    import cubind
    from kernels import *
    report("imported")
    while line := input():
        exec(line)
        report("done")
    report(engine(scaled()))
"""
# The same for a job whose `torch` is empty. It starts at once, and shares a value instead.
QUICK_SCRIPT = """
    import cubind, torch
    report("imported")
    while line := input():
        exec(line)
        report("done")
    report(cubind.get_or_compute("key", lambda: b"made").decode())
"""


@pytest.fixture(scope="module")
def gpu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    (folder / "libcuda.so").symlink_to("libcuda.so.1")  # Triton 3.2 links with this name.
    return stand_in_driver(folder, "capability_driver")


@pytest.fixture
def start(jobs, sandbox, gpu):
    """Gives a job that has done its imports. By default, the early start has ended too."""
    (sandbox.root / "torch.py").touch()

    def start(script=SCRIPT, env=None, waits=True, **options):
        job = jobs.start(script, env=gpu | (env or {}), **options)
        assert job.next_report() == "imported"
        if waits:
            wait_until(lambda: not early_starts(job), "the early start to end")
        return job

    return start


def variables_of(pid):
    with contextlib.suppress(OSError):
        entries = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
        return dict(entry.partition("=")[::2] for entry in entries)
    return {}


def early_starts(job):
    """The processes that work ahead for the job. Their daemon inherits the variable too."""
    found = [(int(each.name), variables_of(each.name)) for each in Path("/proc").glob("[0-9]*")]
    return [
        pid
        for pid, variables in found
        if variables.get("CUBIND_EARLY_FOR") == str(job.process.pid)
        and "CUBIND_PROVISIONAL" not in variables
    ]


def workers_of(daemon):
    lists = Path(f"/proc/{daemon}/task").glob("*/children")
    return [int(pid) for each in lists for pid in each.read_text().split()]


def do(job, line):
    job.resume(line)
    assert job.next_report() == "done"


def finish(job):
    job.resume()
    outcome = job.finish()
    assert outcome.warnings == []
    return outcome.value


def successor_of(early, sandbox):
    wait_until(lambda: early not in sandbox.daemons(), "the provisional daemon to exit")
    [daemon] = sandbox.daemons()
    return daemon


@pytest.mark.parametrize(
    ("triton", "engine", "used"),
    [
        ("3.6", "", "triton"),
        ("3.9", "triton", "triton"),
        ("3.6", "auto", "native"),
        ("3.6", "native", "native"),
    ],
)
def test_the_first_kernel_finds_a_worker_of_its_engine(start, sandbox, triton, engine, used):
    job = start(triton=triton, env={"CUBIND_ENGINE": engine})
    [daemon] = sandbox.daemons()
    [worker] = workers_of(daemon)
    assert finish(job) == used
    assert (sandbox.daemons(), workers_of(daemon)) == ([daemon], [worker])
    assert sandbox.stats()["compiles"] == 1


@pytest.mark.parametrize(
    ("triton", "runs_already"), [("3.6", False), ("3.6", True), ("3.2", False)]
)
def test_the_job_does_not_hash_triton(start, sandbox, triton, runs_already):
    if runs_already:
        sandbox.run("doctor", check=False)
    job = start(triton=triton)
    do(job, "from cubind._triton import installation")
    do(job, "opened = []; sys.addaudithook(lambda e, a: e == 'open' and opened.append(a[0]))")
    do(job, "installation.fingerprint()")
    do(job, "assert not [path for path in opened if 'libtriton' in str(path)]")
    assert (sandbox.stats()["value_hits"], sandbox.stats()["claims"]) == (1, 0)


@pytest.mark.parametrize("triton", ["3.2", "3.6", "3.9"])
def test_the_job_does_not_build_cuda_utils(start, gpu, triton):
    job = start(triton=triton, env={"TRITON_LIBCUDA_PATH": gpu["LD_LIBRARY_PATH"]})
    do(job, "run = []; sys.addaudithook(lambda e, a: e == 'subprocess.Popen' and run.append(a[1]))")
    do(job, "nvidia = triton.backends.backends['nvidia'].driver.__init__.__globals__")
    do(job, "assert nvidia['CudaUtils']().load_binary")
    do(job, "assert not [command for command in run if '-shared' in command], run")


def test_jobs_that_start_together_share_one_early_start_for_each_cache(start, sandbox, gpu):
    compiler, log = sandbox.root / "cc", sandbox.root / "builds"
    compiler.write_text(f"#!/bin/sh\necho >>{log}\nwhile [ -e {log} ]; do sleep 0.1; done\n")
    compiler.chmod(0o755)
    log.touch()
    env = {"CC": compiler, "TRITON_LIBCUDA_PATH": gpu["LD_LIBRARY_PATH"]}
    try:
        start(env=env, waits=False)
        wait_until(lambda: log.read_text() == "\n", "the first job's build")
        assert finish(start(env=env)) == "triton"
        assert log.read_text() == "\n"
        start(env=env | {"CUBIND_CACHE_DIR": sandbox.root / "other"}, waits=False)
        wait_until(lambda: log.read_text() == "\n\n", "a build for the other cache")
    finally:
        log.unlink()


def test_a_failed_build_leaves_no_files(start, sandbox, gpu):
    compiler = sandbox.root / "cc"
    compiler.write_text(f"#!/bin/sh\ntouch {compiler}.ran\nexit 1\n")
    compiler.chmod(0o755)
    (temporary := sandbox.root / "temporary").mkdir()
    env = {"CC": compiler, "TMPDIR": temporary, "TRITON_LIBCUDA_PATH": gpu["LD_LIBRARY_PATH"]}
    job = start(env=env)
    assert compiler.with_suffix(".ran").exists()
    assert not list(temporary.iterdir())
    assert finish(job) == "triton"


def test_the_job_gets_no_child_or_driver_and_its_children_start_nothing(start):
    job = start(waits=False)
    do(job, "assert not open(f'/proc/self/task/{os.getpid()}/children').read()")
    do(job, "assert 'libcuda' not in open('/proc/self/maps').read()")
    do(job, "assert subprocess.getoutput('echo $CUBIND_EARLY_START') == '0'")
    assert finish(job) == "triton"


@pytest.mark.parametrize("waits", [True, False], ids=["after the early start", "during it"])
def test_a_script_may_name_its_shared_tier_after_its_imports(start, sandbox, waits):
    tier = sandbox.root / "tier"
    tier.mkdir()
    job = start(waits=waits)
    do(job, f"os.environ['CUBIND_REMOTE'] = 'file://{tier}'")
    assert finish(job) == "triton"
    wait_until(lambda: sandbox.stats()["remote_uploads"], "the kernel's upload")
    wait_until(lambda: not early_starts(job) and len(sandbox.daemons()) == 1, "one daemon")
    assert sandbox.stats()["compiles"] == 1


@pytest.mark.parametrize(
    ("env", "change"),
    [
        ({"CUBIND_CACHE_SIZE": "1GiB"}, "del os.environ['CUBIND_CACHE_SIZE']"),
        ({"CUBIND_CACHE_SIZE": "1GiB"}, "os.environ['CUBIND_CACHE_SIZE'] = '2GiB'"),
        ({}, "os.environ['CUDA_HOME'] = os.getcwd()"),
        ({}, "os.umask(os.umask(0) ^ 0o020)"),
        ({}, "os.environ.update(CUBIND_TENANT='a', CUBIND_STRICT='1')"),
    ],
    ids=["unset", "changed", "tools", "umask", "strict"],
)
def test_the_daemon_gives_way_to_other_settings(start, sandbox, env, change):
    job = start(QUICK_SCRIPT, env)
    [early] = sandbox.daemons()
    do(job, change)
    assert finish(job) == "made"
    assert "CUBIND_PROVISIONAL" not in variables_of(successor_of(early, sandbox))


def test_it_gives_way_to_a_key_that_the_script_has_written(start, sandbox):
    tier, key = sandbox.root / "tier", sandbox.root / "key"
    tier.mkdir()
    key.write_text("an-old-key-of-enough-length")
    job = start(QUICK_SCRIPT, {"CUBIND_REMOTE": f"file://{tier}", "CUBIND_REMOTE_KEY_FILE": key})
    [early] = sandbox.daemons()
    key.write_text("a-new-key-of-enough-length")
    assert finish(job) == "made"
    assert successor_of(early, sandbox) != early


def test_every_documented_variable_of_the_daemon_is_compared(jobs, sandbox):
    table = (Path(__file__).parents[2] / "docs/reference/variables.md").read_text()
    cells = re.findall(r"^\| (.*?) \| (?:Daemon|Both) \|", table, re.M)
    names = set(re.findall(r"`(\w+)`", " ".join(cells))) - {"LISTEN_FDS", "LISTEN_PID"}
    # These count only with a tier on S3.
    names = {name for name in names if not name.startswith("AWS_")}
    assert {"CUBIND_REMOTE", "CUDA_HOME"} <= names
    code = """
        import contextlib, cubind
        from cubind._client import CallFailed, Client
        def find_with(name, value):
            before = dict(os.environ)
            os.environ[name] = value
            with contextlib.suppress(CallFailed):  # The daemon may refuse the value.
                Client().find(b"key")
            os.environ.clear(), os.environ.update(before)
        for name in iter(input, ""):
            find_with("CUBIND_EARLY_FOR", str(os.getpid()))
            report("started"), input()
            find_with(name, "/absent")
            report("done")
    """
    job = jobs.start(code)
    for name in sorted(names):
        job.resume(name)
        assert job.next_report() == "started"
        [early] = sandbox.daemons()
        do(job, "")
        wait_until(lambda early=early: early not in sandbox.daemons(), f"it to yield to {name}")
        sandbox.run("stop")


def test_other_variables_and_folders_do_not_matter(start, sandbox):
    job = start(QUICK_SCRIPT)
    daemons = sandbox.daemons()
    do(job, "os.environ.update(RANK='3', CUBIND_JOB='a', AWS_REGION='b'); os.chdir('home')")
    assert finish(job) == "made"
    assert sandbox.daemons() == daemons and sandbox.stats()["claims"] == 1


def test_an_adopted_daemon_outlives_its_job_and_keeps_its_settings(start, sandbox):
    assert finish(start(QUICK_SCRIPT)) == "made"
    [daemon] = sandbox.daemons()
    other = start(QUICK_SCRIPT, {"CUBIND_TENANT": "a"})
    other.resume()
    assert "was started without your CUBIND_TENANT" in other.finish().warnings[0]
    assert sandbox.daemons() == [daemon]


def test_ranks_that_set_variables_late_share_one_new_daemon(start, sandbox):
    ranks = [start(QUICK_SCRIPT, {"LOCAL_RANK": rank}) for rank in range(6)]
    [early] = sandbox.daemons()
    for rank in ranks:
        do(rank, "os.environ['CUBIND_CACHE_SIZE'] = '1GiB'")
    for rank in ranks:
        rank.resume()
    assert [(each.value, each.warnings) for each in (rank.finish() for rank in ranks)] == [
        ("made", [])
    ] * 6
    assert variables_of(successor_of(early, sandbox))["CUBIND_CACHE_SIZE"] == "1GiB"
    assert (sandbox.stats()["claims"], sandbox.stats()["value_hits"]) == (1, 5)


@pytest.mark.parametrize("env", [{}, {"CUBIND_CACHE_SIZE": "1GiB"}], ids=["same", "other"])
def test_a_child_may_connect_first(start, sandbox, env):
    job = start(QUICK_SCRIPT)
    [early] = sandbox.daemons()
    child = "import cubind; cubind.get_or_compute('key', lambda: b'of the child')"
    do(job, f"import subprocess; os.environ.update({env})")
    do(job, f"subprocess.check_call([sys.executable, '-c', {child!r}])")
    assert finish(job) == "of the child"
    wait_until(lambda: len(sandbox.daemons()) == 1, "one daemon")
    assert (sandbox.daemons() == [early]) == (not env)


@pytest.mark.parametrize("method", ["Compile", "Claim", "Store"])
def test_it_gives_way_to_a_client_of_an_earlier_release(start, sandbox, method):
    """Such a client never calls Adopt. It starts its own daemon after UNAVAILABLE."""
    job = start(QUICK_SCRIPT)
    [early] = sandbox.daemons()
    [address] = sandbox.runtime.rglob("daemon.sock")
    client = Client(f"unix:{address}")
    with client.channel:
        if method == "Claim":
            call = client.claim(b"other")
            with pytest.raises(grpc.RpcError):
                next(call)
        else:
            call = client.start(method)
        assert refusal(call).startswith("unavailable: ")
    do(job, "os.environ['CUBIND_TENANT'] = 'a'")
    assert finish(job) == "made"
    assert variables_of(successor_of(early, sandbox))["CUBIND_TENANT"] == "a"


@pytest.mark.parametrize("how", ["variable", "address", "folder"])
def test_a_cache_that_the_job_does_not_use_stays_untouched(start, sandbox, launch, how):
    env = {"CUBIND_CACHE_DIR": "relative" if how == "folder" else None, "TRITON_CACHE_DIR": None}
    job = start(QUICK_SCRIPT, env)
    [early] = sandbox.daemons()
    if how == "address":
        do(job, f"os.environ['CUBIND_ADDRESS'] = '{launch().address()}'")
    elif how == "variable":
        do(job, f"os.environ['CUBIND_CACHE_DIR'] = '{sandbox.cache}'")
    else:
        do(job, "os.chdir('writable')")
    assert finish(job) == "made"
    successor_of(early, sandbox)
    assert not list(sandbox.home.iterdir()) and not (sandbox.root / "relative").exists()


def test_a_relative_cache_folder_is_the_jobs(start, sandbox):
    # From the root folder, this path would lead into the sandbox too.
    relative = sandbox.root.relative_to("/") / "relative"
    start(QUICK_SCRIPT, {"CUBIND_CACHE_DIR": relative})
    [daemon] = sandbox.daemons()
    assert str(sandbox.root / relative) in Path(f"/proc/{daemon}/cmdline").read_text()


def test_the_daemon_ends_with_a_job_that_never_used_it(start, sandbox):
    job = start(QUICK_SCRIPT)
    # To commands that only look, it is as if no daemon ran.
    assert sandbox.stats()["running"] == 0
    assert "warning" not in sandbox.run("run", "--", "true", env={"CUBIND_TENANT": "a"}).stderr
    assert len(sandbox.daemons()) == 1
    job.resume("os._exit(0)")
    job.process.wait(TIMEOUT_SECONDS)
    wait_until(lambda: not sandbox.daemons(), "the daemon to exit")
    [log] = sandbox.runtime.rglob("daemon.log")
    assert "no job has adopted it" in log.read_text()
    assert not sandbox.cache.exists()


def test_the_daemon_gives_way_to_cubind_serve(start, sandbox):
    job = start(QUICK_SCRIPT)
    with sandbox.start("serve", stderr=subprocess.DEVNULL) as served:
        try:
            wait_until(lambda: sandbox.stats()["running"] or served.poll(), "the served daemon")
            assert finish(job) == "made"
            wait_until(lambda: sandbox.daemons() == [served.pid], "only the served daemon")
        finally:
            served.terminate()


def test_a_frozen_early_start_delays_nothing(start, sandbox):
    job = start(waits=False)
    wait_until(sandbox.daemons, "a daemon")
    [early_start] = early_starts(job)
    deliver(early_start, signal.SIGSTOP)
    try:
        assert finish(job) == "triton"
    finally:
        os.kill(early_start, signal.SIGKILL)


@pytest.mark.parametrize(
    "env",
    [
        {"CUBIND_EARLY_START": "off"},
        {"CUBIND_STRICT": 1},
        {"LOCAL_RANK": 1},
        {"CUBIND_METRICS_ADDRESS": "127.0.0.1:0"},
    ],
)
def test_it_is_not_for_every_job(start, sandbox, env):
    start(QUICK_SCRIPT, env)
    assert not list(sandbox.runtime.iterdir())


def test_with_no_gpu_nothing_starts(start, sandbox, tmp_path):
    (tmp_path / "libcuda.so.1").touch()  # It hides a real driver, and does not load.
    job = start(QUICK_SCRIPT, {"LD_LIBRARY_PATH": tmp_path})
    assert not list(sandbox.runtime.iterdir())
    assert finish(job) == "made"


def test_the_pool_grows_ahead_of_a_tunings_candidates(jobs, sandbox, launch):
    code = """
        import absent_gpu
        from kernels import *
        def pause_at_second(_):
            if (calls := globals().setdefault("calls", [])):
                report("paused"), input()
            calls.append(1)
            return 64
        bench = lambda launch, quantiles: [1.0] * 3
        configs = [triton.Config({}, num_warps=warps) for warps in (1, 2, 4)]
        kernel = triton.heuristics({"BLOCK": pause_at_second})(softmax)
        tuned = triton.autotune(configs, ["n"], do_bench=bench)(kernel)
        tuned[(1,)](absent_gpu.Tensor(), absent_gpu.Tensor(), 100)
    """
    daemon = launch("--workers", "4")
    job = jobs.start(code, env={"CUBIND_ADDRESS": daemon.address()})
    assert job.next_report() == "paused"
    client = daemon.connect()
    client.wait_for("compiles", 1)
    wait_until(lambda: len(daemon.workers()) >= 3, "a worker for each candidate")
    assert client.stats().compiles == 1


@pytest.mark.parametrize(
    "trouble",
    [
        "os.mkdir('gone'), os.chdir('gone'), os.rmdir('../gone'), sys.path.append('')",
        "sys.addaudithook(lambda event, _: event == 'subprocess.Popen' and 1 / 0)",
    ],
    ids=["deleted folder", "no subprocesses"],
)
def test_an_import_never_fails_for_it(jobs, sandbox, trouble):
    (sandbox.root / "triton.py").touch()
    outcome = jobs.run(f"{trouble}; import triton; report(1)")
    assert outcome.value == 1


def test_asking_for_workers_leaves_no_connection_open(jobs):
    code = """
        sys.modules["torch"] = None  # Triton would spend seconds on importing it.
        import absent_gpu
        from kernels import *
        def open_files_after(factor):
            bench = lambda launch, quantiles: [1.0] * 3
            configs = [triton.Config({"FACTOR": factor}, num_warps=warps) for warps in (1, 2)]
            triton.autotune(configs, ["n"], do_bench=bench)(scale)[(1,)](absent_gpu.Tensor(), 100)
            return len(os.listdir("/proc/self/fd"))
        report([open_files_after(factor) for factor in range(8)])
    """
    counts = jobs.value(code)
    # The pool may grow to a connection for each candidate, and one for the workers.
    assert counts[-1] - counts[0] <= 3, counts
