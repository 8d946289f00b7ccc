"""Times one kernel of each of several kinds beside Triton's, to tell which `auto` should take.

It needs a Hopper GPU, PyTorch and Triton 3.6. Each result is compared with Triton's.
"""

import argparse
import functools
import json
import re
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
import triton
from benchmarks import hopper, hopper_timing
from benchmarks import kinds_kernels as kernels
from sandbox import Sandbox
from triton.compiler import CompiledKernel

BF16, F32, FP8, I8 = torch.bfloat16, torch.float32, torch.float8_e4m3fn, torch.int8
ROUNDS = 25


@dataclass
class Launch:
    kernel: triton.JITFunction
    grid: tuple[int, int, int]
    arguments: list
    out: torch.Tensor
    options: dict[str, int]


def normal(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    return (torch.randn(shape, device="cuda") * (20 if dtype == I8 else 1)).to(dtype)


def processors() -> int:
    return torch.cuda.get_device_properties("cuda").multi_processor_count


def matmul(left, right, block, how, *, size=4096, rows=None, **options) -> Launch:
    rows = rows or size
    out = normal({F32: F32, I8: torch.int32}.get(left, BF16), rows, size)
    operands = normal(left, rows, size), normal(right, size, size)
    grid = rows // block[0] * (size // block[1]), 1, 1
    return Launch(
        kernels.matmul, grid, [*operands, out, rows, size, size, *block, how], out, options
    )


def persistent(how: str, warps: int = 8, size: int = 8192, depth: int = 1024) -> Launch:
    out = normal(BF16, size, size)
    operands = normal(BF16, size, depth), normal(BF16, size, depth)
    arguments = [*operands, out, size, size, depth, 128, 256, 64, how]
    return Launch(kernels.persistent, (processors(), 1, 1), arguments, out, {"num_warps": warps})


def attention(dtype: torch.dtype, heads: int = 16, length: int = 4096) -> Launch:
    out = normal(BF16, heads * length, 128)
    arguments = [*(normal(dtype, *out.shape) for _ in "qkv"), out, length, 128, 64, 128]
    return Launch(kernels.attention, (length // 128, heads, 1), arguments, out, {"num_warps": 8})


def softmax() -> Launch:
    x, out = normal(F32, 16384, 4096), normal(F32, 16384, 4096)
    return Launch(
        kernels.softmax, (4 * processors(), 1, 1), [x, out, *x.shape], out, {"num_warps": 8}
    )


KINDS: dict[str, Callable[[], Launch]] = {
    "Matmul in tf32": lambda: matmul(F32, F32, (128, 128, 32), "tf32", num_warps=8, num_stages=4),
    "Matmul in full f32": lambda: matmul(F32, F32, (128, 128, 16), "ieee", size=2048, num_warps=8),
    "Matmul in int8": lambda: matmul(I8, I8, (128, 128, 128), "integers", num_warps=8),
    "Matmul with int8 weights": lambda: matmul(BF16, I8, (128, 128, 64), "widened", num_warps=8),
    "The same with 16 rows": lambda: matmul(
        BF16, I8, (16, 64, 128), "widened", size=8192, rows=16, num_stages=4
    ),
    "Matmul on clusters of 4": lambda: matmul(BF16, BF16, (256, 256, 64), "tf32", num_ctas=4),
    "Persistent matmul": lambda: persistent("nested"),
    "Attention with descriptors, in bf16": lambda: attention(BF16),
    "Softmax with stages": softmax,
    "Persistent matmul with flatten": lambda: persistent("flatten"),
    "The same flattened by hand": lambda: persistent("by hand"),
    "The same with warp specialization": lambda: persistent("specialize", warps=4),
    "Attention with descriptors, in fp8": lambda: attention(FP8),
    "Matmul in tf32x3": lambda: matmul(F32, F32, (128, 64, 32), "tf32x3"),
    "A sum of products": lambda: matmul(F32, F32, (32, 32, 16), "sum", size=1024),
}


def compile_both(sandbox: Sandbox, folder: Path, launch: Launch) -> dict[str, CompiledKernel]:
    stock = launch.kernel.warmup(*launch.arguments, grid=launch.grid, **launch.options)
    folder.mkdir()
    (folder / "kernel.source").write_text(stock.asm["source"])
    (folder / "kernel.json").write_text(json.dumps(launch.options))
    if error := hopper.compile_native(sandbox, folder, "native", []):
        raise RuntimeError(error)
    return {"Triton": stock, "native": hopper.load(stock.src, folder / "native")}


def report(name: str, launch: Launch, compiled: dict[str, CompiledKernel], layout: str) -> bool:
    """Prints a row, and returns whether the results agree."""
    calls, results = {}, {}
    for side, kernel in compiled.items():
        calls[side] = functools.partial(kernel[launch.grid], *launch.arguments)
        launch.out.zero_()
        calls[side]()
        results[side] = launch.out.clone()
    agrees = hopper_timing.error_of(results["native"], results["Triton"]) <= hopper_timing.TOLERANCE
    cells = hopper_timing.cells(hopper_timing.milliseconds(calls, ROUNDS), list(calls))
    engine = "Triton" if "tt.slow_kind" in layout else "native"
    print(f"| {name} | {cells if agrees else 'WRONG'} | {engine} |", flush=True)
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kinds", description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument("--only", metavar="REGEX", default="", help="to search for in each name")
    arguments = parser.parse_args()
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=I8, device="cuda"))
    launches = {name: make() for name, make in KINDS.items() if re.search(arguments.only, name)}
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number)) for number in range(len(launches))]
        with Sandbox(arguments.prefix.resolve()) as sandbox, ThreadPoolExecutor() as threads:
            compile_one = functools.partial(compile_both, sandbox)
            compiled = list(threads.map(compile_one, folders, launches.values()))
        hopper_timing.print_head("Kernel", "Triton, ms", "Native, ms", "Ratio", "`auto` uses")
        agreements = [
            report(name, launch, pair, (folder / "native/kernel.layout").read_text())
            for (name, launch), pair, folder in zip(
                launches.items(), compiled, folders, strict=True
            )
        ]
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
