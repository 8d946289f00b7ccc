"""What a hit gives, who shares it, and what runs unchanged."""

import os
import shutil
import signal

import pytest
from builds_rig import locked, tier_of
from sandbox import deliver

UNIT = {
    "src/a.c": '#include <assert.h>\n#include "h.h"\nint f(void) { int unused; return VALUE; }\n',
    "inc/h.h": "#define VALUE 1\n",
}
BUILD = ["-c", "src/a.c", "-Iinc"]


def absolute(tree):
    return ["-c", tree.root / "src/a.c", f"-I{tree.root}/inc"]


@pytest.mark.parametrize(
    "flags", ["", "-MD", "-MMD -MP -MQ x -MQ 'y$' -MF unit.d", "-g -O2 -march=native"]
)
def test_a_hit_gives_the_object_the_dependencies_and_the_warnings(checkout, compiler, flags):
    tree = checkout(UNIT)
    command = [compiler, *BUILD, "-Wall", *flags.replace("'", "").split()]
    assert [tree.check(*command) for _ in range(2)] == ["stored", "hit"]
    assert b"unused" in tree.run(*command)["err"]


def test_checkouts_share_a_result_and_each_gets_its_own_paths(checkout, compiler):
    trees = [checkout(UNIT, name) for name in ("one", "another")]
    outcomes = [tree.check(compiler, *absolute(tree), "-Wall", "-MD") for tree in trees]
    assert outcomes == ["stored", "hit"]


@pytest.mark.parametrize(
    ("code", "flag"),
    [
        ("const char* name = __FILE__;", "-O0"),
        ("int length = sizeof __FILE__;", "-O2"),
        ("int g() { return __builtin_strlen(__builtin_FILE()); }", "-O2"),
        ("", "-g"),
    ],
)
def test_an_object_that_depends_on_its_folder_is_not_shared(checkout, compiler, code, flag):
    files = UNIT | {"inc/h.h": f"#define VALUE 1\n{code}\n"}
    trees = [checkout(files, name) for name in ("one", "another")]
    outcomes = [tree.check(compiler, "-xc++", *absolute(tree), flag) for tree in trees * 2]
    assert outcomes == ["stored", "stored", "hit", "hit"]


def test_debug_information_names_the_askers_working_directory(checkout, compiler):
    trees = [checkout(UNIT, name) for name in ("one", "another")]
    assert [tree.check(compiler, *BUILD, "-g") for tree in trees] == ["stored"] * 2
    link = trees[0].root.with_name("link")
    link.symlink_to(trees[0].root)
    assert trees[0].check(compiler, *BUILD, "-g", env={"PWD": link}) == "stored"


def test_processes_on_two_nodes_build_a_unit_once(sandbox, checkout, gcc, launch, valkey):
    nodes = [launch(name=name, env=tier_of(valkey), alone=True) for name in ("left", "right")]
    trees = [checkout(UNIT, f"rank{rank}") for rank in range(8)]
    started = [
        tree.start(gcc, *absolute(tree), "-MD", env={"CUBIND_ADDRESS": node.address()})
        for tree, node in zip(trees, nodes * 4, strict=True)
    ]
    for tree, process in zip(trees, started, strict=True):
        assert tree.finish(process) == tree.run(gcc, *absolute(tree), "-MD", launcher=False)
    assert sorted(tree.outcome() for tree in trees) == ["hit"] * 7 + ["stored"]
    stats = [sandbox.stats({"CUBIND_ADDRESS": node.address()}) for node in nodes]
    assert [sum(each[name] for each in stats) for name in ("builds", "build_hits")] == [1, 7]


def test_a_path_in_a_macro_does_not_move_with_the_checkout(checkout, gcc):
    files = UNIT | {"inc/h.h": "#include NAME\n", "inc/value.h": "#define VALUE 1\n"}
    first, second = (checkout(files, name) for name in ("one", "another"))
    flag = f'-DNAME="{first.root}/inc/value.h"'
    assert first.check(gcc, *absolute(first), flag) == "stored"
    first.write("inc/value.h", "#define VALUE 2\n")
    assert second.check(gcc, *absolute(second), flag) == "stored"


