"""`triton.autotune` with CUBIND_TUNING=race, on a GPU whose clock is simulated."""

import shlex
import signal
import subprocess

import pytest
from gated_ptxas import PTXAS
from jobs_rig import ABSOLUTE_PATHS
from sandbox import wait_until

RACE = {"CUBIND_TUNING": "race"}
EXHAUSTIVE = {"CUBIND_TUNING": "exhaustive"}

SETUP = """
    import absent_gpu, simulated_gpu as gpu
    from kernels import *
    x = absent_gpu.Tensor()
    configs = [triton.Config({"BLOCK": 64}, num_warps=warps) for warps in (1, 2, 4, 8)]
    fastest = int(os.getenv("FASTEST", 2))
    gpu.duration = lambda metadata, *_: 0.1 + 0.02 * abs(metadata.num_warps - fastest)
    def tune(n=100, **options):
        gpu.launches.clear()
        tuned = triton.autotune(configs, ["n"], **options)(softmax)
        tuned[(1,)](x, x, n)
        assert gpu.launches[-1].num_warps == tuned.best_config.num_warps
        return [tuned.best_config.num_warps, len(gpu.launches) - 1]
"""
TUNED = f"""{SETUP}
    def pause(metadata):
        if os.environ.pop("PAUSE", None):
            report("timing")
            input()
        return 0
    gpu.stall = pause
    report(tune())
"""


def test_a_race_finds_the_winner_with_few_launches_and_a_cold_cache(jobs, triton):
    code = SETUP + "    report([*tune(), gpu.counts.warm])"
    winner, launches, warm = jobs.value(code, triton=triton, env=RACE)
    stock = jobs.value(code, triton=triton, plugin=False)
    assert (winner, warm) == (stock[0], stock[2]) == (2, 0)
    assert launches < stock[1] / 10


def test_ranks_adopt_the_first_winner_and_never_wait_for_each_other(jobs, triton):
    slow = jobs.start(TUNED, triton=triton, env=RACE | {"FASTEST": 8, "PAUSE": 1})
    assert slow.next_report() == "timing"
    assert jobs.value(TUNED, triton=triton, env=RACE)[0] == 2
    slow.resume()
    assert slow.finish().value[0] == 2
    assert jobs.value(TUNED, triton=triton, env=RACE | {"FASTEST": 1}) == [2, 0]
    assert jobs.sandbox.stats()["compiles"] == 4


def test_exhaustive_timing_never_takes_a_races_timings(jobs):
    assert jobs.value(TUNED, env=RACE)[0] == 2
    assert jobs.value(TUNED, env=EXHAUSTIVE | {"FASTEST": 4})[0] == 4
    assert jobs.value(TUNED, env=RACE) == [2, 0]  # Or the ranks of one job could disagree.


def test_a_race_takes_exhaustive_timings_and_so_does_a_rank_that_was_racing(jobs):
    slow = jobs.start(TUNED, env=RACE | {"PAUSE": 1})
    assert slow.next_report() == "timing"
    assert jobs.value(TUNED, env=EXHAUSTIVE | {"FASTEST": 4})[0] == 4
    assert jobs.value(TUNED, env=RACE) == [4, 0]
    slow.resume()
    assert slow.finish().value[0] == 4


def test_an_unknown_mode_warns_and_times_exhaustively(jobs):
    outcome = jobs.run(TUNED, env={"CUBIND_TUNING": "quick"})
    assert "CUBIND_TUNING is 'quick'" in outcome.warnings[0]
    assert jobs.value(TUNED, env=EXHAUSTIVE) == [2, 0]


def test_a_jobs_own_way_of_timing_is_left_alone(jobs):
    code = f"""{SETUP}
    import functools
    tritons = triton.testing.do_bench
    counts = [tune(1, do_bench=tritons), tune(2, warmup=5, rep=20)]
    triton.testing.do_bench = functools.wraps(tritons)(lambda *args, **kw: tritons(*args, **kw))
    report([*counts, tune(3)])
    """
    assert jobs.value(code, env=RACE) == jobs.value(code, plugin=False)


