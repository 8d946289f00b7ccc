"""`triton.autotune` on a driver without a GPU, where each job's clock is what the test says."""

import signal

import pytest
from sandbox import wait_until

TUNED = """
    import absent_gpu
    from kernels import *
    timed = []
    def bench(launch, quantiles):
        launch()
        warps = absent_gpu.launches[-1].num_warps
        if os.getenv("PAUSE") and not timed:
            report("timing")
            input()
        timed.append(warps)
        return [abs(warps - int(os.environ["FASTEST"])) + 1.0] * 3
    configs = [triton.Config({"BLOCK": 64 * warps}, num_warps=warps) for warps in (1, 2, 4, 8)]
    tuned = triton.autotune(configs, ["n"], do_bench=bench, cache_results=True)(softmax)
    tuned[(1,)](absent_gpu.Tensor(), absent_gpu.Tensor(), int(os.getenv("N", 100)))
    assert absent_gpu.launches[-1].num_warps == tuned.best_config.num_warps
    report([tuned.best_config.num_warps, timed])
"""


def test_ranks_adopt_the_first_winner_and_never_wait_for_each_other(jobs, triton):
    slow = jobs.start(TUNED, triton=triton, env={"FASTEST": 8, "PAUSE": 1})
    assert slow.next_report() == "timing"
    assert jobs.sandbox.stats()["compiles"] == 4  # Before the first is timed.
    assert jobs.value(TUNED, triton=triton, env={"FASTEST": 2}) == [2, [1, 2, 4, 8]]
    slow.resume()
    assert slow.finish().value == [2, [1, 2, 4, 8]]
    assert jobs.value(TUNED, triton=triton, env={"FASTEST": 1}) == [2, []]
    assert jobs.sandbox.stats()["compiles"] == 4


def test_another_gpu_model_or_key_has_its_own_winner(jobs):
    assert jobs.value(TUNED, env={"FASTEST": 2})[0] == 2
    assert jobs.value(TUNED, env={"FASTEST": 4, "MODEL": "H200"})[0] == 4
    assert jobs.value(TUNED, env={"FASTEST": 8, "N": 101})[0] == 8


def test_candidates_compile_in_parallel(jobs, sandbox, gate):
    jobs.start(TUNED, env={"FASTEST": 2, "TRITON_PTXAS_PATH": gate.path})
    wait_until(lambda: sandbox.stats()["requests"] == 4, "all candidates to be asked for")


INTERRUPTED = """
    import absent_gpu, signal
    from kernels import *
    def time_out(*_):
        raise TimeoutError
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGALRM, time_out)
    bench = lambda launch, quantiles: (launch(), [absent_gpu.launches[-1].num_warps] * 3)[1]
    configs = [triton.Config({"BLOCK": 64}, num_warps=warps) for warps in (2, 1, 4)]
    tuned = triton.autotune(configs, ["n"], do_bench=bench)(softmax)
    launch = lambda: tuned[(1,)](absent_gpu.Tensor(), absent_gpu.Tensor(), 100)
    try:
        launch()
    except (KeyboardInterrupt, TimeoutError) as error:
        report(type(error).__name__)
    input()
    launch()
    report(tuned.best_config.num_warps)
"""


@pytest.mark.parametrize(
    "release, number, raised",
    [("3.6", signal.SIGALRM, "TimeoutError"), ("3.9", signal.SIGINT, "KeyboardInterrupt")],
)
def test_a_signal_ends_the_compiles_and_the_job_can_tune_again(jobs, gate, release, number, raised):
    job = jobs.start(INTERRUPTED, triton=release, env=gate.env)
    wait_until(lambda: jobs.sandbox.stats()["requests"] == 3, "all candidates to be asked for")
    job.process.send_signal(number)
    assert job.next_report() == raised
    gate.open()
    job.resume()
    outcome = job.finish()
    assert (outcome.value, outcome.warnings) == (1, [])


FAILING = """
    import absent_gpu
    from kernels import *
    def winner(kernel, name, values, *arguments):
        ranks = iter(range(100))  # The earlier a candidate, the faster.
        bench = lambda launch, quantiles: (launch(), [next(ranks) + 1.0] * 3)[1]
        configs = [triton.Config({name: value}) for value in values]
        tuned = triton.autotune(configs, [], do_bench=bench)(kernel)
        tuned[(1,)](*arguments)
        return tuned.best_config.kwargs[name]
    x, integers = absent_gpu.Tensor(), absent_gpu.Tensor()
    integers.dtype = tl.int32
    report([
        winner(assembly, "TEXT", ["bogus.b32 $0, $1;", "mov.b32 $0, $1;"], integers),
        winner(checked, "N", [0, 1], x),
        winner(matmul, "BLOCK", [128, 16], x, x, x, 1024, 1024),
    ])
"""


def test_candidates_that_fail_are_skipped(jobs, triton):
    assert jobs.value(FAILING, triton=triton, env={"SHARED": 20000}) == ["mov.b32 $0, $1;", 1, 16]


def test_a_published_winner_that_cannot_run_here_is_passed_over(jobs):
    assert jobs.value(FAILING)[2] == 128
    assert jobs.value(FAILING, env={"SHARED": 20000})[2] == 16


def test_a_candidate_that_failed_for_the_publisher_is_tried_again(jobs):
    assert jobs.value(FAILING, env={"SHARED": 20000})[2] == 16
    assert jobs.value(FAILING)[2] == 128


