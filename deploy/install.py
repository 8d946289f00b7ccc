"""Builds cubind and installs it as a relocatable tree. Run as `./dev install PREFIX`."""

import argparse
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from deploy.notices import notices

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = Path(os.environ["CONDA_PREFIX"])
PACKAGE_FILES = ROOT / "client/library/package"

# Paths from here on are relative to the prefix.
PROGRAMS = {
    "libexec/cubind/cubind-native-worker": "//compiler/worker:cubind-native-worker",
    "libexec/cubind/cubind-daemon": "//server:cubind-daemon",
    "libexec/cubind/libcubind-s3.so": "//cache/remote:libcubind-s3.so",
    "libexec/cubind/cubind-direct": "//server/direct:cubind-direct",
    "lib/libcubind.so": "//client:libcubind.so",
    "bin/cubind": "//client/cli:cubind",
    "bin/cubind-admin": "//client/cli/admin:cubind-admin",
    "bin/cubind-cc": "//client/cc:cubind-cc",
}
DATA = {
    **{f"include/{path.name}": path for path in ROOT.glob("client/include/*")},
    **{f"lib/cmake/cubind/{path.name}": path for path in PACKAGE_FILES.glob("*.cmake")},
    "lib/pkgconfig/cubind.pc": PACKAGE_FILES / "cubind.pc",
    **{f"share/doc/cubind/{name}": ROOT / name for name in ("LICENSE", "NOTICE")},
    "share/cubind/emit_source.py": ROOT / "client/cli/compile/emit_source.py",
    "share/cubind/python/cubind/_triton/knobs.txt": ROOT / "proto/knobs.txt",
    "share/cubind/link_runtime.c": ROOT / "client/cli/link/link_runtime.c",
    "share/cubind/libdevice.10.bc": ENVIRONMENT / "nvvm/libdevice/libdevice.10.bc",
    # For S3 on a system that has no list of authorities, as in a bare container.
    "share/cubind/cacert.pem": ENVIRONMENT / "ssl/cacert.pem",
    "share/systemd/user/cubind.service": ROOT / "deploy/systemd/user/cubind.service",
    **{f"share/cubind/systemd/{path.name}": path for path in ROOT.glob("deploy/systemd/system/*")},
    **{f"share/cubind/proto/{path.name}": path for path in ROOT.glob("proto/*.proto")},
    **{
        f"share/cubind/{path.relative_to(ROOT / 'client')}": path
        for pattern in ("cubind/**/*.py", "cubind/py.typed", "cubind.pth", "pyproject.toml")
        for path in (ROOT / "client/python").glob(pattern)
    },
}
SCRIPTS = {"libexec/cubind/cubind-deep-gemm-nvcc": ROOT / "client/cli/run/deep_gemm_nvcc.sh"}
TRITON_WORKER = Path("libexec/cubind/cubind-triton-worker.pyz")
WORKER_NUMBERS = ROOT / "bazel-bin/proto/numbers.txt"
PRIVATE_LIBRARIES = Path("lib/cubind")
THIRD_PARTY = Path("share/doc/cubind/THIRD_PARTY")
# Remembers what each file was made from, so that unchanged ones are skipped.
STAMPS = Path("share/cubind/install-stamps.json")


@dataclass(frozen=True)
class File:
    path: Path
    source: Path
    # Makes the installed form of its first argument at its second.
    make: Callable[[Path, Path], object] = shutil.copyfile
    mode: int = 0o644


def environment_libraries(binary: Path) -> set[Path]:
    """The libraries that `binary` loads from the build environment, directly or not."""
    listing = subprocess.check_output(["ldd", binary], env={"PATH": os.defpath}, text=True)
    paths = {Path(os.path.normpath(path)) for path in re.findall(r"=> (/.*) \(0x", listing)}
    return {path for path in paths if path.is_relative_to(ENVIRONMENT)}


def relocate(source: Path, target: Path, run_path: str | None) -> None:
    subprocess.check_call(["llvm-strip", "--strip-unneeded", source, "-o", target])
    target.chmod(0o755)
    # DT_RPATH, unlike DT_RUNPATH, wins over a job's LD_LIBRARY_PATH.
    flags = ["--force-rpath", "--set-rpath", run_path] if run_path else ["--remove-rpath"]
    subprocess.check_call(["patchelf", *flags, target])
    # OpenSSL and ICU would look for configuration and plug-ins under the prefix that they were
    # installed to. Padding with slashes moves that to /usr, and keeps every offset in the file.
    prefix = bytes(ENVIRONMENT)
    target.write_bytes(target.read_bytes().replace(prefix, b"/usr".ljust(len(prefix), b"/")))


