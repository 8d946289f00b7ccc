"""What a launch through the library costs, beside a bare cuLaunchKernel. It needs a GPU."""

import argparse
import os
import subprocess
from pathlib import Path

import cpp_programs
from sandbox import Sandbox


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.launch", description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    prefix = parser.parse_args().prefix.resolve()
    with Sandbox(prefix) as sandbox:
        program = cpp_programs.build("launch_cost", prefix, sandbox.root, "-O2")
        kernel = cpp_programs.ROOT / "examples/vector_add.ttir"
        subprocess.check_call([program, kernel], env=os.environ | sandbox.env)


if __name__ == "__main__":
    main()
