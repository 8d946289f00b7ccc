"""The part of `benchmarks.hopper` that needs a GPU: checks against PyTorch, and times."""

import functools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable

import torch
import triton
from benchmarks import hopper_kernels
from benchmarks.hopper_cases import MODEL_WIDTH, SIZE, Attention, Case, Matmul
from triton.compiler import CompiledKernel
from triton.tools.tensor_descriptor import TensorDescriptor

DEVICE = "cuda"
# The limit on a row's relative error, by norm. Rounding to bf16 gives about 0.003.
TOLERANCE = 0.03
# Writing this much empties the L2 cache.
FLUSH_BYTES = 256 << 20

Tensors = dict[str, torch.Tensor]


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device=DEVICE).bfloat16()


def solve_matmul(element: str) -> tuple[Tensors, Callable]:
    dtype = {"bf16": torch.bfloat16, "fp8e4nv": torch.float8_e4m3fn}[element]
    a, b = normal(SIZE, SIZE).to(dtype), normal(SIZE, SIZE).to(dtype)
    tensors = {"a": a, "b": b, "out": (a.float() @ b.float().T).bfloat16()}
    if element == "bf16":
        return tensors, lambda: a @ b.T
    one = torch.ones((), device=DEVICE)
    # Triton's default too keeps the sums in the tensor cores.
    settings = {"out_dtype": torch.bfloat16, "use_fast_accum": True}
    return tensors, lambda: torch._scaled_mm(a, b.T, one, one, **settings)


def solve_attention(depth: int) -> tuple[Tensors, Callable]:
    q, k, v, d_out = (normal(MODEL_WIDTH // depth, SIZE, depth) for _ in range(4))
    hidden = torch.ones(SIZE, SIZE, dtype=torch.bool, device=DEVICE).triu(1)
    heads = defaultdict(list)
    for *inputs, d_result in zip(q.float(), k.float(), v.float(), d_out.float(), strict=True):
        queries, keys, values = inputs = [x.clone().requires_grad_() for x in inputs]
        scores = (queries @ keys.T * depth**-0.5).masked_fill(hidden, -math.inf)
        result = scores.softmax(1) @ values
        gradients = torch.autograd.grad(result, inputs, d_result)
        for name, x in zip(["out", "d_q", "d_k", "d_v"], [result, *gradients], strict=True):
            heads[name].append(x.detach().bfloat16())
        heads["logs"].append(scores.detach().logsumexp(1) / math.log(2))
        heads["deltas"].append((result.detach() * d_result).sum(1))
    tensors = {"q": q, "k": k, "v": v, "d_out": d_out}
    tensors |= {name: torch.stack(parts) for name, parts in heads.items()}
    attend = torch.nn.functional.scaled_dot_product_attention
    return tensors, lambda: attend(q[None], k[None], v[None], is_causal=True)


@functools.lru_cache(maxsize=1)
def solve(problem: Matmul | Attention) -> tuple[Tensors, Callable]:
    """Inputs and results from f32 arithmetic, by the kernels' names; and PyTorch's fast way."""
    if isinstance(problem, Matmul):
        return solve_matmul(problem.element)
    return solve_attention(problem.depth)


def grid_of(case: Case) -> tuple[int, int, int]:
    if isinstance(case.problem, Attention):
        return SIZE // case.constants["M"], MODEL_WIDTH // case.problem.depth, 1
    if case.kernel is hopper_kernels.persistent_matmul:
        return torch.cuda.get_device_properties(DEVICE).multi_processor_count, 1, 1
    return SIZE // case.constants["M"] * (SIZE // case.constants["N"]), 1, 1


def error_of(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """The worst row's error, since one wrong tile would vanish in the norm of the whole."""
    norms = expected.float().norm(dim=-1)
    errors = (actual.float() - expected.float()).norm(dim=-1) / (norms + norms.median())
    return errors.nan_to_num(math.inf, math.inf).max().item()


def checked_launch(case: Case, kernel: CompiledKernel) -> tuple[Callable, float]:
    """A function that launches the kernel, and the error of its results."""
    expected, _ = solve(case.problem)
    outputs = {name: torch.full_like(expected[name], math.nan) for name in case.outputs}
    values = expected | outputs | case.constants
    values |= {
        name: TensorDescriptor.from_tensor(values[name], x) for name, x in case.blocks.items()
    }
    arguments = [values.get(name, SIZE) for name in case.kernel.arg_names]
    launch = functools.partial(kernel[grid_of(case)], *arguments)
    launch()
    return launch, max(error_of(outputs[name], expected[name]) for name in outputs)


def milliseconds(launches: dict[str, Callable], rounds: int) -> dict[str, float]:
    """The sides take turns launch by launch, since the GPU's clock falls as its power rises."""
    flush = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device=DEVICE)
    events, order = defaultdict(list), list(launches)
    for _ in range(rounds):
        for side in order:
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            flush.zero_()
            start.record()
            launches[side]()
            end.record()
            events[side].append((start, end))
        order.append(order.pop(0))
    torch.cuda.synchronize()
    return {
        side: statistics.median(start.elapsed_time(end) for start, end in pairs)
        for side, pairs in events.items()
    }


def cells(times: dict[str, float], sides: list[str]) -> str:
    texts = [f"{times.get('Triton', math.nan):.3f}"]
    for side in sides[1:]:
        time = times.get(side, math.nan)
        texts += [f"{time:.3f}", f"{time / times.get('Triton', math.nan):.3f}"]
    return " | ".join(texts)


def print_head(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")


def report(
    compiled: list[tuple[Case, dict[str, CompiledKernel]]], sides: list[str], rounds: int
) -> bool:
    """Prints each configuration's times, then each side's best. Returns whether all were right."""
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=DEVICE))
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}")
    columns = ["Triton, ms", *(x for side in sides[1:] for x in (f"{side}, ms", "Ratio"))]
    print_head("Kernel", "Configuration", *columns)
    best, problems = defaultdict(dict), []
    for case, kernels in compiled:
        launches = {}
        for side, kernel in kernels.items():
            where = f"{case.title}, {case.configuration}, {side}"
            try:
                launch, error = checked_launch(case, kernel)
            except triton.OutOfResources as failure:
                problems.append(f"{where}: {failure}")
                continue
            if error <= TOLERANCE:
                launches[side] = launch
            else:
                problems.append(f"{where}: WRONG, with an error of {error:.3g}")
        times = milliseconds(launches, rounds)
        print(f"| {case.title} | {case.configuration} | {cells(times, sides)} |", flush=True)
        for side, time in times.items():
            if side not in best[case.title] or time < best[case.title][side][0]:
                best[case.title][side] = time, launches[side]
        # PyTorch has no kernel for a part of the backward pass.
        if "out" in case.outputs:
            best[case.title]["PyTorch"] = math.nan, solve(case.problem)[1]

    print_head("Kernel, in each side's best configuration", *columns, "cuBLAS or SDPA, ms")
    for title, winners in best.items():
        # They are timed again, since the least of several noisy times is too low.
        times = milliseconds({side: launch for side, (_, launch) in winners.items()}, 4 * rounds)
        library = f"{times['PyTorch']:.3f}" if "PyTorch" in times else ""
        print(f"| {title} | {cells(times, sides)} | {library} |")
    print("", *problems or ["All results agree with PyTorch's."], sep="\n")
    return not problems
