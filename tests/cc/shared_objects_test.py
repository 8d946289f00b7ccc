"""Commands that compile and link at once, and precompiled headers. Inductor has both."""

import os
import subprocess

import pytest
from builds_rig import locked

UNIT = {"a.c": "int value(void);\nint twice(void) { return 2 * value(); }\n"}
LINK = ["a.c", "-shared", "-fPIC", "-ltotal"]


def add_library(tree, path, value, archive_flags="rcD", flags=()):
    """A static or a shared library, by its name."""
    source = tree.write("value.c", f"int value(void) {{ return {value}; }}\n")
    target = tree.write(path, "")
    target.unlink()
    is_static = target.suffix == ".a"
    made = target.with_suffix(".o") if is_static else target
    kind = "-c" if is_static else "-shared"
    subprocess.run([locked("bin/gcc"), kind, *flags, "-fPIC", source, "-o", made], check=True)
    if is_static:
        [ar] = locked("bin").glob("*-linux-gnu-ar")
        subprocess.run([ar, archive_flags, target, made], check=True)


def test_checkouts_share_a_shared_object(checkout, compiler):
    trees = [checkout(UNIT, name) for name in ("one", "another")]
    flags = ["-Wl,-z", "-Wl,now", "-MD", "-Wpedantic", "-Werror"]
    outcomes = []
    for tree in trees:
        add_library(tree, "lib/libtotal.a", 1)
        outcomes.append(tree.check(compiler, *LINK, f"-L{tree.root}/lib", *flags))
    assert outcomes == ["stored", "hit"], trees[0].cause()


def test_a_hit_is_executable_as_the_linkers_output_is(checkout, gcc):
    tree = checkout(UNIT)
    modes = []
    for _ in range(2):
        process = tree.start(gcc, "a.c", "-shared", "-fPIC")
        process.wait()
        modes.append((tree.root / "unit.out").stat().st_mode)
        tree.finish(process)
    assert (tree.outcome(), modes[1]) == ("hit", modes[0])


@pytest.mark.parametrize("path", ["second/libtotal.a", "second/libtotal.so", "first/libtotal.a"])
def test_a_library_that_changes_or_shadows_another_is_a_miss(checkout, compiler, path):
    tree = checkout(UNIT)
    command = [compiler, *LINK, "-Lfirst", "-Lsecond"]
    add_library(tree, "second/libtotal.a", 1)
    assert [tree.check(*command) for _ in range(2)] == ["stored", "hit"]
    add_library(tree, path, 2)
    assert tree.check(*command) == "stored"


def test_a_linker_script_that_names_another_checkout_is_followed(checkout, gcc):
    first, second = (checkout(UNIT, name) for name in ("one", "another"))
    for tree in first, second:
        add_library(tree, "lib/libreal.a", 1)
        tree.write("lib/libtotal.so", f"INPUT({first.root}/lib/libreal.a)")
    assert first.check(gcc, *LINK, f"-L{first.root}/lib") == "stored"
    add_library(first, "lib/libreal.a", 2)
    assert second.check(gcc, *LINK, f"-L{second.root}/lib") == "stored"


def test_the_variables_of_a_link_are_inputs(checkout, gcc):
    tree = checkout(UNIT)
    for value in 1, 2:
        add_library(tree, f"lib{value}/libtotal.a", value)
        assert tree.check(gcc, *LINK, env={"LIBRARY_PATH": f"lib{value}"}) == "stored"
    assert tree.check(gcc, *LINK, env={"LIBRARY_PATH": "lib2", "LD_RUN_PATH": "/x"}) == "stored"