def test_a_failure_is_the_compilers_and_is_not_stored(checkout, compiler):
    tree = checkout(UNIT | {"inc/h.h": "#define VALUE undeclared\n"})
    assert [tree.check(compiler, *BUILD, status=1) for _ in range(2)] == ["built"] * 2


@pytest.mark.parametrize(
    "flag", ["-S", "-E", "-fstack-usage", "-Wa,--warn", "-Wp,-MD,unit.d", "-save-temps"]
)
def test_a_flag_that_is_not_listed_runs_unchanged(checkout, gcc, flag):
    tree = checkout(UNIT)
    assert tree.check(gcc, *BUILD, flag) == "unchanged"
    assert flag in tree.cause()


def test_a_script_in_place_of_the_compiler_is_never_cached(checkout, gcc):
    tree = checkout(UNIT)
    script = tree.write("bin/gcc", f'#!/bin/sh\nexec {gcc} "$@"\n')
    script.chmod(0o755)
    assert [tree.check(script, *BUILD) for _ in range(2)] == ["built"] * 2
    assert "script" in tree.cause()


def test_a_missing_compiler_is_named(cubind):
    result = cubind("cc", "no-such-gcc", "-c", "a.c", check=False)
    assert (result.returncode, "no-such-gcc" in result.stderr) == (127, True)
    assert cubind("cc", check=False).returncode == 2


def test_the_command_runs_unchanged_when_the_daemon_is_absent_or_frozen(sandbox, checkout, gcc):
    tree = checkout(UNIT)
    absent = {"CUBIND_ADDRESS": f"unix:{sandbox.root}/absent.sock"}
    assert tree.check(gcc, *BUILD, env=absent) == "unchanged"
    assert tree.check(gcc, *BUILD) == "stored"
    deliver(*sandbox.daemons(), signal.SIGSTOP)
    assert tree.check(gcc, *BUILD, env={"CUBIND_PING_TIMEOUT_MS": 200}) == "unchanged"


def test_response_files_and_variables_are_in_the_key(checkout, compiler):
    tree = checkout(UNIT | {"other/h.h": "#define VALUE 2\n"})
    outcomes = []
    for folder in ("inc", "other", "inc"):
        tree.write("flags", f"-c 'src/a.c'\n-I \"{folder}\"")
        outcomes.append(tree.check(compiler, "@flags"))
        outcomes.append(tree.check(compiler, "-c", "src/a.c", env={"CPATH": folder}))
    assert outcomes == ["stored"] * 4 + ["hit"] * 2


@pytest.mark.parametrize("program", ["as", "cc1"])
def test_a_changed_program_is_a_miss_though_its_size_and_time_stay(checkout, gcc, program):
    tree = checkout(UNIT)
    original = tree.run(gcc, f"-print-prog-name={program}", launcher=False)["out"].decode()
    (tree.root / "tools").mkdir()
    copy = tree.root / "tools" / program
    shutil.copy(shutil.which(original.strip()), copy)
    env = {"LD_LIBRARY_PATH": locked("lib")}
    outcomes = [tree.check(gcc, *BUILD, env=env)]
    content = copy.read_bytes()
    for ending in (b"1", b"2"):
        copy.write_bytes(content + ending)
        os.utime(copy, (1, 1))
        outcomes += [tree.check(gcc, *BUILD, "-Btools/", env=env) for _ in range(2)]
    assert outcomes == ["stored", "stored", "hit", "stored", "hit"]


def test_each_checkouts_own_forced_include_is_checked(checkout, gcc):
    trees = [checkout(UNIT | {"config/c.h": "int c = 1;\n"}, name) for name in "xyz"]
    trees[2].write("config/c.h", "int c = 2;\n")
    outcomes = [t.check(gcc, *absolute(t), "-MD", "-include", t.root / "config/c.h") for t in trees]
    assert outcomes == ["stored", "hit", "stored"]
