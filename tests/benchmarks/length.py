"""How the native compiler's time and memory grow with a kernel's length, the assembler aside."""

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np
from benchmarks import processes
from benchmarks.__main__ import fresh_daemon

sys.path.append(str(Path(__file__).parents[1] / "kernels"))
import front_end

FACTOR = 10
HEAD = """
@triton.jit
def kernel(x, h, out, n):
    i = tl.arange(0, 32)[:, None] * n + tl.arange(0, 32)[None, :]
    v = tl.load(x + i)
    for step in tl.static_range(STEPS):
"""
STEPS = {
    "Arithmetic": "v = tl.exp(v * (step + 2.5)) / (1 + v * v) + tl.where(v > step, v, 0.5)",
    "Accesses": "v += tl.load(x + i + step * n, i < n - step); tl.store(out + i + step * n, v)",
    "Reductions": "v = v * tl.sum(v, step % 2, keep_dims=True) - tl.max(v)",
    "Loops": "for turn in range(n + step): v = v * 0.5 + tl.load(x + i + turn * n)",
    "Dots": "v = tl.dot(v.to(tl.float16), tl.load(h + i + step * n))",
    "Loops of dots": "for turn in range(n + step): "
    "v = tl.dot(tl.load(h + i + turn * n), tl.load(h + i - turn * n), v)",
}


def ir_of(step: str, count: int) -> bytes:
    kernel = front_end.define(
        f"{HEAD}        {step}\n    tl.store(out + i, v)\n".replace("STEPS", str(count))
    )
    arguments = [np.zeros(1, dtype) for dtype in ("f4", "f2", "f4")] + [np.int32(32)]
    return front_end.to_ir(kernel, arguments, {}, form="ttir", aligned=True, debug=False).encode()


def measure(prefix: Path, warm_up: bytes, ir: bytes, rounds: int) -> tuple[float, float]:
    """The least milliseconds of the stages, and the megabytes that the worker grew by."""
    # As a child process, the assembler's memory is not the worker's.
    settings = {"ptxas": shutil.which("ptxas"), "ptx_options": "-O0"}
    with fresh_daemon(prefix) as (client, _):

        def peak() -> float:
            [worker] = processes.children(client.pid())
            return processes.resident_megabytes(worker, "VmHWM")

        client.compile(warm_up, **settings, maxnreg=255)
        before, times = peak(), []
        for turn in range(rounds):
            stages = client.compile(ir, **settings, maxnreg=254 - turn).microseconds
            times.append(sum(stages.values()) - stages["cubin"])
            if turn == 0:
                growth = peak() - before
        return min(times) / 1e3, growth


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.length", description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument("--steps", type=int, default=50, help="of the shorter kernel")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print("| Steps of | Short, ms | Long, ms | Ratio | Short, MB | Long, MB | Ratio |")
    print("| --- " * 7 + "|")
    for name, step in STEPS.items():
        (time, memory), (long_time, long_memory) = (
            measure(arguments.prefix, ir_of(step, 1), ir_of(step, count), arguments.rounds)
            for count in (arguments.steps, FACTOR * arguments.steps)
        )
        growth = long_memory / max(memory, 0.1)
        figures = time, long_time, long_time / time, memory, long_memory, growth
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    main()
