"""Bundles, upkeep, seeds, recordings and strict mode."""

import os
import shutil
import subprocess
import sys

import pytest
from library.support import serving
from privileges import needs_root
from service_rig import assembler, kernel
from stock_client import origin


def entries(folder):
    return sorted(folder.rglob("*.entry"))


def test_a_bundle_fills_another_cache(sandbox, build, cubind):
    build(1, 2, 3)
    assert "exported 3 entries" in cubind("cache", "export", "a bundle").stderr
    assert "3 entries intact, 0 problems" in cubind("cache", "verify", "a bundle").stdout
    there = {"CUBIND_CACHE_DIR": sandbox.root / "there"}
    build(3, env=there)
    assert (
        "imported 2 entries; 1 there already"
        in cubind("cache", "import", "a bundle", env=there).stdout
    )
    assert sandbox.stats(there)["cache_entries"] == 3
    build(1, 2, env=there)
    assert sandbox.stats(there)["compiles"] == 1


def test_a_bundle_goes_through_a_pipe(sandbox, build, cubind):
    build(1)
    with sandbox.start("cache", "export", "-", stdout=subprocess.PIPE) as exporting:
        cubind("cache", "import", "-", stdin=exporting.stdout, env={"CUBIND_CACHE_DIR": "there"})
    assert len(entries(sandbox.root / "there")) == 1


def test_the_intact_part_of_a_damaged_bundle_is_imported(sandbox, build, cubind):
    build(1, 2, 3)
    cubind("cache", "export", "bundle")
    data = bytearray((sandbox.root / "bundle").read_bytes())
    data[200] ^= 1
    (sandbox.root / "bundle").write_bytes(data[:-100])
    result = cubind("cache", "import", "bundle", env={"CUBIND_CACHE_DIR": "there"}, check=False)
    assert result.returncode == 1 and "imported 1 entry" in result.stdout
    assert "checksum is wrong" in result.stderr and "cut short" in result.stderr


