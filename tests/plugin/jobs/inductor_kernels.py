"""Kernels as Inductor writes them for a GPU. They compile for real, and nothing loads them."""

from types import SimpleNamespace

import absent_gpu  # noqa: F401
import torch
from torch._inductor.async_compile import AsyncCompile, maybe_warm_pool
from torch._inductor.runtime import triton_helpers, triton_heuristics

SOURCE = """
import inductor_kernels  # A process of the pool needs the stand-ins too.
import triton
import triton.language as tl
from torch._inductor.runtime import triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties, HeuristicType

@triton_heuristics.cached_autotune(
    {{"x": 1 << 20}},
    [triton.Config({{"XBLOCK": block}}, num_warps=2) for block in {blocks}],
    heuristic_type=HeuristicType.POINTWISE,
    filename=__file__,
    triton_meta={{
        "signature": {{"x": "*fp32", "XBLOCK": "constexpr"}},
        "device": DeviceProperties("cuda", 0, 132, 90, 9, 65536, 2048, 128, 32),
        "constants": {{}},
        "configs": [{{}}],
    }},
    inductor_meta={{"kernel_name": "{name}"}},
)
@triton.jit
def {name}(x, XBLOCK: tl.constexpr):
    tl.static_assert(XBLOCK != {refused}, "this block is refused")
    tl.store(x + tl.arange(0, XBLOCK), {value})
"""


def make_launcher(result):
    return SimpleNamespace(config=result.config, n_regs=1, n_spills=0, shared=0, cache_hash="")


def make_launchers(tuner):
    tuner.launchers = list(map(make_launcher, tuner.compile_results))


triton_helpers.set_driver_to_gpu = lambda: None
triton_heuristics.CachingAutotuner._make_launchers = make_launchers
triton_heuristics.TritonCompileResult.make_launcher = make_launcher
torch._inductor.config.use_static_triton_launcher = False
torch._inductor.config.compile_threads = 2


def load(*sources):
    """Does what a graph's module does. Each argument has what to fill into SOURCE."""
    maybe_warm_pool()
    AsyncCompile.wakeup()
    compiler = AsyncCompile()
    fields = [{"name": "fill", "blocks": [64], "refused": 0} | each for each in sources]
    scope = dict(enumerate(compiler.triton(each["name"], SOURCE.format(**each)) for each in fields))
    compiler.wait(scope)
    return list(scope.values())


def stored_values(tuner):
    """The constant and the block of each of a kernel's binaries, as its IR has them."""
    lines = (line for each in tuner.compile_results for line in each.kernel.asm["ttir"].split("\n"))
    return [line.split("dense<")[1].split(" loc")[0] for line in lines if "dense<" in line]


def has_pool():
    return bool(AsyncCompile.process_pool.cache_info().currsize)