def test_a_slow_host_does_not_bias_the_timings(jobs):
    code = f"""{SETUP}
    gpu.stall = lambda metadata: 0.25 * (metadata.num_warps == fastest)
    report(tune()[0])
    """
    assert jobs.value(code, plugin=False) != 2
    assert jobs.value(code, env=RACE) == 2


def test_a_noisy_tie_on_a_slow_host_ends_soon(jobs):
    code = f"""{SETUP}
    import random
    rng, took = random.Random(0), []
    gpu.duration = lambda *_: 0.01 * rng.lognormvariate(0, 0.3)
    for n, stall in enumerate([0.15, 0.8, 5], 2):
        gpu.stall, before = lambda _: stall, gpu.clock.gpu
        tune(n)
        took.append(gpu.clock.gpu - before)
    report(took)
    """
    # Triton spends 125 ms on each of the four. Here a launch that was late is also tried again.
    assert max(jobs.value(code, env=RACE)) < 4 * 4 * 125


def test_the_arguments_are_freed_without_the_garbage_collector(jobs):
    code = f"""{SETUP}
    import gc, weakref
    tune()  # Triton's first launch imports PyTorch, which keeps its caller's frames.
    gc.disable()
    x = absent_gpu.Tensor()
    tune(1)
    argument, x = weakref.ref(x), None
    report(argument() is None)
    """
    assert jobs.value(code, env=RACE)


def test_a_failed_tuning_frees_the_arguments_too(jobs, triton):
    """A job that runs out of memory may catch that, and try again with a smaller batch."""
    code = f"""{SETUP}
    import contextlib, gc, weakref
    tune()
    gc.disable()
    def is_freed(n, failing_launch, error):
        global x
        def stall(_):
            if len(gpu.launches) == failing_launch:
                raise error()
            return 0
        x, gpu.stall = absent_gpu.Tensor(), stall
        with contextlib.suppress(MemoryError, triton.CompilationError):
            tune(n)
        argument, x = weakref.ref(x), None
        return argument() is None
    skipped = lambda: triton.OutOfResources(2, 1, "threads")
    freed = [is_freed(1, 4, MemoryError), is_freed(2, 40, MemoryError), is_freed(3, 40, skipped)]
    configs.append(triton.Config({{"BLOCK": 63}}))
    report([*freed, is_freed(4, None, None)])
    """
    assert jobs.value(code, triton=triton, env=RACE) == [True] * 4


HOOKED = f"""{SETUP}
    class Cell(absent_gpu.Tensor):
        def __init__(self, value): self.value = value
        def zero_(self): self.value = 0
        def clone(self): return Cell(self.value)
        def copy_(self, other): self.value = other.value
    def add(metadata, restored, zeroed, *_):
        seen.add((restored.value, zeroed.value, hooked[-1:] in ([], [metadata.num_warps])))
        restored.value += 1
        zeroed.value += 1
        return timed(metadata)
    def hook(arguments):
        hooked.append(arguments["num_warps"])
        gpu.synchronize()
    timed, gpu.duration, results = gpu.duration, add, []
    for n, pre_hook in enumerate([None, hook], 2):
        seen, hooked, cells = set(), [], (Cell(7), Cell(0))
        for config in configs:
            config.pre_hook = pre_hook
        tuned = triton.autotune(configs, ["n"], restore_value=["x"], reset_to_zero=["out"])(softmax)
        tuned[(1,)](*cells, n)
        results.append([tuned.best_config.num_warps, list(seen), [cell.value for cell in cells]])
    report(results)
"""


def test_every_launch_has_its_hooks_and_its_arguments_restored(jobs, triton):
    assert jobs.value(HOOKED, triton=triton, env=RACE) == [[2, [[7, 0, True]], [8, 1]]] * 2


