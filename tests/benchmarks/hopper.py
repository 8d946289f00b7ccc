"""Times large matmuls and a causal attention on Hopper, compiled by Triton and by cubind.

It needs Triton 3.6. Unless it only compiles, it also needs PyTorch and the GPU.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import triton
from benchmarks.hopper_cases import CASES, Case
from sandbox import Sandbox
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

HOPPER = GPUTarget("cuda", 90, 32)


def compile_stock(number: int, folder: Path) -> None:
    """Leaves the stages in `folder/triton`, and the native engine's input in `folder`."""
    case = CASES[number]
    kernel = triton.compile(case.source(), HOPPER, case.options)
    (folder / "triton").mkdir(parents=True)
    for path in map(Path, kernel.metadata_group.values()):
        shutil.copy(path, folder / f"triton/kernel{path.suffix}")
    (folder / "kernel.source").write_text(kernel.asm["source"])
    (folder / "kernel.json").write_text(json.dumps(case.options))


def compile_native(sandbox: Sandbox, folder: Path, side: str, options: list[str]) -> str:
    """Leaves the stages in `folder/side`. Returns the error, if there is one."""
    flags = ["--arch=sm_90a", "--emit=layout,ptx", *(f"--option={option}" for option in options)]
    source = folder / "kernel.source"
    result = sandbox.run("compile", source, *flags, "-o", folder / side, check=False)
    return result.stderr if result.returncode else ""


def load(source: ASTSource, stages: Path) -> CompiledKernel:
    """Either compiler's cubin goes through Triton's launcher, with its own metadata."""
    files = {name: str(stages / name) for name in ("kernel.json", "kernel.cubin", "kernel.ptx")}
    return CompiledKernel(source, files, str(stages))


def compile_all(
    prefix: Path, numbers: list[int], sides: dict[str, list[str]], root: Path
) -> list[tuple[Case, dict[str, CompiledKernel]]]:
    """Each case with its kernels by side. A side that fails to compile is left out."""
    cases, cores = [CASES[number] for number in numbers], len(os.sched_getaffinity(0))
    folders = [root / re.sub(r"\W+", "_", f"{x.title} {x.configuration}").lower() for x in cases]
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    with ProcessPoolExecutor(cores) as processes:
        list(processes.map(compile_stock, numbers, folders))
    with Sandbox(prefix) as sandbox, ThreadPoolExecutor(cores) as threads:
        errors = {
            (folder, side): threads.submit(compile_native, sandbox, folder, side, options)
            for folder in folders
            for side, options in sides.items()
        }
    compiled = []
    for case, folder in zip(cases, folders, strict=True):
        kernels = {"Triton": load(case.source(), folder / "triton")}
        for side in sides:
            if error := errors[folder, side].result():
                print(f"{case.title}, {case.configuration}, {side}: {error}", file=sys.stderr)
            else:
                kernels[side] = load(case.source(), folder / side)
        compiled.append((case, kernels))
    return compiled


def describe(kernel: CompiledKernel) -> str:
    ptx, metadata = kernel.asm["ptx"], kernel.metadata
    counts = {"wgmma": ptx.count("wgmma.mma_async"), "TMA": ptx.count("cp.async.bulk.tensor")}
    counts["KiB"] = metadata.shared >> 10
    # Triton learns these only when it loads the cubin.
    if hasattr(metadata, "n_regs"):
        counts |= {"registers": metadata.n_regs, "spills": metadata.n_spills}
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def report_code(compiled: list[tuple[Case, dict[str, CompiledKernel]]], sides: list[str]) -> None:
    print(f"\n| Kernel | Configuration | {' | '.join(sides)} |\n{'| --- ' * (2 + len(sides))}|")
    for case, kernels in compiled:
        cells = (describe(kernels[side]) if side in kernels else "failed" for side in sides)
        print(f"| {case.title} | {case.configuration} | {' | '.join(cells)} |")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hopper", description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument(
        "--option",
        metavar="NAME=VALUE[,...]",
        action="append",
        help="for the native engine. Each use adds a column",
    )
    parser.add_argument(
        "--only", metavar="REGEX", default="", help="to search for in 'KERNEL, CONFIGURATION'"
    )
    parser.add_argument("--compile-only", action="store_true", help="print what the code holds")
    parser.add_argument("--keep", metavar="DIR", type=Path, help="where to leave all stages")
    parser.add_argument("--rounds", type=int, default=25, help="timings of each kernel")
    arguments = parser.parse_args()
    arguments.numbers = [
        number
        for number, case in enumerate(CASES)
        if re.search(arguments.only, f"{case.title}, {case.configuration}", re.I)
    ]
    if not arguments.numbers:
        parser.error(f"no kernel matches {arguments.only}")
    if arguments.rounds < 1:
        parser.error("--rounds must be positive")
    arguments.sides = {"native": []}
    for number, given in enumerate(arguments.option or [], 2):
        options = arguments.sides[f"native{number}"] = given.split(",")
        if not all("=" in option for option in options):
            parser.error(f"--option takes NAME=VALUE, not {given}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    for side, options in arguments.sides.items():
        print(f"{side}: {' '.join(options) or 'no options'}", flush=True)
    sides = ["Triton", *arguments.sides]
    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.keep or Path(scratch)).resolve()
        prefix = arguments.prefix.resolve()
        compiled = compile_all(prefix, arguments.numbers, arguments.sides, root)
    succeeded = all(len(kernels) == len(sides) for _, kernels in compiled)
    if arguments.compile_only:
        report_code(compiled, sides)
    else:
        # It imports PyTorch, which must not start CUDA before the compilers are forked.
        from benchmarks import hopper_timing

        succeeded &= hopper_timing.report(compiled, sides, arguments.rounds)
    sys.exit(0 if succeeded else 1)


if __name__ == "__main__":
    main()
