"""Inductor's kernels compile side by side in the daemon, and ranks hold their pools back."""

import signal

import pytest

PRELUDE = """
    from inductor_kernels import *
"""


def values(value, *blocks):
    return [f"{value:e}> : tensor<{block}xf32>" for block in blocks]


@pytest.fixture
def neighbour(jobs, sandbox):
    """Another rank. Its PyTorch is empty, so that it starts at once."""
    torch = sandbox.root / "empty/torch"
    torch.mkdir(parents=True)
    for name in ("__init__.py", "_dynamo.py"):
        (torch / name).touch()
    job = jobs.start(
        "import torch._dynamo; report('ready'); input(); report(0)", path=[torch.parent]
    )
    assert job.next_report() == "ready"
    return job


@pytest.fixture
def gated(launch, gate, neighbour):
    """The variables for a daemon with four workers, whose compiles all wait at the gate."""
    daemon = launch("--workers", "4")
    return daemon, {"CUBIND_ADDRESS": daemon.address()} | gate.env


def test_a_graphs_kernels_compile_at_once_and_without_a_pool(jobs, gate, gated, triton):
    code = """
    kernels = load({"value": 1.0, "blocks": [64, 128]}, {"value": 2.0}, {"value": 3.0})
    report([list(map(stored_values, kernels)), has_pool()])
    """
    daemon, env = gated
    job = jobs.start(PRELUDE + code, triton=triton, env=env)
    gate.wait_for_entry(4)
    gate.open()
    outcome = job.finish()
    assert outcome.value == [[values(1, 64, 128), values(2, 64), values(3, 64)], False]
    assert outcome.warnings == []
    stats = jobs.sandbox.stats(env=env)
    assert (stats["compiles"], stats["kernel_hits"]) == (4, 0)


def test_kernels_compile_at_once_if_only_their_ir_is_stored(jobs, gate, gated):
    code = """
    report(len(load({"value": 1.0}, {"value": 2.0}, {"value": 3.0})))
    """
    daemon, env = gated
    # Another assembler changes the kernels' keys, but not those of their IR.
    assert jobs.value(PRELUDE + code, env={"CUBIND_ADDRESS": daemon.address()}) == 3
    job = jobs.start(PRELUDE + code, env=env)
    gate.wait_for_entry(3)
    gate.open()
    assert job.finish().value == 3


def test_a_signal_ends_the_wait_and_the_job(jobs, gate, gated):
    code = """
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        load({"value": 1.0}, {"value": 2.0})
    except KeyboardInterrupt:
        report("interrupted")
    """
    job = jobs.start(PRELUDE + code, env=gated[1])
    gate.wait_for_entry(2)
    job.process.send_signal(signal.SIGINT)
    assert job.finish().value == "interrupted"


SEARCH = """
    import math
    [tuner] = load({"value": 1.0, "refused": 32})
    timed = []
    def bench(launcher):
        timed.append([launcher.config.kwargs["XBLOCK"], launcher.config.num_warps])
        return 1 + abs(math.log2(timed[-1][0] / 256)) + abs(timed[-1][1] - 4)
    tuner.bench, tuner.save_cache_hook = bench, None
    report("loaded"), input()
    best = tuner._coordinate_descent_tuning(tuner.launchers[0]).config
    try:
        load({"value": 2.0, "blocks": [64, 32, 128], "refused": 32})
    except Exception as error:
        report([best.kwargs["XBLOCK"], best.num_warps, timed, "is refused" in str(error)])
"""


def test_coordinate_descent_compiles_ahead_and_takes_stocks_steps(jobs, gate, gated, triton):
    gate.open()
    stock = jobs.start(PRELUDE + SEARCH, triton=triton, plugin=False)
    ours = jobs.start(PRELUDE + SEARCH, triton=triton, env=gated[1])
    assert stock.next_report() == ours.next_report() == "loaded"
    gate.script.with_suffix(".open").unlink()
    stock.resume(), ours.resume()
    gate.wait_for_entry(4)  # The first kernel, and the three of its neighbours that compile.
    gate.open()
    expected = stock.finish().value
    assert expected[:2] == [256, 4] and expected[3]
    assert ours.finish().value == expected


