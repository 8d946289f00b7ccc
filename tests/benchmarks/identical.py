"""Checks that the Triton engine's cubins for a folder of kernels are stock Triton's."""

import argparse
import json
import sys
from pathlib import Path

import triton
from sandbox import Sandbox
from triton.backends.compiler import GPUTarget


def stock_cubin(ttir: Path) -> bytes:
    beside = ttir.with_suffix(".json")
    given = json.loads(beside.read_bytes()) if beside.exists() else {}
    options = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
    return triton.compile(str(ttir), GPUTarget("cuda", 90, 32), options).kernel


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.identical", description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument("corpus", metavar="CORPUS", type=Path, help=".ttir files, with .source")
    arguments = parser.parse_args()
    corpus, differing = arguments.corpus.resolve(), []

    with Sandbox(arguments.prefix.resolve()) as sandbox:
        triton.knobs.cache.dir = str(sandbox.root / "triton")
        for kind in "ttir", "source":
            flags = ["--engine", "triton", "--from", kind, "--keep-source-paths", "-o", kind]
            env = {"CUBIND_TRITON_PYTHON": sys.executable}
            sandbox.run("compile", corpus, "--arch", "sm_90a", *flags, env=env, timeout=None)
            paths = sorted(corpus.rglob(f"*.{kind}"))
            before = len(differing)
            for path in paths:
                ours = (sandbox.root / kind / path.relative_to(corpus)).with_suffix(".cubin")
                if ours.read_bytes() != stock_cubin(path.with_suffix(".ttir")):
                    differing.append(str(path))
            print(f"From {kind}: {len(paths) - len(differing) + before} of {len(paths)} identical")
    sys.exit("\n".join(differing) or 0)


if __name__ == "__main__":
    main()
