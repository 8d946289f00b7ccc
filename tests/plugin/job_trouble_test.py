"""A job finishes whatever happens to the daemon, and wherever it runs."""

import shutil
import signal
import socket
import subprocess

import pytest
from jobs_rig import python_with, triton_package
from library.support import serving
from privileges import unshared
from sandbox import deliver, wait_until
from stalled_storage import StalledStorage

TWO_HALVES = """
    from kernels import *
    report(engine(scaled(2)))
    input()
    built = [scaled(factor) for factor in (2, 3, 4)]
    report([[digest(k) for k in built], [engine(k) for k in built]])
"""
ONE = "from kernels import *; report(engine(scaled()))"


@pytest.fixture
def named_daemon(sandbox):
    """The variables for a daemon that no client would start again, and its process."""
    path = sandbox.root / "named.sock"
    with sandbox.start("serve", "--listen", f"unix:{path}", stderr=subprocess.DEVNULL) as daemon:
        wait_until(path.exists)
        yield {"CUBIND_ADDRESS": f"unix:{path}", "CUBIND_PING_TIMEOUT_MS": 1000}, daemon
        daemon.kill()


@pytest.mark.parametrize("fault", ["absent", signal.SIGKILL, signal.SIGSTOP])
def test_the_job_warns_once_and_finishes(jobs, named_daemon, fault):
    env, daemon = named_daemon
    if fault == "absent":
        daemon.kill()
        daemon.wait()
    job = jobs.start(TWO_HALVES, env=env | {"PYTHONWARNINGS": "error::UserWarning"})
    assert job.next_report() == ("job" if fault == "absent" else "triton")
    if fault != "absent":
        deliver(daemon.pid, fault)
    stock = jobs.start(TWO_HALVES, plugin=False)
    job.resume(), stock.resume()
    outcome = job.finish()
    assert outcome.value == stock.finish().value
    [warning] = outcome.warnings
    assert "compiles by itself" in warning


def test_the_pause_between_tries_doubles_until_the_daemon_answers(jobs):
    code = """
        from cubind import _daemon
        now = 0
        _daemon.time = type("Clock", (), {"monotonic": lambda: now})
        def fail(client):
            raise OSError("no answer")
        def pause():
            global now
            began = now
            try:
                _daemon.call(fail)
            except _daemon.Unavailable:
                while not _daemon.is_available():
                    now += 1
            return now - began
        report([pause(), pause(), _daemon.find(b"key"), pause()])
    """
    assert jobs.run(code).value == [60, 120, None, 60]


def test_a_front_end_with_effects_runs_once_though_the_daemon_fails(jobs, named_daemon):
    code = """
        import signal
        from kernels import *
        values = [7, 5]
        @triton.constexpr_function
        def take():
            [os][0].kill(int(os.environ["DAEMON"]), signal.SIGKILL)  # Triton refuses `os.kill`.
            return [values][0].pop()
        @triton.jit
        def kernel(p):
            tl.store(p, take())
        report(["constant 5 " in build(kernel, "*i32").asm["ttir"], values])
    """
    env, daemon = named_daemon
    outcome = jobs.run(code, env=env | {"DAEMON": daemon.pid})
    assert outcome.value == [True, [7]] and len(outcome.warnings) == 1


def test_a_default_daemon_that_is_killed_is_started_again(jobs):
    job = jobs.start(TWO_HALVES)
    job.next_report()
    jobs.sandbox.kill_daemons()
    job.resume()
    assert job.finish().value[1] == ["triton"] * 3


def assembler_that(sandbox, action):
    """The real ptxas, which first does `action` if a worker runs it."""
    script = sandbox.root / "ptxas"
    script.write_text(f"""#!/bin/sh
        if [ "$1" != --version ] && [ -z "$HOME" ]; then {action}; fi
        exec {triton_package("3.6")}/backends/nvidia/bin/ptxas "$@"
    """)
    script.chmod(0o755)
    return {"TRITON_PTXAS_PATH": script}


