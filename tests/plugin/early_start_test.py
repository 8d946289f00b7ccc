"""The daemon and its workers start before the job needs them."""

from pathlib import Path

import pytest
from cpp_programs import stand_in_driver
from sandbox import wait_until

IMPORTS_AND_WAITS = """
    import subprocess
    from kernels import *
    child = [sys.executable, "-c", "import os; print(os.environ['CUBIND_EARLY_START'])"]
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        has_driver = "libcuda" in open("/proc/self/maps").read()
        report([subprocess.check_output(child, text=True), has_driver])
    input()
    report(engine(scaled()))
"""


@pytest.fixture(scope="module")
def gpu(tmp_path_factory):
    driver = stand_in_driver(tmp_path_factory.mktemp("driver"), "capability_driver")
    return driver | {"CUBIND_EARLY_START": 1}


def test_the_first_kernel_finds_a_worker_ready(jobs, sandbox, gpu, triton):
    job = jobs.start(IMPORTS_AND_WAITS, triton=triton, env=gpu)
    # The job has no new child, has not loaded the driver, and its children start nothing.
    assert job.next_report() == ["0\n", False]
    wait_until(lambda: sandbox.stats()["workers"] == 1, "a worker")
    assert sandbox.stats()["requests"] == 0
    job.resume()
    outcome = job.finish()
    assert outcome.value == "triton" and outcome.warnings == []
    assert (sandbox.stats()["compiles"], sandbox.stats()["workers"]) == (1, 1)


@pytest.mark.parametrize(
    "env", [{"CUBIND_EARLY_START": ""}, {"CUBIND_STRICT": 1}, {"LOCAL_RANK": 1}]
)
def test_it_is_not_for_every_job(jobs, gpu, env):
    code = "import triton; report(os.environ['CUBIND_EARLY_START'])"
    assert jobs.value(code, env=gpu | env) != "0"
    assert not jobs.sandbox.daemons()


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


def test_a_relative_cache_folder_is_the_jobs(jobs, sandbox, gpu):
    # From the root folder, this path would lead into the sandbox too.
    relative = sandbox.root.relative_to("/") / "relative"
    jobs.value("import triton; report(0)", env=gpu | {"CUBIND_CACHE_DIR": relative})
    [daemon] = wait_until(sandbox.daemons, "a daemon")
    assert str(sandbox.root / relative) in Path(f"/proc/{daemon}/cmdline").read_text()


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
    outcome = jobs.run(f"{trouble}; import triton; report(1)", env={"CUBIND_EARLY_START": 1})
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