FAILING = f"""{SETUP}
    gpu.duration = lambda metadata, *_: 1 / (1 + metadata.shared)
    def winner(kernel, name, values, *arguments):
        tuned = triton.autotune([triton.Config({{name: value}}) for value in values], [])(kernel)
        try:
            tuned[(1,)](*arguments)
        except Exception as error:
            return type(error).__name__
        return tuned.best_config.kwargs[name]
    report([
        winner(checked, "N", [0, 1], x),
        winner(checked, "N", [0, -1], x),
        winner(softmax, "BLOCK", [64, 65], x, x, 100),
        winner(matmul, "BLOCK", [16, 128], x, x, x, 1024, 1024),
    ])
"""


def test_failures_are_skipped_or_raised_as_in_triton(jobs, triton):
    expected = [1, "CompileTimeAssertionFailure", "CompilationError"]
    small = RACE | {"SHARED": 20000}
    assert jobs.value(FAILING, triton=triton, env=small) == [*expected, 16]


def test_failures_of_launches_and_hooks_that_differ_end_as_in_triton(jobs, triton):
    code = f"""{SETUP}
    from triton.runtime.errors import OutOfResources
    def outcome(run):
        try:
            return run()
        except Exception as error:
            return type(error).__name__
    def two_errors(*blocks):
        tuned = triton.autotune([triton.Config({{"BLOCK": block}}) for block in blocks], [])
        tuned(softmax)[lambda _: (1 // 0,)](x, x, 100)
    def fails_later(n, error):
        calls = []
        def post_hook(arguments, exception):
            calls.append(arguments["num_warps"])
            if calls[-1] == fastest and calls.count(fastest) > 3:
                raise error
        return tune(n, post_hook=post_hook)[0]
    def winner_without_hook():
        left = {{}}
        for config in configs:
            config.pre_hook = None if config.num_warps == fastest else left.update
        return tune(5)[0], left["num_warps"]
    report(list(map(outcome, [
        lambda: two_errors(33, 32),
        lambda: two_errors(16, 17),
        lambda: fails_later(2, OutOfResources(2, 1, "memory")),
        lambda: fails_later(4, KeyError()),
        winner_without_hook,
    ])))
    """
    expected = ["CompilationError", "ZeroDivisionError", 1, "KeyError", [2, 8]]
    assert jobs.value(code, triton=triton, env=RACE) == expected


def test_a_published_winner_that_cannot_run_here_is_passed_over(jobs):
    assert jobs.value(FAILING, env=RACE)[3] == 128
    assert jobs.value(FAILING, env=RACE | {"SHARED": 20000})[3] == 16


def test_a_candidate_is_timed_while_another_compiles_and_a_signal_ends_both(
    jobs, launch, gate, triton
):
    code = TUNED.removesuffix("    report(tune())\n")
    code += """    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        tune()
    except KeyboardInterrupt:
        report("interrupted")
    report(tune())
    """
    others = f'grep -qs "ntid 256" -- "$@" || exec {shlex.quote(str(PTXAS))} "$@"'
    gate.rewrite(before_gate=f'{others}; touch "$0.held"')
    # With one worker, the compile that is held up would keep the others from starting.
    address = launch("--workers", "2").address()
    env = {"CUBIND_ADDRESS": address, "PAUSE": 1, "FASTEST": 8} | gate.env
    job = jobs.start(code, triton=triton, env=RACE | env)
    wait_until(gate.script.with_suffix(".held").exists, "the compile with 8 warps to be held up")
    assert job.next_report() == "timing"
    job.process.send_signal(signal.SIGINT)
    job.resume()  # A signal that comes just before a read does not interrupt it.
    assert job.next_report() == "interrupted"
    gate.open()
    assert job.finish().value[0] == 8