@pytest.mark.parametrize(
    ("words", "env", "status", "message"),
    [
        ("cache import k0.ttir", {}, 1, "not a bundle"),
        ("cache import absent", {}, 1, "No such file"),
        ("cache export k0.ttir", {"CUBIND_CACHE_DIR": "typo"}, 1, "there is no cache at"),
        ("cache export absent/bundle", {}, 1, "cannot write absent/bundle"),
        ("cache export /dev/full", {}, 1, "No space left"),
        ("cache prune", {}, 2, "give --size"),
        ("cache prune --size lots", {}, 2, "is not a size"),
        ("cache prune --entries -1", {}, 2, "--entries"),
        ("cache prune --older-than 30", {}, 2, "is not a duration"),
        ("cache purge", {"CUBIND_CACHE_DIR": None, "CUBIND_ADDRESS": "unix:x"}, 2, "a directory"),
        ("cache", {}, 2, "subcommand is required"),
        ("warm k0.ttir", {}, 2, "is no recording"),
        ("warm home", {}, 2, "has no requests"),
        ("run --record k0.ttir/x true", {}, 2, "cannot record in"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(sandbox, cubind, words, env, status, message):
    (sandbox.root / "k0.ttir").write_text("mine")
    sandbox.cache.mkdir()
    result = cubind(*words.split(), env=env, check=False)
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr
    assert (sandbox.root / "k0.ttir").read_text() == "mine"


def test_verify_finds_damage_and_repairs_only_when_asked(sandbox, build, cubind):
    build(1, 2)
    damaged = entries(sandbox.cache)[0]
    damaged.write_bytes(damaged.read_bytes()[:-1])
    result = cubind("cache", "verify", check=False)
    assert result.returncode == 1 and str(damaged) in result.stderr and damaged.exists()
    cubind("cache", "verify", "--repair", check=False)
    assert "1 entry" in cubind("cache", "verify").stdout and not damaged.exists()


def test_prune_and_purge_reach_a_running_daemons_memory(sandbox, build, cubind):
    build(1, 2, 3)
    sandbox.stats()  # This waits until the daemon has marked the files as used.
    os.utime(entries(sandbox.cache)[0], (0, 0))
    assert "removed 1 entry" in cubind("cache", "prune", "--older-than", "30d").stdout
    assert "removed 1 entry" in cubind("cache", "prune", "--entries", 1, "--size", "1G").stdout
    assert "removed 1 entry" in cubind("cache", "purge").stdout
    assert sandbox.stats()["cache_entries"] == 0
    build(1, 2, 3)
    assert sandbox.stats()["compiles"] == 6


def test_a_seed_is_read_and_never_written(sandbox, launch):
    maker = launch(name="maker", alone=True)
    for n in range(2):
        key = maker.connect().compile(kernel(n)).key
    next(maker.cache.rglob(key + ".entry")).write_text("damaged")
    maker.process.terminate(), maker.wait()
    before = {path: path.stat().st_mtime_ns for path in maker.cache.rglob("*")}

    client = launch(env={"CUBIND_SEED_DIRS": f"{sandbox.root}/absent:{maker.cache}"}).connect()
    assert [origin(client.compile(kernel(n))) for n in (0, 0, 1)] == ["seed", "memory", "compiled"]
    assert client.stats().cache_errors == 1 and len(entries(sandbox.cache)) == 1
    assert before == {path: path.stat().st_mtime_ns for path in maker.cache.rglob("*")}


@needs_root
@pytest.mark.parametrize("way", ["seed", "bundle", "read-only cache"])
def test_kernels_and_values_warmed_under_one_uid_serve_another(sandbox, launch, cubind, way):
    daemon = launch()
    warm = daemon.connect()
    warm.compile(kernel())
    warm.call("Store", key=b"launcher", value=b"built")
    warm.call("Stop"), daemon.wait()
    cubind("cache", "export", "bundle")

    subprocess.check_call(["chmod", "-R", "go=rX", sandbox.cache])
    sandbox.root.chmod(0o755)
    tree = shutil.copytree(sandbox.prefix, sandbox.root / "tree")
    home = sandbox.root / "other"
    home.mkdir()
    os.chown(home, 4321, 4321)
    env = {"CUBIND_RUNTIME_DIR": home, "CUBIND_CACHE_DIR": home / "cache", "CUBIND_STRICT": 1}
    env |= {
        "seed": {"CUBIND_SEED_DIRS": sandbox.cache},
        "read-only cache": {"CUBIND_CACHE_DIR": sandbox.cache},
    }.get(way, {})
    sandbox.command = tree / "bin/cubind"
    as_other = {"env": env, "user": 4321, "group": 4321, "extra_groups": []}
    if way == "bundle":
        cubind("cache", "import", "bundle", **as_other)
    (home / "k.ttir").write_text(kernel())
    cubind("compile", home / "k.ttir", "--arch", "sm_90a", "-o", home / "out", **as_other)

    (home / "find.c").write_text("""#include <cubind.h>
        int main(void) {
          cubind_client* client;
          cubind_value* value;
          return cubind_client_new(0, &client) ||
                 cubind_find(client, "launcher", 8, &value) || !value;
        }""")
    flags = [f"-I{tree}/include", f"-L{tree}/lib", f"-Wl,-rpath,{tree}/lib", "-lcubind"]
    subprocess.check_call(["clang", home / "find.c", "-o", home / "find", *flags])
    sandbox.command = home / "find"
    assert cubind(**as_other, check=False).returncode == 0


def test_a_recording_has_the_hits_too_and_warms_another_cache(sandbox, build, cubind):
    build(1)
    build(1, 2, "module {", env={"CUBIND_RECORD": "new/recording"}, check=False)
    there = {"CUBIND_CACHE_DIR": sandbox.root / "there"}
    assert "2 kernels compiled, 0 cached" in cubind("warm", "new/recording", env=there).stdout
    assert "0 kernels compiled, 2 cached" in cubind("warm", "new/recording", env=there).stdout
    build(1, 2, env=there | {"CUBIND_STRICT": 1})


def test_warm_lists_what_it_could_not_produce(sandbox, build, cubind):
    recording = {"CUBIND_RECORD": sandbox.root / "recording"}
    build(1, env=recording)
    ptxas = assembler(sandbox, "")
    build(kernel().replace("@fill", "@needs_ptxas"), env=recording | {"TRITON_PTXAS_PATH": ptxas})
    moved = shutil.move(ptxas, sandbox.writable / "moved")
    (sandbox.root / "recording/torn.request").write_bytes(b"\xff")

    there = {"CUBIND_CACHE_DIR": sandbox.root / "there"}
    result = cubind("warm", "recording", env=there, check=False)
    assert result.returncode == 1 and "1 kernel compiled" in result.stdout
    assert "needs_ptxas: toolchain: ptxas is unusable" in result.stderr
    assert "torn.request: the file is damaged" in result.stderr
    (sandbox.root / "recording/torn.request").unlink()
    cubind("warm", "recording", env=there | {"TRITON_PTXAS_PATH": moved})
    other = cubind(
        "warm", "recording", env=there | {"TRITON_PTXAS_PATH": shutil.which("ptxas")}, check=False
    )
    assert "needs_ptxas: it has another key here" in other.stderr


def test_warm_takes_a_triton_from_another_place(sandbox, build, cubind):
    python = sandbox.writable / "python"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    build(
        1, flags=["--engine", "triton"], env={"CUBIND_RECORD": "r", "CUBIND_TRITON_PYTHON": python}
    )
    python.unlink()
    there = {"CUBIND_CACHE_DIR": "there", "CUBIND_TRITON_PYTHON": sys.executable}
    assert "1 kernel compiled" in cubind("warm", "r", env=there).stdout


def test_warm_names_no_ptxas_for_a_request_that_had_no_tools(launch, build, cubind):
    daemon = launch(config=f'triton_python: "{sys.executable}"')
    here = {"CUBIND_ADDRESS": daemon.address(), "CUBIND_RECORD": "r"}
    build(1, flags=["--engine", "auto"], env=here)
    there = {"CUBIND_CACHE_DIR": "there", "CUBIND_TRITON_PYTHON": sys.executable}
    assert "1 kernel compiled" in cubind("warm", "r", env=there).stdout


def test_warm_keeps_a_ptxas_that_is_still_there(sandbox, build, cubind):
    old, new = (sandbox.writable / name / "bin" for name in ("old", "new"))
    for folder in old, new:
        folder.mkdir(parents=True)
        for name, program in ("python", sys.executable), ("ptxas", shutil.which("ptxas")):
            (folder / name).write_text(f'#!/bin/sh\n# {folder}\nexec {program} "$@"\n')
            (folder / name).chmod(0o755)
    tools = {"CUBIND_TRITON_PYTHON": old / "python", "TRITON_PTXAS_PATH": old / "ptxas"}
    build(1, flags=["--engine", "triton"], env=tools | {"CUBIND_RECORD": "r"})
    there = {"CUBIND_CACHE_DIR": "there", "CUBIND_TRITON_PYTHON": new / "python"}
    assert "1 kernel compiled" in cubind("warm", "r", env=there).stdout


def test_strict_mode_fails_on_a_miss_and_names_the_kernel(sandbox, build, cubind):
    build(1)
    result = build(1, 2, env={"CUBIND_STRICT": "1"}, check=False)
    assert result.returncode == 1 and 'k1.ttir: not cached: the kernel "fill"' in result.stderr
    assert (sandbox.stats()["hits"], sandbox.stats()["compiles"]) == (1, 1)
    explanation = cubind("explain", result.stderr.split("cubind explain ")[1][:12]).stdout
    assert "not cached" in explanation and "+ %value = arith.constant 2" in explanation


def test_strict_mode_does_not_wait_for_a_daemon(sandbox, build):
    address = f"unix:{sandbox.root}/gone.sock"
    with serving(sandbox, address):
        pass
    result = build(1, env={"CUBIND_STRICT": "1", "CUBIND_ADDRESS": address}, check=False)
    assert result.returncode == 1 and "k0.ttir: no daemon listens" in result.stderr
