"""Headers that appear, vanish or change, and units that depend on more than their headers."""

import contextlib
import fcntl
import os
import random
import signal

import pytest
from builds_rig import locked
from sandbox import wait_until

BUILD = ["-c", "src/a.c", "-Ifirst", "-Isecond"]
TEST = "#if {}\nint value = 1;\n#else\nint value = 2;\n#endif\n"


@pytest.mark.parametrize(
    ("header", "new"),
    [
        ('#include "deep/h.h"', "first/deep/h.h"),
        ('#include "deep/h.h"', "src/deep/h.h"),
        ("#include <stddef.h>", "first/stddef.h"),
        ('#define NAME "deep/h.h"\n#include NAME', "src/deep/h.h"),
        ('/* */ # /* */ include \\\n"deep/h.h"', "src/deep/h.h"),
        (TEST.format("__has_include(<new.h>)"), "second/new.h"),
        (TEST.format('__has_include ( "new.h" )'), "src/new.h"),
        ("#define HAS(x) __has_include(x)\n" + TEST.format("HAS(<new.h>)"), "first/new.h"),
    ],
)
def test_a_new_header_is_noticed(checkout, compiler, header, new):
    files = {"src/a.c": '#include "top.h"\n', "src/top.h": header + "\n"}
    tree = checkout(files | {"second/deep/h.h": "int old;\n"})
    assert [tree.check(compiler, *BUILD) for _ in range(2)] == ["stored", "hit"]
    path = tree.write(new, "int shadow = 3;\n")
    assert tree.check(compiler, *BUILD) == "stored"
    path.unlink()
    assert tree.check(compiler, *BUILD) in ("hit", "stored")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("const char* now = __TIME__;", "__TIME__"),
        ("#define JOIN(a, b) a##b\nconst char* now = JOIN(__TI, ME__);", "__TIME__"),
        ("const char* now = __DATE__;", "__DATE__"),
        ("const char* now = __TIMESTAMP__;", "__TIMESTAMP__"),
        ('__asm__(".incbin \\"src/a.c\\"");', ".incbin"),
        ("#define NAME <new.h>\n" + TEST.format("__has_include(NAME)"), "computed"),
    ],
)
def test_a_unit_with_other_inputs_is_built_every_time(checkout, gcc, code, cause):
    tree = checkout({"src/a.c": "#include <h.h>\n", "first/h.h": code + "\n"})
    for _ in range(2):
        assert tree.check(gcc, *BUILD, env={"SOURCE_DATE_EPOCH": 1}) == "built"
        assert cause in tree.cause()


def test_a_macro_may_name_a_header_in_the_source_itself(checkout, compiler):
    tree = checkout({"src/a.c": '#define NAME "h.h"\n#include NAME\n', "second/h.h": "int old;\n"})
    assert [tree.check(compiler, *BUILD) for _ in range(2)] == ["stored", "hit"]
    tree.write("src/h.h", "int shadow;\n")
    assert tree.check(compiler, *BUILD) == "stored"


def test_a_time_macro_that_is_not_used_does_no_harm(checkout, compiler):
    tree = checkout({"src/a.c": "/* __DATE__ */\n#define NOW __TIME__\nint x;\n"})
    assert [tree.check(compiler, *BUILD) for _ in range(2)] == ["stored", "hit"]


@pytest.mark.parametrize("change", ["edit", "shadow", "swap"])
def test_a_header_that_changes_during_the_build_is_not_stored(checkout, gcc, change):
    """A lease on the last header holds the compiler up until the first one has changed."""
    tree = checkout(
        {
            "src/a.c": "#include <h.h>\n#include <last.h>\n",
            "second/h.h": "int value = 1;\n",
            "spare/h.h": "int value = 2;\n",
            "src/last/last.h": "",
        }
    )
    command = [gcc, *BUILD, "-Isrc/last"]
    with contextlib.ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGIO, signal.signal(signal.SIGIO, signal.SIG_IGN))
        last = stack.enter_context((tree.root / "src/last/last.h").open("r+"))
        fcntl.fcntl(last, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        process = tree.start(*command)
        wait_until(lambda: fcntl.fcntl(last, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "a reader")
        if change == "swap":
            (tree.root / "second").rename(tree.root / "gone")
            (tree.root / "spare").rename(tree.root / "second")
        else:
            folder = "second" if change == "edit" else "first"
            os.utime(tree.write(f"{folder}/h.h", "int value = 2;\n"), (1, 1))
    assert tree.finish(process)["status"] == 0
    assert (tree.outcome(), "during the build" in tree.cause()) == ("built", True)
    assert tree.check(*command) == "stored"


FOLDERS = ["src", "one", "two", "one/sub", "sys"]
NAMES = ["a.h", "b.h", "c.h", "sub/d.h"]
FLAGS = ["-O0", "-O2", "-g", "-DEXTRA=1", "-DEXTRA=2", "-Wall", "-fPIC", "-includec.h"]


def random_header(rng, name):
    """Includes only later names, or its own next namesake, so that nothing is recursive."""
    lines = [f"+ {rng.randrange(1, 4)}"]
    for other in NAMES[NAMES.index(name) + 1 :]:
        spelled = rng.choice([f'"{other}"', f"<{other}>"])
        lines += rng.choice(
            [
                [],
                [f"#include {spelled}"],
                [f"#if __has_include({spelled})", "+ 100", "#endif"],
                ["#undef NAME", f"#define NAME {spelled}", "#include NAME"],
            ]
        )
    lines += rng.choice(
        [[]] * 4
        + [["+ sizeof __FILE__"], ["#warning here"], ["#ifdef EXTRA", "+ EXTRA", "#endif"]]
        + [[f"#if __has_include_next(<{name}>)", f"#include_next <{name}>", "#endif"]]
    )
    return "\n".join(["#ifdef IN_SUM", *lines, "#endif", ""])


@pytest.mark.parametrize("seed", range(6))
def test_random_changes_give_the_compilers_own_result(checkout, seed):
    rng = random.Random(seed)
    compiler = locked("bin/clang" if seed % 3 == 2 else "bin/gcc")
    files = {f"sys/{name}": random_header(rng, name) for name in NAMES}
    files["src/a.c"] = '#define IN_SUM\nint sum = 0\n#include "a.h"\n#include <b.h>\n;\n'
    trees = [checkout(files, name) for name in ("left", "the-right")]
    search, flags, outcomes = ["one", "two"], [], []
    for _ in range(25):
        name = rng.choice(NAMES)
        here, there = (f"{rng.choice(FOLDERS)}/{name}" for _ in range(2))
        text = random_header(rng, name)
        step = rng.choice(["write", "write", "move", "remove", "flags", "order"])
        if step == "flags":
            flags = rng.sample(FLAGS, 2) + rng.choice([[], ["-MD"], ["-MMD", "-MP"]])
        elif step == "order":
            search.reverse()
        for tree in trees[: rng.choice([1, 2, 2, 2])]:
            path = tree.root / here
            if step == "write":
                tree.write(here, text)
            elif step in ("move", "remove") and path.exists() and not here.startswith("sys"):
                if step == "move":
                    path.replace(tree.write(there + ".new", "").with_suffix(""))
                path.unlink(missing_ok=True)
        for tree in trees:
            root = f"{tree.root}/" if seed % 2 == 0 else ""
            paths = [f"-I{root}{folder}" for folder in search] + ["-isystem", f"{root}sys"]
            outcomes.append(tree.check(compiler, "-c", f"{root}src/a.c", *paths, *flags))
    assert set(outcomes) == {"hit", "stored"}
