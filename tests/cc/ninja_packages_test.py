"""The packages that build with ninja: torch.utils.cpp_extension, and a stand-in for FlashInfer."""

import shlex

import pytest
from builds_rig import locked
from packages_rig import Job, install_elsewhere
from plugin.jobs_rig import python_with

# As TORCH_CHECK does, assert names the source's folder.
EXTENSION = """
    import ctypes, os, sys
    os.environ["CXX"] = sys.argv[2]
    os.environ["TORCH_EXTENSIONS_DIR"] = os.path.abspath(sys.argv[1])
    from torch.utils.cpp_extension import load_inline
    code = ["#include <cassert>", 'extern "C" int version(int n) { assert(n); return __GNUC__; }']
    library = load_inline("module", code, no_implicit_headers=True, is_python_module=False)
    print(ctypes.CDLL(library).version(1))
"""

# Builds each of its arguments' modules in the first argument's folder, and prints their values.
MODULES = """
    import ctypes, sys
    from pathlib import Path
    from flashinfer.jit.cpp_ext import run_ninja, write_ninja
    folder, names = Path(sys.argv[1]).absolute(), sys.argv[2:]
    files = [write_ninja(folder / name, Path(f"{name}.cc").absolute()) for name in names]
    (folder / "all.ninja").write_text("".join(f"subninja {file}\\n" for file in files))
    run_ninja(folder, files[0] if len(files) == 1 else folder / "all.ninja")
    print(*(ctypes.CDLL(folder / name / "module.so").value() for name in names))
"""


@pytest.fixture
def modules(sandbox):
    for name, value in ("a", 1), ("b", 2):
        (sandbox.root / f"{name}.cc").write_text(f'extern "C" int value() {{ return {value}; }}\n')
    return Job(sandbox, MODULES)


@pytest.mark.parametrize("triton", ["3.6", "3.9"])
def test_ranks_share_an_extension_from_the_compiler_that_the_job_chose(sandbox, triton):
    job = Job(sandbox, EXTENSION, python_with(triton), CXX="/no/such/compiler")
    for rank, outcome in ("rank0", "stored"), ("rank1", "hit"):
        assert (job.run(rank, locked("bin/g++")), job.outcomes) == ("14", [outcome])
    assert "cubind-cc" not in (sandbox.root / "rank1/module/build.ninja").read_text().lower()


def test_a_module_is_not_built_again_from_another_tree_and_works_without_cubind(sandbox, modules):
    assert (modules.run("rank", "a"), modules.outcomes) == ("1", ["stored"])
    build_file = (sandbox.root / "rank/a/build.ninja").read_text()
    other = install_elsewhere(sandbox, "it's $another tree") / "bin/cubind"
    assert (modules.run("rank", "a", under=[other, "run"]), modules.outcomes) == ("1", [])
    assert (modules.run("new", "a", under=[other, "run"]), modules.outcomes) == ("1", ["hit"])
    assert modules.run("rank", "a", under=[]) == "1"
    assert (sandbox.root / "rank/a/build.ninja").read_text() == build_file


def test_a_module_from_a_run_without_cubind_is_kept_until_it_changes(sandbox, modules):
    modules.run("rank", "a", under=[])
    unit = sandbox.root / "rank/a/unit.o"
    built = unit.stat().st_mtime_ns
    assert (modules.run("rank", "a", "b"), modules.outcomes) == ("1 2", ["stored"])
    assert unit.stat().st_mtime_ns == built
    (sandbox.root / "a.cc").write_text('extern "C" int value() { return 3; }\n')
    assert (modules.run("rank", "a", "b"), modules.outcomes) == ("3 2", ["stored"])


def test_a_python_without_the_plug_in_uses_flashinfers_variables(sandbox, modules):
    under = [install_elsewhere(sandbox, "it's $another tree") / "bin/cubind", "run", "env"]
    under.append(f"PYTHONPATH={modules.env['PYTHONPATH']}")
    modules.run("rank0", "a")
    assert (modules.run("rank1", "a", under=under), modules.outcomes) == ("1", ["hit"])
    assert "cubind-cc" in (sandbox.root / "rank1/a/build.ninja").read_text()


def test_enable_turns_the_launcher_on(sandbox, modules):
    modules.code = f"import cubind; cubind.enable()\n{modules.code}"
    path = f"{sandbox.prefix}/share/cubind/python:{modules.env['PYTHONPATH']}"
    modules.run("rank", "a", under=[], PYTHONPATH=path)
    assert modules.outcomes == ["stored"]


@pytest.mark.parametrize("how", ["variable", "prefix", "link"])
def test_the_users_launcher_stays_alone(sandbox, modules, how):
    gxx, used = locked("bin/g++"), sandbox.root / "used"
    theirs = sandbox.root / "launcher"
    compiler = gxx if how == "link" else ""
    theirs.write_text(f'#!/bin/sh\n: >{shlex.quote(str(used))}\nexec {compiler} "$@"\n')
    theirs.chmod(0o755)
    (sandbox.root / "g++").symlink_to(theirs)
    env = {
        "variable": {"FLASHINFER_CXX_LAUNCHER": theirs},
        "prefix": {"CXX": f"{theirs} {gxx}"},
        "link": {"CXX": sandbox.root / "g++"},
    }
    assert (modules.run("rank", "a", **env[how]), modules.outcomes) == ("1", [])
    assert used.exists()


def test_nested_runs_use_one_launcher_and_obey_the_switch(sandbox, modules):
    run = [sandbox.command, "run", "--"]
    modules.run("nested", "a", under=run * 2)
    assert modules.outcomes == ["stored"]
    off = ["env", "CUBIND_BUILDS=0"]
    for folder, under in ("before", off + run), ("within", run + off):
        assert (modules.run(folder, "a", under=under), modules.outcomes) == ("1", [])