def test_a_pool_that_forks_from_the_job_imports_no_front_end_early(jobs):
    """Triton's front end copies functions as it is imported, and would miss the job's patches."""
    code = """
    from torch._inductor.async_compile import pre_fork_setup
    pre_fork_setup()
    report("triton.experimental.gluon" in sys.modules)
    """
    assert [jobs.value(PRELUDE + code, plugin=each) for each in (False, True)] == [False, False]


def test_a_job_may_have_a_path_as_its_first_argument(jobs):
    code = """
    import pathlib
    sys.argv[0] = pathlib.Path(sys.argv[0])
    from cubind._report import warn
    from torch._inductor.async_compile import pre_fork_setup
    pre_fork_setup(), warn("a warning")
    report(0)
    """
    assert len(jobs.run(code).warnings) == 1


def test_a_process_that_is_left_alone_compiles_through_its_pool(jobs, neighbour, triton):
    code = """
    maybe_warm_pool()
    report(has_pool()), input()
    maybe_warm_pool()
    started = has_pool()
    AsyncCompile.wait_pool_ready()
    kernels = load({"value": 1.0, "blocks": [64, 128]}, {"value": 2.0})
    from cubind._inductor import neighbours
    report([started, list(map(stored_values, kernels)), neighbours.exist()])
    """
    job = jobs.start(PRELUDE + code, triton=triton)
    assert job.next_report() is False
    neighbour.resume(), neighbour.finish()
    job.resume()
    outcome = job.finish()
    assert outcome.value == [True, [values(1, 64, 128), values(2, 64)], False]
    assert (outcome.warnings, jobs.sandbox.stats()["compiles"]) == ([], 3)


def test_a_pool_compiles_nothing_while_the_job_has_other_knobs(jobs, triton):
    code = """
    def has_lines(value):
        [tuner] = load({"value": value})
        return ".loc" in tuner.compile_results[0].kernel.asm["ptx"]

    AsyncCompile.wait_pool_ready()
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    seen = [has_lines(1.0), AsyncCompile.use_process_pool()]
    del os.environ["TRITON_DISABLE_LINE_INFO"]
    report([*seen, has_lines(2.0), AsyncCompile.use_process_pool()])
    """
    assert jobs.value(PRELUDE + code, triton=triton) == [False, False, True, True]


def test_a_strict_job_starts_no_pool(jobs):
    code = """
    try:
        load({"value": 1.0})
    except Exception as error:
        report(["NotCached" in repr(error), has_pool()])
    """
    assert jobs.value(PRELUDE + code, env={"CUBIND_STRICT": 1}) == [True, False]


def test_a_job_can_choose_its_temporary_folder_after_its_imports(jobs, sandbox):
    code = """
    import tempfile, torch._dynamo
    os.environ["TMPDIR"] = os.getcwd()
    report(tempfile.gettempdir())
    """
    assert jobs.value(code) == str(sandbox.root)


def test_the_pool_starts_when_it_is_needed(jobs, neighbour, triton):
    code = """
    import time
    from unittest import mock
    from torch._inductor.async_compile import shutdown_compile_workers

    def pool_after(*sources):
        load(*sources)
        maybe_warm_pool()
        return has_pool()

    seen = [pool_after({"value": 1.0})]
    AsyncCompile.warm_pool()
    seen.append(has_pool())
    shutdown_compile_workers()
    seen.append(pool_after({"value": 2.0}))
    # The clock stands for a graph with hundreds of kernels.
    with mock.patch.object(time, "thread_time", lambda: time.process_time() + 1000):
        seen.append(pool_after({"value": 3.0}))
    report(seen)
    """
    assert jobs.value(PRELUDE + code, triton=triton) == [False, True, False, True]


