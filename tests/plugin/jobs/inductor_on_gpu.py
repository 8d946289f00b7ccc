"""Graphs with Triton kernels, which need a GPU. `measure` gives what happened to each."""

from unittest import mock

import torch
import triton
import triton.language as tl
from inductor_rounds import new_round, run
from torch._higher_order_ops.triton_kernel_wrap import kernel_side_table
from torch._inductor import config
from torch.compiler._cache import CacheArtifactManager

FACTOR = tl.constexpr(2)
x = torch.ones(4, device="cuda")


@triton.jit
def scale_kernel(source, result):
    places = tl.arange(0, 4)
    tl.store(result + places, tl.load(source + places) * FACTOR)


def scale(x):
    result = torch.empty_like(x)
    scale_kernel[(1,)](x, result)
    return result


def with_factor(factor):
    kernel_side_table.reset_table()  # AOTAutograd's key has a kernel's place in this table.
    with mock.patch.dict(globals(), FACTOR=tl.constexpr(factor)):
        outcome = run(scale, x)
    return [outcome.value[0], outcome.hits, outcome.unshared]


def with_threads(count):
    torch.set_num_threads(count)
    return run(lambda x: x.sin() * 7, x).hits


def tuned(**options):
    """Whether the tuning result is among the artifacts, and how many configurations were timed."""
    CacheArtifactManager.clear()
    with new_round() as outcome, config.patch(max_autotune_pointwise=True, **options):
        torch.compile(lambda x: x.cos().sum(0))(torch.ones(3000, 3000, device="cuda"))
        timed = torch._dynamo.utils.counters["inductor"]
        timed = sum(count for name, count in timed.items() if name.startswith("benchmarking."))
        artifacts = torch.compiler.save_cache_artifacts()[1]
    return [outcome.hits, timed > 0, len(artifacts.autotune_artifacts) > 0]


def measure():
    return {
        "user's kernel": [with_factor(2), with_factor(2), with_factor(3)],
        "threads": [with_threads(2), with_threads(3)],
        "tuned": [tuned(), tuned(), tuned(size_asserts=False, compile_threads=2)],
    }
