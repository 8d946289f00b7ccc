"""`triton.autotune` on a driver without a GPU, where each job's clock is what the test says."""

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