@pytest.mark.parametrize(
    "cause",
    [
        "import triton; own = triton.compile; triton.compile = lambda *a, **k: own(*a, **k)",
        "torch._inductor.config.worker_start_method = 'fork'",
    ],
    ids=["wrapper", "fork"],
)
def test_the_pool_starts_at_once_if_it_cannot_wait(jobs, neighbour, cause):
    code = f"""
    {cause}
    maybe_warm_pool()
    report(has_pool())
    """
    assert jobs.value(PRELUDE + code)


def test_without_a_daemon_the_pool_starts_after_the_first_kernel(jobs, neighbour, sandbox):
    code = """
    report([stored_values(load({"value": 1.0}, {"value": 2.0})[0]), has_pool()])
    """
    env = {"CUBIND_ADDRESS": f"unix:{sandbox.root}/nothing"}
    assert jobs.run(PRELUDE + code, env=env).value == [values(1, 64), True]


def test_one_assembler_serves_a_job_whether_its_graphs_compile_or_not(jobs, neighbour, triton):
    code = """
    AsyncCompile.wakeup()
    before = os.environ.get("TRITON_PTXAS_PATH")
    load({"value": 1.0})
    report([before, os.environ.get("TRITON_PTXAS_PATH")])
    """
    before, after = jobs.value(PRELUDE + code, triton=triton)
    assert before == after


@pytest.mark.parametrize("compiler", ["daemon", "job"])
def test_a_kernel_with_a_long_name_needs_no_launcher_module(jobs, neighbour, triton, compiler):
    code = f"""
    from pathlib import Path
    from cubind._triton import in_daemon
    in_daemon._HAS_WORKER = {compiler == "daemon"}
    torch._inductor.config.use_static_triton_launcher = True
    def describe(length):
        [tuner] = load(dict(value=1.0, name="k" * length))
        kernel = tuner.compile_results[0].kernel
        if path := getattr(kernel, "cubin_path", None):
            assert Path(path).read_bytes()[1:4] == b"ELF"
            folder = Path(path).parent
            [marker] = folder.parent.glob(f".cubind-copies/{{folder.name}}.*")
            size = sum(file.stat().st_size for file in folder.glob("k*"))
            assert int(marker.suffix[1:]) == size
            return len(list(folder.glob("*.cubin")))
    report([describe(length) for length in (150, 151, 234, 235)])
    """
    outcome = jobs.run(PRELUDE + code, triton=triton)
    # PyTorch 2.16 needs no copy of the binary, since it looks under the shortened name.
    assert outcome.value == ([1, 1, 1, 1] if triton == "3.9" else [1, 2, 2, None])
    assert outcome.warnings == []


def test_a_large_graph_gets_more_workers_only_if_a_pool_will_feed_them(jobs, neighbour):
    code = """
    import functools
    from cubind._inductor.compile_ahead import _workers_for
    torch._inductor.config.compile_threads = 16
    def workers(nodes):
        chain = lambda x: functools.reduce(lambda x, _: x.sin(), range(nodes), x)
        return _workers_for(torch.fx.symbolic_trace(chain))
    report([workers(nodes) for nodes in (1, 160, 1000)]), input()
    report([workers(nodes) for nodes in (1, 160, 1000)])
    """
    job = jobs.start(PRELUDE + code)
    assert job.next_report() == [4, 4, 4]
    neighbour.resume(), neighbour.finish()
    job.resume()
    assert job.finish().value == [4, 10, 16]


