"""The benchmark's job. For each line "START STOP" it compiles those, and prints the cost."""

import functools
import itertools
import json
import random
import resource
import sys
import time

import triton.compiler.code_generator  # noqa: F401 (imports are not timed)
from kernels import attention, build, engine, matmul, scaled, softmax


def all_kernels():
    """200 of them: 40% elementwise, 45% reductions, 12% matrix products and 3% attention."""
    made = [functools.partial(scaled, factor) for factor in range(2, 82)]

    def add(kernel, types, options, **constants):
        made.append(functools.partial(build, kernel, *types, options=options, **constants))

    for out, size, warps in itertools.product(["*fp32", "*fp16", "*bf16"], range(7, 13), range(5)):
        add(softmax, ["*fp32", out, "i32"], {"num_warps": 1 << warps}, BLOCK=1 << size)
    for kind, block, stages in itertools.product(["*fp16", "*bf16"], [32, 64, 128], range(1, 5)):
        add(matmul, [kind] * 3 + ["i32"] * 2, {"num_stages": stages}, BLOCK=block)
    for head, stages in itertools.product([32, 64], range(1, 4)):
        add(attention, ["*fp16"] * 4 + ["i32"], {"num_stages": stages}, HEAD=head)
    random.Random(0).shuffle(made)
    return made


def cpu_seconds():
    reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + reaped.ru_utime + reaped.ru_stime


def main():
    kernels = all_kernels()
    print(json.dumps("ready"), flush=True)
    for line in sys.stdin:
        wall, cpu = time.perf_counter(), cpu_seconds()
        engines = {engine(make()) for make in kernels[slice(*map(int, line.split()))]}
        print(json.dumps([time.perf_counter() - wall, cpu_seconds() - cpu, *engines]), flush=True)