def test_a_link_whose_inputs_are_not_all_known_is_never_cached(checkout, gcc):
    tree = checkout(UNIT | {"exports": "{ global: twice; local: *; };"})
    add_library(tree, "libtotal.a", 1, archive_flags="rcT")
    assert (tree.check(gcc, *LINK, "-L."), "thin" in tree.cause()) == ("built", True)
    assert tree.check(gcc, *LINK, "-L.", "-Wl,--version-script=exports") == "unchanged"
    assert tree.check(gcc, "a.c", "value.c", "-shared", "-fPIC") == "unchanged"
    add_library(tree, "libtotal.a", 1, flags=["-flto", "-ffat-lto-objects"])
    tree.run(gcc, *LINK, "-L.")
    assert (tree.outcome(), "-flto" in tree.cause()) == ("built", True)


HEADER = {"h.h": '#include "inner.h"\n', "inner.h": "#define V 1\n", "a.c": "int value = V;\n"}


def precompile(tree, compiler, header="h.h"):
    made = tree.run(compiler, "-c", "-x", "c-header", header)["unit.out"]
    (tree.root / "h.h.gch").write_bytes(made)


def test_gccs_precompiled_header_is_built_once_and_units_that_use_it_hit(checkout, gcc):
    tree = checkout(HEADER)
    outcomes = []
    for _ in range(2):
        precompile(tree, gcc)
        outcomes += [tree.outcome(), tree.check(gcc, "-c", "a.c", "-include", "h.h", "-MD")]
    assert outcomes == ["stored", "stored", "hit", "hit"]
    tree.write("inner.h", "#define V 2\n")
    precompile(tree, gcc)
    assert tree.outcome() == "stored"


def test_a_precompiled_header_counts_even_if_its_text_says_otherwise(checkout, gcc):
    tree = checkout(HEADER | {"a.c": '#include "h.h"\n#if V == 3\n#include "three.h"\n#endif\n'})
    tree.write("three.h", "int three;\n")
    outcomes = [tree.check(gcc, "-c", "a.c")]
    for value in 2, 3:
        precompile(tree, gcc, tree.write("other.h", f"#define V {value}\nint v = V;\n"))
        outcomes += [tree.check(gcc, "-c", "a.c") for _ in range(2)]
    assert outcomes == ["stored", "stored", "hit", "built", "built"]


def test_clangs_precompiled_header_is_never_cached(checkout):
    tree, clang = checkout(HEADER), locked("bin/clang")
    precompile(tree, clang)
    assert tree.outcome() == "unchanged"
    assert tree.check(clang, "-c", "a.c", "-include", "h.h") == "built"
    os.utime(tree.root / "inner.h", (1, 1))
    assert tree.check(clang, "-c", "a.c", "-include", "h.h", status=1) == "built"


def test_a_header_that_is_precompiled_as_cmake_does_it_hits(checkout, gcc, sandbox):
    tree = checkout(HEADER | {"empty.c": ""})
    flags = ["-x", "c-header", "-include", tree.root / "h.h", "-o", "h.h.gch", "-c", "empty.c"]
    for outcome in "stored", "hit":
        env = sandbox.environment(tree.env)
        subprocess.run([sandbox.command, "cc", gcc, *flags], cwd=tree.root, env=env, check=True)
        assert tree.outcome() == outcome


def test_a_temporary_precompiled_header_serves_units_in_any_folder(checkout, gcc):
    """Inductor keeps its header under TMPDIR, which a batch system may make anew for each job."""
    outcomes, objects = [], []
    for job in "one", "another":
        headers = checkout({"h.h": "#define V 1\n"}, f"{job}-headers")
        kernels = checkout({"a.c": "int value = V;\n"}, f"{job}-kernels")
        headers.env["CUBIND_CC_TEMPORARY_SOURCE"] = kernels.env["CUBIND_CC_TEMPORARY_SOURCE"] = 1
        precompile(headers, gcc, headers.root / "h.h")
        command = [gcc, "-c", kernels.root / "a.c", "-include", headers.root / "h.h"]
        objects += [kernels.run(*command), kernels.run(*command, launcher=False)]
        outcomes += [headers.outcome(), kernels.outcome()]
    assert (outcomes, objects) == (["stored", "stored", "hit", "hit"], [objects[1]] * 4)