def binary(path: Path, source: Path, needs_private_libraries: bool) -> File:
    run_path = "$ORIGIN/" + os.path.relpath(PRIVATE_LIBRARIES, path.parent)
    make = functools.partial(relocate, run_path=run_path if needs_private_libraries else None)
    return File(path, source, make, 0o755)


def pack_worker(package: Path, target: Path) -> None:
    """Makes a zip application. Its digest is in keys, so it records no time."""
    members = {f"{package.name}/{path.name}": path.read_text() for path in sources(package)}
    members["__main__.py"] = f"from {package.name}.main import main\nmain()\n"
    with zipfile.ZipFile(target, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)


def sources(source: Path) -> list[Path]:
    return [*sorted(source.glob("*.py")), WORKER_NUMBERS] if source.is_dir() else [source]


def examples_and_deploy_files() -> list[File]:
    """The files at the top of deploy/ are left out, because they work only in a checkout."""
    runs = functools.partial(os.access, mode=os.X_OK)
    return [
        File("share/cubind" / path.relative_to(ROOT), path, mode=0o755 if runs(path) else 0o644)
        for path in (*ROOT.glob("examples/**/*"), *ROOT.glob("deploy/*/**/*"))
        if path.is_file() and path.suffix not in (".bazel", ".pyc")
    ]


def plan() -> tuple[list[File], list[File]]:
    """The files that the programs need, and the programs."""
    programs, libraries = [], set()
    for path, label in PROGRAMS.items():
        source = ROOT / "bazel-bin" / label.removeprefix("//").replace(":", "/")
        needed = environment_libraries(source)
        libraries |= needed
        programs.append(binary(Path(path), source, bool(needed)))
    support = [binary(PRIVATE_LIBRARIES / source.name, source, True) for source in libraries]

    def write_notices(_: Path, target: Path) -> None:
        target.write_text(notices(ENVIRONMENT, libraries))

    support.append(File(THIRD_PARTY, ROOT / "environment.yml", write_notices))
    programs.append(File(TRITON_WORKER, ROOT / "compiler/triton_worker", pack_worker))
    programs += [File(Path(path), source, mode=0o755) for path, source in SCRIPTS.items()]
    support += examples_and_deploy_files()
    return support + [File(Path(path), source) for path, source in DATA.items()], programs


def stamp(*paths: Path) -> str:
    return " ".join(f"{info.st_size}@{info.st_mtime_ns}" for info in map(os.stat, paths))


def install_file(prefix: Path, stamps: dict[str, str], file: File) -> None:
    target = prefix / file.path
    inputs = stamp(Path(__file__), *sources(file.source))
    if target.exists() and stamps.get(str(file.path)) == f"{inputs} {stamp(target)}":
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    # Renaming leaves a running program its old file; writing in place would crash it.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".installing-") as scratch:
        fresh = Path(scratch, target.name)
        file.make(file.source, fresh)
        fresh.chmod(file.mode)
        fresh.replace(target)
    stamps[str(file.path)] = f"{inputs} {stamp(target)}"


def install(prefix: Path) -> None:
    prefix.mkdir(parents=True, exist_ok=True)
    targets = [*PROGRAMS.values(), "//proto:worker_numbers"]
    subprocess.check_call([ROOT / "dev", "bazel", "build", "--show_result=0", *targets])
    try:
        stamps = json.loads((prefix / STAMPS).read_text())
    except (FileNotFoundError, ValueError):
        stamps = {}
    support, programs = plan()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for files in support, programs:
            list(pool.map(functools.partial(install_file, prefix, stamps), files))
    for obsolete in set(stamps) - {str(file.path) for file in support + programs}:
        (prefix / obsolete).unlink(missing_ok=True)
        del stamps[obsolete]
    (prefix / STAMPS).write_text(json.dumps(stamps, indent=1, sort_keys=True))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev install", description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path)
    prefix = parser.parse_args().prefix.expanduser().absolute()
    try:
        install(prefix)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot install to {prefix}: {error}")
    print(f"Installed {prefix / 'bin/cubind'}")


if __name__ == "__main__":
    main()
