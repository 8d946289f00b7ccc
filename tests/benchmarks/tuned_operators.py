"""A script for `benchmarks.tuning`: the first step of other libraries' autotuned operators.

Usage: tuned_operators.py NAME...

It needs a GPU, and the named operators' packages: mamba-ssm 2.3.1, torchao 0.18 or fla-core 0.5.1.
"""

import sys
import time
from collections.abc import Callable

import torch

Step = Callable[[], list[torch.Tensor]]


def randn(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(*shape, device="cuda", dtype=dtype)


def with_gradients(function: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> Step:
    def step() -> list[torch.Tensor]:
        output = function(*(each.requires_grad_() for each in inputs))
        return [output, *torch.autograd.grad(output, inputs, torch.full_like(output, 0.01))]

    return step


def mamba() -> Step:
    """Mamba-2's scan. Many of its candidates have a `pre_hook` that zeroes an output."""
    from mamba_ssm.ops.triton.ssd_combined import mamba_chunk_scan_combined

    def scan(x, dt, a, b, c):
        return mamba_chunk_scan_combined(x, dt, -a.exp(), b, c, chunk_size=256, dt_softplus=True)

    x, dt, a = randn(4, 4096, 32, 64), randn(4, 4096, 32), randn(32, dtype=torch.float32)
    return with_gradients(scan, x, dt, a, randn(4, 4096, 1, 128), randn(4, 4096, 1, 128))


def torchao() -> Step:
    """Quantized matmuls, whose many candidates lie close together."""
    from torchao.kernel import blockwise_quantization as fp8
    from torchao.prototype.quantized_training.int8_mm import scaled_int8_mm

    a, b, scale = randn(2048, 4096), randn(4096, 4096), randn(4096).abs()
    return lambda: [
        scaled_int8_mm((a * 20).char(), (b * 20).char().T, scale[:2048], scale),
        fp8.blockwise_fp8_gemm(*fp8.fp8_blockwise_act_quant(a), *fp8.fp8_blockwise_weight_quant(b)),
    ]


def retention() -> Step:
    """It is small, so that its kernels take only microseconds."""
    from fla.ops.retention import chunk_retention

    qkv = [randn(1, 1024, 8, 64) for _ in range(3)]
    return with_gradients(lambda q, k, v: chunk_retention(q, k, v)[0], *qkv)


def main() -> None:
    torch.manual_seed(0)
    operators = {each.__name__: each for each in (mamba, torchao, retention)}
    steps = [operators[name]() for name in sys.argv[1:]]
    torch.cuda.synchronize()
    start = time.monotonic()
    results = [result for step in steps for result in step()]
    torch.cuda.synchronize()
    seconds = time.monotonic() - start
    norms = " ".join(f"{result.double().norm().item():.4g}" for result in results)
    print(f"first step {seconds:.1f} s, results {norms}", flush=True)


if __name__ == "__main__":
    main()
