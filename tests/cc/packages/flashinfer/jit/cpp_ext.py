"""Has FlashInfer's variables, and its two ways to run ninja: on a module, or on a list of them."""

import os
import subprocess
from pathlib import Path


def write_ninja(folder: Path, source: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "build.ninja").write_text(f"""\
cxx = {os.environ.get("CXX", "c++")}
cxx_launcher = {os.environ.get("FLASHINFER_CXX_LAUNCHER", "")}
rule compile
  command = $cxx_launcher $cxx -MMD -MF $out.d -fPIC -c $in -o $out
  depfile = $out.d
  deps = gcc
rule link
  command = $cxx $in -shared -o $out
build {folder}/unit.o: compile {source}
build {folder}/module.so: link {folder}/unit.o
default {folder}/module.so
""")
    return folder / "build.ninja"


def run_ninja(folder: Path, ninja_file: Path) -> None:
    command = ["ninja", "-v", "-C", str(folder), "-f", str(ninja_file)]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