def test_the_daemon_killed_during_a_compile(jobs, named_daemon):
    env, daemon = named_daemon
    entered = jobs.sandbox.writable / "entered"
    job = jobs.start(ONE, env=env | assembler_that(jobs.sandbox, f"echo >{entered}; sleep 600"))
    wait_until(entered.exists)
    daemon.kill()
    outcome = job.finish()
    assert outcome.value == "job" and len(outcome.warnings) == 1


@pytest.mark.parametrize("raised", ["KeyboardInterrupt", "TimeoutError", "KeyError"])
def test_what_a_signal_handler_raises_during_a_compile_reaches_the_job(jobs, raised):
    code = f"""
        import signal
        from kernels import *
        def handle(*_):
            raise {raised}
        signal.signal(signal.SIGINT, handle)
        try:
            scaled()
        except {raised}:
            report("interrupted")
    """
    entered = jobs.sandbox.writable / "entered"
    job = jobs.start(code, env=assembler_that(jobs.sandbox, f"echo >{entered}; sleep 600"))
    wait_until(entered.exists)
    job.process.send_signal(signal.SIGINT)
    job.process.wait(60)
    outcome = job.finish()
    assert (outcome.value, outcome.warnings) == ("interrupted", [])


def test_a_daemon_on_a_stalled_file_system(jobs, sandbox):
    storage = StalledStorage(sandbox)
    storage.begin("open", ".entry")
    with sandbox.start("serve", env=storage.env, stderr=subprocess.DEVNULL) as daemon:
        try:
            wait_until(lambda: sandbox.stats()["running"])
            outcome = jobs.run(ONE, env={"CUBIND_PING_TIMEOUT_MS": 2000})
        finally:
            daemon.kill()
    [warning] = outcome.warnings
    assert outcome.value == "job" and "stuck" in warning


@pytest.mark.parametrize("action", ["kill -KILL $PPID", "exit 3", "exit 255"])
def test_trouble_that_only_a_worker_has_does_not_fail_the_job(jobs, action):
    outcome = jobs.run(ONE, env=assembler_that(jobs.sandbox, action))
    assert outcome.value == "job" and len(outcome.warnings) == 1


def test_a_worker_that_has_lost_its_folder_does_not_fail_the_job(jobs, sandbox):
    job = jobs.start(TWO_HALVES)
    job.next_report()
    [log] = sandbox.runtime.rglob("stderr")
    shutil.rmtree(log.parent)
    job.resume()
    outcome = job.finish()
    assert outcome.value[1] == ["triton"] * 3 and outcome.warnings == []


def test_a_program_that_embeds_python_is_not_run_as_a_worker(jobs, sandbox):
    program = sandbox.writable / "server"
    program.write_text('#!/bin/sh\ntouch "$0.ran"\n')
    program.chmod(0o755)
    assert jobs.run(f"sys.executable = '{program}'; {ONE}").value == "job"
    assert not program.with_suffix(".ran").exists()


def test_an_option_that_cannot_travel_does_not_fail_the_job(jobs):
    outcome = jobs.run(ONE.replace("scaled()", "scaled(options={'num_stages': tl.constexpr(2)})"))
    assert outcome.value == "job" and len(outcome.warnings) == 1


def test_a_crash_of_triton_becomes_an_exception(jobs):
    code = """
        import cubind
        from kernels import *
        try:
            scaled()
        except cubind.CompilerCrashed as error:
            report(str(error))
    """
    action = "echo last words >>/proc/$PPID/fd/2; kill -SEGV $PPID"
    message = jobs.value(code, env=assembler_that(jobs.sandbox, action))
    assert "scale" in message and "signal 11" in message and "last words" in message


def test_it_works_after_fork_beside_torch_and_grpc(jobs):
    code = """
        import multiprocessing, torch, grpc
        from kernels import *
        server = grpc.server(None)
        def work(factor):
            return engine(scaled(factor))
        work(2)
        with multiprocessing.get_context("fork").Pool(3) as pool:
            report([*pool.map(work, [2, 3, 3, 4]), work(5)])
    """
    assert jobs.value(code) == ["triton"] * 5
    assert jobs.sandbox.stats()["compiles"] == 4