TEMPLATES = """
    import contextlib, math
    from unittest import mock
    from torch._inductor import select_algorithm
    from torch._inductor.runtime import benchmarking
    from triton.runtime.errors import OutOfResources
    import torch

    # The GPU will be done at `now`. The host has waited until `waited`, with its core busy or not.
    clock = SimpleNamespace(now=0.0, waited=0.0, busy=0.0)
    def synchronize():
        clock.busy, clock.waited = clock.busy + clock.now - clock.waited, clock.now

    class Event:
        def __init__(self, blocking=False, **_): self.is_blocking = blocking
        def record(self):
            self.time = clock.now
            return self
        def elapsed_time(self, end): return end.time - self.time
        def synchronize(self):
            if self.is_blocking:
                clock.waited = self.time
    stream = SimpleNamespace(query=lambda: clock.waited == clock.now, record_event=Event.record)

    class TritonTemplateCaller:
        def __init__(self, milliseconds): self.milliseconds, self.launches = milliseconds, 0
        def hash_key(self): return "choice"
        def launch(self):
            if isinstance(self.milliseconds, Exception):
                raise self.milliseconds
            self.launches += 1
            clock.now += self.milliseconds
        def benchmark(self, *_, out):
            return benchmarking.InductorBenchmarker().benchmark_gpu(self.launch)

    selector = select_algorithm.AlgorithmSelectorCache
    arguments = mock.Mock()
    arguments.get_benchmark_tensors().unpack = lambda: ([], mock.Mock())

    def timed(*milliseconds, shape="[('cuda', 8)]"):
        choices = list(map(TritonTemplateCaller, milliseconds))
        interface = mock.Mock(Event=Event, synchronize=synchronize)
        with (
            mock.patch.multiple(
                torch.cuda,
                Event=Event,
                synchronize=synchronize,
                current_stream=lambda: stream,
                is_initialized=lambda: clock.now > 0,
            ),
            mock.patch.object(torch, "empty"),
            mock.patch.multiple(
                benchmarking.InductorBenchmarker,
                L2_cache_size=4,
                get_device_cache_size=lambda *_: 4,
                create=True,
            ),
            mock.patch.multiple(
                benchmarking,
                get_interface_for_device=lambda _: interface,
                _normalize_gpu_device_type=lambda _: "cuda",
                create=True,
            ),
        ):
            run = lambda choices: selector.benchmark_choices(choices, arguments)
            timings = selector().lookup(choices, "mm", shape, run)
        return [[f"{timings[each]:.2f}", each.launches] for each in choices]
"""


def test_hopeless_templates_are_timed_briefly(jobs, triton):
    code = PRELUDE + TEMPLATES + "    report(timed(0.2, 0.1, 0.11, 0.2))"
    times = ["0.20", "0.10", "0.11", "0.20"]
    env = {"CUBIND_TUNING": "exhaustive", "TORCHINDUCTOR_FORCE_DISABLE_CACHES": 1}
    raced, exhaustive = jobs.start(code, triton=triton), jobs.start(code, triton=triton, env=env)
    assert exhaustive.finish().value == [[time, 106] for time in times]
    assert raced.finish().value == list(map(list, zip(times, [106, 117, 117, 11], strict=True)))


def test_a_rank_sleeps_while_its_candidates_are_timed(jobs, neighbour, triton):
    code = """
    def busy_and_timings(size):
        clock.now, clock.busy = clock.now + 1, 0  # The model's own kernels are still running.
        timings = timed(0.2, 0.1, shape=f"[('cuda', {size})]")
        report([round(clock.busy), timings])
    busy_and_timings(1), input()
    busy_and_timings(2)
    """
    job = jobs.start(PRELUDE + TEMPLATES + code, triton=triton)
    timings = [["0.20", 106], ["0.10", 117]]
    assert job.next_report() == [0, timings]
    neighbour.resume(), neighbour.finish()
    job.resume()
    assert job.finish().value == [34, timings]


def test_timings_are_shared_if_a_template_is_too_large_for_the_gpu(jobs, triton):
    code = """
    from inductor_rounds import new_round
    def twice(error, shape):
        with new_round():
            timed(error, 0.1, shape=shape)
        with new_round():
            return timed(0.3, 0.2, shape=shape)
    static = "out of resource: triton_mm Required: 262144 Hardware limit:232448 Reducing"
    errors = [OutOfResources(2, 1, "shared memory"), RuntimeError(static), RuntimeError("memory")]
    report([twice(error, f"[('cuda', {n})]") for n, error in enumerate(errors)])
    """
    shared, own = [["inf", 0], ["0.10", 0]], [["0.30", 89], ["0.20", 117]]
    assert jobs.value(PRELUDE + TEMPLATES + code, triton=triton) == [shared, shared, own]