@pytest.mark.parametrize("timing", ["inf", "nan"])
def test_a_timing_that_is_no_number_is_not_published(jobs, timing):
    code = TUNED.replace("+ 1.0]", "+ float(os.getenv('MORE', 1))]")
    jobs.value(code, env={"FASTEST": 2, "MORE": timing})
    assert jobs.value(code, env={"FASTEST": 4}) == [4, [1, 2, 4, 8]]


DROPPING = """
    import absent_gpu
    from kernels import *
    from triton.runtime.autotuner import Autotuner
    class Pruning(Autotuner):
        def prune_configs(self, kwargs):
            return [config for config in super().prune_configs(kwargs) if config.num_warps != 1]
    class Skipping(Autotuner):
        def _bench(self, *args, config, **meta):
            if config.num_warps == 1:
                return [9e9] * 3
            return super()._bench(*args, config=config, **meta)
    def launched(kind, n):
        bench = lambda launch, quantiles: (launch(), [absent_gpu.launches[-1].num_warps] * 3)[1]
        configs = [triton.Config({"BLOCK": 64}, num_warps=warps) for warps in (1, 2, 4)]
        tuner = kind(softmax, softmax.arg_names, configs, ["n"], None, None, do_bench=bench)
        absent_gpu.launches.clear()
        tuner[(1,)](absent_gpu.Tensor(), absent_gpu.Tensor(), n)
        return [launch.num_warps for launch in absent_gpu.launches]
    report([launched(Pruning, 100), launched(Skipping, 101)])
"""


def test_only_what_triton_would_launch_is_launched(jobs, triton):
    assert jobs.value(DROPPING, triton=triton) == [[2, 4, 2]] * 2
    assert jobs.value(DROPPING, triton=triton) == [[2]] * 2


READING = """
    import absent_gpu, types
    from kernels import *
    settings = types.ModuleType("settings")
    settings.SCALE = tl.constexpr(int(os.environ["SCALE"]))
    @triton.constexpr_function
    def from_environment(): return int(os.environ["SCALE"])
    @triton.jit
    def by_module(x): tl.store(x, settings.SCALE)
    @triton.jit
    def by_function(x): tl.store(x, from_environment())
    @triton.jit
    def by_argument(x, SCALE: tl.constexpr): tl.store(x, SCALE)
    by_heuristic = triton.heuristics({"SCALE": lambda _: from_environment()})(by_argument)
    def is_timed(kernel, *arguments):
        timed = []
        bench = lambda launch, quantiles: timed.append(launch()) or [1.0] * 3
        configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]
        triton.autotune(configs, [], do_bench=bench)(kernel)[(1,)](absent_gpu.Tensor(), *arguments)
        return bool(timed)
    kernels = [by_module], [by_function], [by_argument, from_environment()], [by_heuristic]
    report([is_timed(*kernel) for kernel in kernels])
"""


def test_timings_are_shared_only_if_the_kernel_reads_the_same(jobs):
    for scale, is_timed in (2, True), (3, True), (2, False):
        assert jobs.value(READING, env={"SCALE": scale}) == [is_timed] * 4


ASSIGNED = TUNED.replace(
    "do_bench=bench, cache_results=True)(softmax)",
    "cache_results=True)(softmax); tuned.do_bench = bench",
)


def test_a_benchmark_that_is_assigned_is_in_the_key(jobs):
    assert jobs.value(ASSIGNED, env={"FASTEST": 2}) == [2, [1, 2, 4, 8]]
    assert jobs.value(ASSIGNED, env={"FASTEST": 4}) == [2, []]
    other = ASSIGNED.replace("+ 1.0]", "+ 2.0]")
    assert jobs.value(other, env={"FASTEST": 4}) == [4, [1, 2, 4, 8]]


@pytest.mark.parametrize("tuned", [TUNED, ASSIGNED], ids=["passed", "assigned"])
def test_ranks_with_a_benchmark_of_their_own_all_run_it(jobs, tuned):
    code = """
    import torch.distributed as distributed
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)"""
    for fastest in 2, 4:
        env = {"FASTEST": fastest, "GLOO_SOCKET_IFNAME": "lo"}
        assert jobs.value(code + tuned, env=env) == [fastest, [1, 2, 4, 8]]


def test_a_fresh_run_times_again_and_replaces_the_winner(jobs, sandbox):
    fresh = [sandbox.command, "run", "--fresh", "--"]
    assert jobs.value(TUNED, env={"FASTEST": 2})[0] == 2
    assert jobs.value(TUNED, env={"FASTEST": 4}, wrapper=fresh) == [4, [1, 2, 4, 8]]
    assert jobs.value(TUNED, env={"FASTEST": 8}) == [4, []]
    assert jobs.value(TUNED, env={"FASTEST": 1}, wrapper=fresh) == [1, [1, 2, 4, 8]]
    assert sandbox.stats()["compiles"] == 4


def test_a_winner_can_be_forgotten_by_the_kernels_name(jobs, sandbox):
    assert jobs.value(TUNED, env={"FASTEST": 2})[0] == 2
    sandbox.run("cache", "forget", "softmax")
    assert jobs.value(TUNED, env={"FASTEST": 4}) == [4, [1, 2, 4, 8]]