def test_the_others_race_while_the_last_candidate_compiles(jobs, launch, gate):
    code = f"""{SETUP}
    configs[:3] = [triton.Config({{"BLOCK": 64}}, num_warps=2, num_stages=n) for n in range(1, 9)]
    def tell(metadata):
        if len(gpu.launches) == 100:  # More than it takes to enter eight candidates.
            report("racing")
        return 0
    gpu.stall = tell
    report(tune())
    """
    others = f'grep -qs "ntid 256" -- "$@" || exec {shlex.quote(str(PTXAS))} "$@"'
    gate.rewrite(before_gate=others)
    env = {"CUBIND_ADDRESS": launch("--workers", "2").address(), "FASTEST": 8} | gate.env
    job = jobs.start(code, env=env)
    assert job.next_report() == "racing"
    gate.open()
    assert job.finish().value[0] == 8


FRONT_ENDS = f"""{SETUP}
    import threading
    from triton.experimental import gluon
    from triton.experimental.gluon import language as gl
    @triton.jit
    def plain(x, N: tl.constexpr): tl.store(x + tl.arange(0, N), N)
    @triton.jit
    def asking(x, N: tl.constexpr):
        tl.store(x, N)
        if N > 32: tl.store(x + 1, tl.extra.cuda.num_warps())
    @triton.jit
    def printing(x, N: tl.constexpr): tl.static_print(N)
    @gluon.jit
    def in_gluon(x, N: gl.constexpr): gl.store(x, N)
    runs = []
    def count(frame, event, _):
        if event == "call" and frame.f_code.co_name == "ast_to_ttir":
            runs.append(1)
    threading.setprofile(count), sys.setprofile(count)
    configs = [
        triton.Config({{"N": n}}, num_warps=warps, num_stages=stages)
        for n, warps, stages in [(32, 1, 1), (32, 2, 2), (64, 1, 1), (64, 1, 2), (64, 2, 1)]
    ]
    def tuned(kernel):
        runs.clear()
        triton.autotune(configs, [])(kernel)[(1,)](x)
        built = [kernel.warmup(x, grid=(1,), **config.all_kwargs()) for config in configs]
        return len(runs), [[k.asm["source"], digest(k)] for k in built]
    report(list(zip(*map(tuned, [plain, asking, printing, in_gluon]))))
"""


def test_candidates_share_a_front_end_that_read_no_option_in_which_they_differ(jobs, triton):
    runs, kernels = jobs.value(FRONT_ENDS, triton=triton, env=RACE | ABSOLUTE_PATHS)
    assert runs == [2, 3, 5, 4]
    assert kernels == jobs.value(FRONT_ENDS, triton=triton, plugin=False)[1]


@pytest.fixture
def libcuda(sandbox):
    """An empty library, which is enough to link a launcher against."""
    path = sandbox.root / "libcuda.so.1"
    subprocess.check_call(["gcc", "-shared", "-xc", "/dev/null", "-o", path])
    return {"TRITON_LIBCUDA_PATH": sandbox.root, "LD_LIBRARY_PATH": sandbox.root}


def test_the_launcher_is_built_before_any_candidate_has_compiled(jobs, sandbox, gate, libcuda):
    code = f"""{SETUP}
    from triton.backends.nvidia.driver import CudaLauncher
    gpu.Driver.launcher_cls = CudaLauncher
    try:
        tune()
    except (ImportError, RuntimeError):  # There is no driver to launch with.
        report("launched")
    """
    folder = sandbox.root / "triton"
    env = RACE | libcuda | {"TRITON_PTXAS_PATH": gate.path, "TRITON_CACHE_DIR": folder}
    job = jobs.start(code, env=env)
    wait_until(lambda: list(folder.glob("*/__triton_launcher*.so")), "the launcher to be built")
    gate.open()
    assert job.finish().value == "launched"
    assert len(list(folder.glob("*/__triton_launcher*.so"))) == 1
