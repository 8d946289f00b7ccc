"""Builds a module as tvm-ffi does. An inline source is written into the module's folder."""

import os
import subprocess
from pathlib import Path


def build(name, *, sources, build_directory, extra_cflags=(), extra_include_paths=()):
    # The variable stands for the place where the package is installed.
    includes = [os.environ["PACKAGE_HEADERS"], *extra_include_paths]
    flags = " ".join([*extra_cflags, *(f"-I{Path(path).resolve()}" for path in includes)])
    folder = Path(build_directory).resolve()
    (folder / "build.ninja").write_text(
        f"cxx = {os.environ['CXX']}\n"
        f"rule compile\n  command = $cxx -fPIC {flags} -c $in -o $out\n"
        "rule link\n  command = $cxx $in -shared -o $out\n"
        f"build cpp_0.o: compile {Path(sources).resolve()}\n"
        f"build {name}.so: link cpp_0.o\n"
    )
    subprocess.run(check=True, args=["ninja", "-v"], cwd=folder, capture_output=True)
    return folder / f"{name}.so"


def build_inline(name, *, cpp_sources, build_directory, **options):
    source = Path(build_directory, "main.cpp")
    source.write_text(cpp_sources)
    return build(name, sources=source, build_directory=build_directory, **options)
