"""Builds programs as a user would: with the system's compiler, against an installed tree."""

import ctypes
import functools
import os
import re
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "tests/programs"
SYSTEM = {"PATH": os.defpath}
WARNINGS = ["-Wall", "-Wextra", "-Werror"]


def cuda_home():
    """For cuda.h, and the stub of the driver that programs link against."""
    return Path(os.environ["CONDA_PREFIX"], "targets/x86_64-linux")


@functools.cache
def checkers():
    """The prefix of the environment with CMake, Helm and the like."""
    command = [ROOT / "dev", "conda-env", ROOT / "tests/deploy/checkers.yml"]
    return Path(subprocess.check_output(command, text=True).strip())


@functools.cache
def has_gpu():
    """Does not initialize CUDA."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1")) and Path("/dev/nvidiactl").exists()
    except OSError:
        return False


def package_flags(name, prefix):
    command = [checkers() / "bin/pkg-config", "--cflags", "--libs", name]
    env = SYSTEM | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    return shlex.split(subprocess.check_output(command, env=env, text=True))


def driver_flags():
    return ["-isystem", cuda_home() / "include", f"-L{cuda_home()}/lib/stubs", "-lcuda"]


def build(name, prefix, folder, *flags):
    """Builds tests/programs/NAME.cc. It needs a driver only if it calls one itself."""
    source, program = PROGRAMS / f"{name}.cc", Path(folder, name)
    compiler = ["g++", "-std=c++17", "-pthread", "-Wl,--as-needed", *WARNINGS, f"-I{ROOT}"]
    libraries = [*package_flags("cubind", prefix), *driver_flags()]
    subprocess.check_call([*compiler, source, "-o", program, *flags, *libraries], env=SYSTEM)
    return program


def stand_in_driver(folder, name):
    """Variables that select tests/programs/NAME.c. Its other functions succeed and do nothing."""
    names = set(re.findall(r"\bcu[A-Z]\w+", (cuda_home() / "include/cuda.h").read_text()))
    aliases = (f'int {each}() __attribute__((weak, alias("idle")));' for each in names)
    (folder / "idle.c").write_text("static int idle() { return 0; }\n" + "\n".join(aliases))
    sources = "idle.c", PROGRAMS / f"{name}.c"
    command = ["gcc", "-shared", "-fPIC", *driver_flags()[:2], *sources, "-o", "libcuda.so.1"]
    subprocess.check_call(command, cwd=folder, env=SYSTEM)
    return {"LD_LIBRARY_PATH": str(folder)}


def old_driver(folder, version):
    """Variables for a process that is to find a driver which only tells its version."""
    source = f"int cuDriverGetVersion(int* version) {{ *version = {version}; return 0; }}"
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libcuda.so.1"]
    subprocess.run(command, input=source, text=True, env=SYSTEM, check=True)
    return {"LD_LIBRARY_PATH": folder}