@pytest.mark.parametrize("home", [None, "/proc/no/such/home"])
def test_it_needs_no_home_and_no_user_name(jobs, sandbox, home):
    nameless = unshared("--user", "--map-user=54321", "--map-group=54321")
    code = f"""
        import torch
        from torch._inductor.runtime.cache_dir_utils import cache_dir
        assert os.getuid() == 54321 and os.path.isdir(cache_dir())
        {ONE}
    """
    unset = dict.fromkeys(["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUBIND_CACHE_DIR"])
    assert jobs.value(code, env=unset | {"HOME": home}, wrapper=nameless) == "triton"
    assert not (sandbox.root / "~").exists()


def test_a_job_shaped_like_vllm(jobs, triton):
    code = """
        import absent_gpu
        from kernels import *
        from triton.runtime.cache import FileCacheManager

        class PerProcess(FileCacheManager):
            def __init__(self, key, override=False, dump=False):
                self.key, self.lock_path = key, "unused"
                self.cache_dir = f"{os.environ['TRITON_CACHE_DIR']}_own/{key}"
                os.makedirs(self.cache_dir, exist_ok=True)

        hooked, places = [], []
        triton.knobs.runtime.jit_post_compile_hook = lambda **event: hooked.append(event["fn"].name)
        base = os.environ["TRITON_CACHE_DIR"]
        for factor, folder in enumerate(["start", "later", "managed"]):
            os.environ["TRITON_CACHE_DIR"] = f"{base}/{folder}"
            if folder == "managed":
                os.environ["TRITON_CACHE_MANAGER"] = "__main__:PerProcess"
            kernel = scale[(1,)](absent_gpu.Tensor(), 100, factor + 2)
            cubin = kernel.metadata_group["scale.cubin"]
            assert open(cubin, "rb").read() == kernel.kernel
            places.append([cubin.split("/")[-3], engine(kernel)])
        report([places, hooked, len(absent_gpu.launches)])
    """
    places = [[folder, "triton"] for folder in ("start", "later", "managed_own")]
    for rank in jobs.together(2, code, triton=triton):
        assert rank.value == [places, ["scale"] * 3, 3]
    assert jobs.sandbox.stats()["compiles"] == 3


def test_a_daemon_over_tcp_serves_the_triton_that_it_was_given(jobs, sandbox):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    env = {"CUBIND_TRITON_PYTHON": python_with("3.6")}
    with sandbox.start("serve", "--listen", address, env=env, stderr=subprocess.PIPE) as daemon:
        assert any("listening on" in line for line in daemon.stderr)
        given, other = (
            jobs.run(ONE, env={"CUBIND_ADDRESS": address}, triton=name) for name in ("3.6", "3.9")
        )
        daemon.kill()
    assert (given.value, given.warnings) == ("triton", [])
    assert (other.value, other.warnings) == ("job", [])


def test_jobs_of_other_identities_on_a_system_daemon(jobs, sandbox):
    ptxas = triton_package("3.6") / "backends/nvidia/bin/ptxas"
    config = f'triton_python: "{python_with("3.6")}" ptxas: "{ptxas}"'
    for role in "read", "compile":
        (sandbox.root / role).write_text(f"the-token-that-may-{role}")
        config += f' grant {{ token_file: "{role}" role: "{role}" }}'
    (sandbox.root / "config").write_text(config)
    address = f"unix:{sandbox.root}/system.sock"
    own_copy = {"TRITON_PTXAS_PATH": shutil.copy(ptxas, sandbox.home)}

    def run(role, ptxas, code=ONE):
        outcome = jobs.run(code, env={"CUBIND_ADDRESS": address, "CUBIND_TOKEN_FILE": role} | ptxas)
        return outcome.value, len(outcome.warnings)

    with serving(sandbox, address, "--config", "config"):
        assert run("read", own_copy) == ("job", 1)
        assert run("compile", own_copy) == run("read", own_copy) == ("triton", 0)
        # A kernel that a job compiles under a claim gets a random hash.
        unlisted = assembler_that(sandbox, "true"), "from kernels import *; report(scaled().hash)"
        assert run("compile", *unlisted) == run("compile", *unlisted)
        assert sandbox.stats({"CUBIND_ADDRESS": address})["compiles"] == 1
