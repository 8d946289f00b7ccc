"""Checks each candidate of Inductor's templates at sizes that divide none of their blocks.

    cubind run -- python -m benchmarks.templates NAME...

NAME is mm, bmm or flex. It needs a GPU. Each candidate runs only once, so the whole is quick
enough for `compute-sanitizer`.
"""

import sys

import torch
from torch._inductor import config, select_algorithm
from torch._inductor.runtime.benchmarking import benchmarker
from torch.nn.attention.flex_attention import create_block_mask, flex_attention


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(shape, device="cuda").to(dtype)


def check(actual: torch.Tensor, expected: torch.Tensor) -> None:
    typical = expected.abs().mean().item()
    torch.testing.assert_close(actual.float(), expected.float(), rtol=0.05, atol=0.2 * typical)


def multiply(a: torch.Tensor, b: torch.Tensor) -> None:
    """Inductor itself compares the candidates with each other."""
    compiled = torch.compile(lambda a, b: a @ b, mode="max-autotune-no-cudagraphs", dynamic=False)
    check(compiled(a, b), a.float() @ b.float())


def mm() -> None:
    multiply(normal(1001, 520), normal(520, 776))
    multiply(normal(333, 77, dtype=torch.float16), normal(203, 77, dtype=torch.float16).T)


def bmm() -> None:
    multiply(normal(3, 209, 136), normal(3, 136, 328))


def flex() -> None:
    for length, depth in (777, 64), (1030, 128):
        mask = create_block_mask(lambda b, h, q, kv: q >= kv, None, None, length, length)
        inputs = [normal(2, 3, length, depth).requires_grad_() for _ in range(3)]
        exact = [x.detach().float().requires_grad_() for x in inputs]
        out = torch.compile(flex_attention, dynamic=False)(*inputs, block_mask=mask)
        expected = torch.nn.functional.scaled_dot_product_attention(*exact, is_causal=True)
        d_out = normal(*out.shape)
        out.backward(d_out)
        expected.backward(d_out.float())
        check(out, expected)
        for x, y in zip(inputs, exact, strict=True):
            check(x.grad, y.grad)


def run_once(function, **_) -> float:
    function()
    return 1.0


def main() -> None:
    config.max_autotune_gemm_backends = "TRITON"
    select_algorithm.VERIFY = {"rtol": 0.02, "atol": 0.1}
    benchmarker.benchmark_gpu = run_once
    torch.manual_seed(0)
    for name in sys.argv[1:]:
        {"mm": mm, "bmm": bmm, "flex": flex}[name]()
        print(f"{name}: right", flush=True)


if __name__ == "__main__":
    main()
