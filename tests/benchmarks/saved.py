"""Compares the time saved that cubind tells with a cold run's time less a warm one's.

docs/benchmarks.md has the method.
"""

import argparse
import contextlib
import json
import re
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from plugin.jobs_rig import Jobs
from sandbox import Sandbox, wait_until

TOKEN = "a-token-of-sixteen-or-more"

KERNELS = """
    from kernels import *
    def compile_one(n):
        options = {"maxnreg": 255 - n}
        if n % 3 == 0:
            return product(options=options)
        return build(softmax, "*fp32", "*fp32", "i32", BLOCK=1024 << n % 3, options=options)
    count = 6 * int(os.environ["SIZE"])
"""
IN_TURN = KERNELS + "    report(len([compile_one(n) for n in range(count)]))"
IN_THREADS = f"""{KERNELS}
    from concurrent.futures import ThreadPoolExecutor
    report(len([*ThreadPoolExecutor(8).map(compile_one, range(count))]))
"""
# Without a GPU, a sleep stands for Triton's 125 ms of launches.
TUNING = """
    sys.modules["torch"] = None  # Triton would import it in the middle of the tuning.
    import absent_gpu, time
    from kernels import *
    def bench(launch, quantiles):
        launch()
        time.sleep(0.125)
        return [1.0] * 3
    count = 6 * int(os.environ["SIZE"])
    configs = [triton.Config({"BLOCK": 64}, maxnreg=255 - n) for n in range(count)]
    tensor = absent_gpu.Tensor()
    triton.autotune(configs, ["n"], do_bench=bench)(matmul)[(1,)](tensor, tensor, tensor, 64, 64)
    report(count)
"""
GRAPHS = """
    import torch
    torch._inductor.config.cpp.vec_isa_ok = False  # Saves half a minute of probing.
    torch._inductor.config.cpp_cache_precompile_headers = False
    torch._inductor.config.compile_threads = 1
    for n in range(int(os.environ["SIZE"])):
        torch._dynamo.reset()
        x = torch.ones(8 + n, 64, requires_grad=True)
        torch.compile(lambda x: (x.sin() * x).softmax(1).sum(), dynamic=False)(x).backward()
    report(n)
"""
BUILDS = """
    import subprocess
    from concurrent.futures import ThreadPoolExecutor
    def build(n):
        with open(f"unit{n}.cc", "w") as unit:
            unit.write(f'#include <regex>\\nstd::regex pattern{n}("{n}");\\n')
        subprocess.check_call([os.environ["LAUNCHER"], "cc", "g++", "-c", f"unit{n}.cc"])
    report(len([*ThreadPoolExecutor(4).map(build, range(int(os.environ["SIZE"])))]))
"""


@dataclass
class Case:
    title: str
    code: str
    ranks: int = 1
    in_pod: bool = False
    warm_env: dict[str, str] = field(default_factory=dict)


CASES = {
    "turn": Case("Kernels in turn", IN_TURN),
    "threads": Case("Kernels on 8 threads", IN_THREADS),
    "ranks": Case("Kernels in turn, on 4 ranks", IN_TURN, ranks=4),
    "pod": Case("Kernels in turn, in a pod", IN_TURN, in_pod=True),
    "pod-threads": Case("Kernels on 8 threads, in a pod", IN_THREADS, in_pod=True),
    "tuning": Case("Autotuning", TUNING),
    "retuning": Case("Autotuning again, for another GPU", TUNING, warm_env={"MODEL": "H200"}),
    "graphs": Case("`torch.compile` for the CPU", GRAPHS),
    "builds": Case("Builds, 4 at a time", BUILDS),
}


@contextlib.contextmanager
def daemon(sandbox: Sandbox, in_pod: bool) -> Iterator[dict[str, str]]:
    """Gives a job's variables. The daemon never runs the Triton of a job that has a token."""
    env = {"CUBIND_ADDRESS": f"unix:{sandbox.root}/socket"}
    (sandbox.root / "token").write_text(TOKEN)
    (sandbox.root / "config").write_text('grant { token_file: "token" tenant: "team" }')
    with (
        (sandbox.root / "log").open("w") as log,
        sandbox.start("serve", "--config", "config", env=env, stderr=log) as process,
    ):
        try:
            wait_until(lambda: "listening" in (sandbox.root / "log").read_text(), "the daemon")
            yield env | ({"CUBIND_TOKEN": TOKEN} if in_pod else {})
        finally:
            process.terminate()


def run(jobs: Jobs, case: Case, env: dict[str, str]) -> tuple[float, float]:
    """The seconds that the job took, and those that its summary says it saved."""
    ranks = "".join(f'RANK={rank} "$@" & ' for rank in range(case.ranks)) + "wait"
    wrapper = [jobs.sandbox.command, "run", "--", "sh", "-c", ranks, "sh"]
    started = time.perf_counter()
    outcome = jobs.run(case.code, plugin=False, env=env, wrapper=wrapper)
    seconds = time.perf_counter() - started
    assert not outcome.warnings, outcome.warnings
    [told] = re.findall(r"([\d.]+) s of compile time saved", outcome.stderr)
    return seconds, float(told)


def measure(prefix: Path, case: Case, size: int) -> tuple[float, ...]:
    """The cold and the warm run's seconds, and those saved by the summary, stats and the report."""
    with (
        Sandbox(prefix) as sandbox,
        daemon(sandbox, case.in_pod) as env,
        contextlib.closing(Jobs(sandbox)) as jobs,
    ):
        env |= {"SIZE": str(size), "LAUNCHER": str(sandbox.command)}
        # Any first kernel would start a worker and hash Triton's files, so no hit saves that.
        run(jobs, Case("", "from kernels import *; report(engine(scaled()))"), env)
        cold, _ = run(jobs, case, env)
        warm, summary = run(jobs, case, env | case.warm_env)
        stats = sandbox.stats(env)["saved_milliseconds"] / 1e3
        report = json.loads(sandbox.run("report", "--json", env=env).stdout)["saved_seconds"]
    return cold, warm, summary, stats, report


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.saved", description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--size", type=int, choices=range(1, 21), metavar="N", default=8)
    parser.add_argument("--rounds", type=int, choices=range(1, 100), metavar="N", default=3)
    arguments = parser.parse_args()

    print(
        "| Job | Cold, s | Warm, s | Summary, s | `stats`, s | Report, s | Summary / difference |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for case in map(CASES.__getitem__, arguments.cases):
        rounds = [
            measure(arguments.prefix.resolve(), case, arguments.size)
            for _ in range(arguments.rounds)
        ]
        ratio = statistics.median(told / (cold - warm) for cold, warm, told, *_ in rounds)
        cells = (f"{statistics.median(column):.1f}" for column in zip(*rounds, strict=True))
        print(f"| {case.title} | {' | '.join(cells)} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
