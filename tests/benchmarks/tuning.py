"""Times a script's cold first step on a GPU, and checks the winners of its races.

docs/reference/autotuning.md has the method.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import median

from sandbox import Sandbox

RETIMER = Path(__file__).with_name("tuning_retimer.py")
# The winners may take this much longer than exhaustive tuning's: in sum, and each.
MAX_SUM_RATIO, MAX_RATIO, MAX_MILLISECONDS = 1.02, 1.05, 0.001


def run(sandbox: Sandbox, side: str, arguments: list[str]) -> str:
    """Returns what Python printed. A side is "stock", or a way of tuning and an engine."""
    env = os.environ | {name: value for name, value in sandbox.env.items() if "CUBIND" in name}
    env["TRITON_CACHE_DIR"] = str(sandbox.root / "triton")
    env["TORCHINDUCTOR_CACHE_DIR"] = str(sandbox.root / "inductor")
    command = [sys.executable, *arguments]
    if side != "stock":
        env["CUBIND_TUNING"], env["CUBIND_ENGINE"] = side.split(",")
        command = [str(sandbox.command), "run", "--", *command]
    printed = subprocess.check_output(command, env=env, text=True)
    print(printed, end="", file=sys.stderr, flush=True)  # Beside the summary of `cubind run`.
    return printed


def compare_winners(printed: str) -> tuple[str, bool]:
    """Returns a cell for the table, and whether the winners are good enough."""
    tunings = [json.loads(line) for line in re.findall(r"^retimed (.*)", printed, re.M)]
    if not tunings:
        return "no `triton.autotune`", True
    medians = [(median(chosen), median(best)) for _, chosen, best in tunings]
    ratio = sum(chosen for chosen, _ in medians) / sum(best for _, best in medians)
    worst = max(chosen / best for chosen, best in medians)
    poor = [
        f"; {name} takes {describe(chosen)} against {describe(best)}"
        for name, chosen, best in tunings
        if median(chosen) > max(median(best) * MAX_RATIO, median(best) + MAX_MILLISECONDS)
    ]
    cell = f"{len(tunings)} tunings: {ratio:.3f} in sum, {worst:.3f} at worst{''.join(poor)}"
    return cell, ratio <= MAX_SUM_RATIO and not poor


def describe(milliseconds: list[float]) -> str:
    """The range shows whether a difference is more than the noise of timing again."""
    times = [1e3 * each for each in milliseconds]
    return f"{median(times):.1f} us ({min(times):.1f} to {max(times):.1f})"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuning", description=__doc__)
    sides = [
        f"{way},{engine}" for way in ("race", "exhaustive") for engine in ("auto", "triton")
    ] + ["stock"]
    parser.add_argument("--side", action="append", choices=sides, help="by default, all")
    parser.add_argument("--times-only", action="store_true", help="do not check the winners")
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument("script", nargs="+", help="prints 'first step SECONDS s, results ...'")
    arguments = parser.parse_args()

    print("| Run | First step, s | Times faster than stock | Winners' time | Results |")
    print("| --- | --- | --- | --- | --- |")
    stock_seconds, are_good = None, True
    for side in sorted(arguments.side or sides, key=lambda side: side != "stock"):
        with Sandbox(arguments.prefix.resolve()) as sandbox:
            printed = run(sandbox, side, arguments.script)
            if not (step := re.search(r"first step ([\d.]+) s, results (.*)", printed)):
                parser.error(f"the script printed no first step, but: {printed}")
            winners = ""
            if side != "stock" and not arguments.times_only:
                # The second job finds the winners of the first.
                retimed = run(sandbox, side, [str(RETIMER), *arguments.script])
                winners, is_good = compare_winners(retimed)
                # An exhaustive side only shows how far two of Triton's own tunings disagree.
                are_good &= is_good or side.startswith("exhaustive")
        seconds = float(step[1])
        if side == "stock":
            stock_seconds = seconds
        speedup = f"{stock_seconds / seconds:.2f}" if stock_seconds and seconds else ""
        print(f"| {side} | {seconds:.1f} | {speedup} | {winners} | {step[2]} |", flush=True)
    return 0 if are_good else 1


if __name__ == "__main__":
    sys.exit(main())
