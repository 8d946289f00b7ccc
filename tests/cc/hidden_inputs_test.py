"""Inputs of a build that are not the contents of the files that it includes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from builds_rig import locked

VALUE = "int value = V;\n"


def test_where_a_link_leads(checkout, gcc):
    files = {f"v{n}/x.h": '#include "y.h"\n' for n in (1, 2)}
    files |= {f"v{n}/y.h": f"#define V {n}\n" for n in (1, 2)}
    unit = checkout(files | {"a.c": f"#include <x.h>\n{VALUE}", "system_view/other.h": ""})
    link = unit.root / "system_view/x.h"
    for version in "v1", "v2":
        link.unlink(missing_ok=True)
        link.symlink_to(f"../{version}/x.h")
        assert unit.check(gcc, "-isystem", link.parent, "-c", "a.c", "-MD") != "hit"


def test_which_paths_are_one_file(checkout, compiler):
    header = "#pragma once\n#ifdef V\n#undef V\n#define V 2\n#else\n#define V 1\n#endif\n"
    unit = checkout({"x.h": header, "a.c": f'#include "x.h"\n#include "y.h"\n{VALUE}'})
    (unit.root / "y.h").symlink_to("x.h")
    assert unit.check(compiler, "-c", "a.c") == "stored"
    (unit.root / "y.h").unlink()
    os.utime(unit.write("y.h", header), (1, 1))
    assert unit.check(compiler, "-c", "a.c") != "hit"


def test_a_macro_in_a_wrapped_has_include(checkout, compiler):
    source = "#define HAS(x) __has_include(x)\n#define D d\n#if HAS(<D/x.h>)\nint found;\n#endif\n"
    unit = checkout({"a.c": source, "i/d/other.h": ""})
    unit.check(compiler, "-Ii", "-c", "a.c")
    unit.write("i/d/x.h", "")
    assert unit.check(compiler, "-Ii", "-c", "a.c") != "hit"


@pytest.mark.parametrize("directive", [".include  ", ".INCLUDE ", ".INCBIN "])
def test_what_the_assembler_reads(checkout, gcc, directive):
    unit = checkout({"a.c": f'asm("{directive}\\"x.s\\"");\n', "x.s": ".byte 1\n"})
    assert unit.check(gcc, "-c", "a.c") == "built"


def test_the_path_in_the_name_of_a_lambda(checkout):
    source = """
        template <class T> constexpr int size_of_name(T) { return sizeof(__PRETTY_FUNCTION__); }
        int size() { constexpr int n = size_of_name([] {}); return n; }
    """
    for name in "short", "much_longer":
        unit = checkout({"a.cc": source}, name)
        assert unit.check(locked("bin/clang++"), "-std=c++17", "-c", unit.root / "a.cc") != "hit"


@pytest.mark.parametrize(
    "flags", [["-include", "/dev/null"], ["-MD", "-MT", "./t"], ["-MD", "-MQ", "q", "-MT", "t"]]
)
def test_what_a_hit_could_not_repeat_runs_unchanged(checkout, gcc, flags):
    assert checkout({"a.c": "int x;\n"}).check(gcc, "-c", "a.c", *flags) == "unchanged"


def test_only_the_compilers_own_libraries_count_on_the_loaders_path(checkout, gcc):
    unit = checkout({"a.c": "int x;\n", "lib/libother.so": ""})
    env = {"LD_LIBRARY_PATH": unit.root / "lib"}
    assert [unit.check(gcc, "-c", "a.c", env=each) for each in ({}, env)] == ["stored", "hit"]
    mapped = Path("/proc/self/maps").read_text().split()
    libm = next(path for path in mapped if "/libm." in path or "/libm-" in path)
    shutil.copy(libm, unit.root / "lib/libm.so.6")
    assert unit.check(gcc, "-c", "a.c", env=env) == "stored"


def test_the_standard_input_is_left_to_the_compiler(checkout, gcc, sandbox):
    unit = checkout({"a.c": f'#include "/dev/stdin"\n{VALUE}'})
    for _ in range(2):
        command = [sandbox.command, "cc", gcc, "-c", "a.c"]
        env = sandbox.environment(unit.env)
        subprocess.run(command, input=b"#define V 1\n", cwd=unit.root, env=env, check=True)
        assert unit.outcome() == "built"


def test_a_path_that_only_ends_as_a_root_does_is_not_rewritten(checkout, gcc):
    first, second = (checkout({"a.c": "#include <h.h>\n"}, name) for name in ("one", "another"))
    outer = checkout({f"{str(first.root)[1:]}/h.h": "#warning here\n"}, "outer")
    folder = f"-I{outer.root}{first.root}/"
    for unit in first, second:
        assert unit.check(gcc, "-c", unit.root / "a.c", folder) in ("stored", "hit")


LOCATION = """
    #define LENGTH __builtin_strlen
    struct Location {
      static constexpr int current(const char* file = __builtin_FILE()) {
        return __builtin_strlen(file);
      }
    };
"""
# With the macro of glibc 2.39.
ASSERT = r"""
    extern "C" void __assert_fail(const char*, const char*, unsigned, const char*);
    #define assert(c) (c ? void(0) : __assert_fail (#c, __builtin_FILE (), __builtin_LINE (), ""))
"""


@pytest.mark.parametrize(
    ("header", "source", "outcome"),
    [
        (ASSERT + r"""inline void f(char c) { assert(c != *"=\""); }""", "auto p = f;", "hit"),
        (ASSERT, "void f(int n) { assert(n == 1); }", "stored"),
        (ASSERT + "void f(bool b = (assert(false), true));", "void g() { f(); }", "stored"),
        ("struct S { int n, current; template <int = 0> S() : n(), current((1)) {} };", "", "hit"),
        ("", "struct S { int current; S() : current(LENGTH(__builtin_FILE())) {} } s;", "stored"),
        (
            "",
            "template <int> int current(int n = LENGTH(__builtin_FILE())) { return n; }"
            "int n = current<0>();",
            "stored",
        ),
        ("inline int f() { return Location::current(); }", "int n = f();", "hit"),
        ("void f(int n) { if (n) {} else { f(Location::current()); } }", "", "hit"),
        ("", "int f() { return Location::current(); }", "stored"),
        ("constexpr int f(int n = Location::current()) { return n; }", "int n = f();", "stored"),
        ("constexpr int f(int n = {Location::current()}) { return n; }", "int n = f();", "stored"),
        (
            'constexpr char f(const char* s = 0 ? "" : __builtin_FILE()) { return *s; }',
            "",
            "stored",
        ),
        (
            "constexpr int f(int n = (';', Location::current())) { return n; }",
            "int n = f();",
            "stored",
        ),
        ("struct S { int n{Location::current()}; };", "S s = {};", "stored"),
        ("constexpr char f(const char* s = __builtin_FILE()) { return s[32]; }", "", "stored"),
    ],
)
def test_a_source_location_ties_a_result_to_its_callers_folder(
    checkout, compiler, header, source, outcome
):
    library = checkout({"h.h": LOCATION + header}, "library")
    for name in "short", "much_longer":
        unit = checkout({"a.cc": f"#include <h.h>\n{source}\n"}, name)
        last = unit.check(
            compiler, "-std=c++17", "-O2", f"-I{library.root}", "-c", unit.root / "a.cc"
        )
    assert last == outcome


def test_a_header_that_only_the_compiler_proper_includes(checkout, gcc):
    source = '#pragma GCC optimize("O2")\n#ifdef __OPTIMIZE__\n#include "h.h"\n#endif\n'
    unit = checkout({"a.c": source})
    for value in 1, 2:
        unit.write("h.h", f"int value = {value};\n")
        assert unit.check(gcc, "-c", "a.c") != "hit"


@pytest.mark.parametrize(("flags", "env"), [(["-Ii1", "-Ii2"], {}), ([], {"CPATH": "i1:i2"})])
def test_a_file_in_place_of_a_folder_of_headers(checkout, gcc, flags, env):
    unit = checkout({"a.c": f"#include <h.h>\n{VALUE}", "i1": "", "i2/h.h": "#define V 2\n"})
    assert unit.check(gcc, "-c", "a.c", *flags, env=env) == "stored"
    (unit.root / "i1").unlink()
    unit.write("i1/h.h", "#define V 1\n")
    assert unit.check(gcc, "-c", "a.c", *flags, env=env) == "stored"


def test_two_folders_of_headers_that_are_one_in_another_checkout(checkout, compiler):
    header = "+ 1\n#if __has_include_next(<h.h>)\n#include_next <h.h>\n#endif\n"
    files = {"a.c": "int sum = 0\n#include <h.h>\n;\n", "i1/h.h": header}
    linked, copied = checkout(files, "linked"), checkout(files | {"i2/h.h": header}, "copied")
    (linked.root / "i2").symlink_to("i1")
    for unit in linked, copied:
        assert unit.check(compiler, "-c", "a.c", "-Ii1", "-Ii2") == "stored"


def test_hard_links_that_become_copies(checkout):
    header = "#pragma once\n#ifdef V\n#undef V\n#define V 2\n#else\n#define V 1\n#endif\n"
    unit = checkout({"x.h": header, "a.c": f'#include "x.h"\n#include "y.h"\n{VALUE}'})
    (unit.root / "y.h").hardlink_to(unit.root / "x.h")
    assert unit.check(locked("bin/clang"), "-c", "a.c") == "stored"
    (unit.root / "y.h").unlink()
    unit.write("y.h", header)
    assert unit.check(locked("bin/clang"), "-c", "a.c") == "stored"


def test_a_temporary_folder_that_a_variable_names(checkout, gcc):
    source = "#if __has_include(<v.h>)\nint found;\n#endif\n"
    first, second = (checkout({"a.c": source, "inc/x.h": ""}, name) for name in ("one", "another"))
    env = {"CUBIND_CC_TEMPORARY_SOURCE": 1, "CPATH": first.root / "inc"}
    assert first.check(gcc, "-c", first.root / "a.c", env=env) == "stored"
    first.write("inc/v.h", "")
    assert second.check(gcc, "-c", second.root / "a.c", env=env) == "stored"


def test_a_warning_that_names_a_folder_within_a_flag(checkout):
    for name in "one", "another":
        unit = checkout({"a.c": "int x;\n"}, name)
        assert unit.check(locked("bin/clang"), "-c", "a.c", f"-L{unit.root}/lib") == "stored"


def test_a_limit_on_the_size_of_files_does_no_harm(checkout, gcc, sandbox):
    unit = checkout({"a.c": "int x;\n"})
    assert unit.check(gcc, "-c", "a.c") == "stored"
    [table] = sandbox.runtime.glob("*/file-digests-*")
    table.unlink()
    command = [
        "sh",
        "-c",
        'ulimit -f 100; exec "$@"',
        "sh",
        sandbox.command,
        "cc",
        gcc,
        "-c",
        "a.c",
    ]
    subprocess.run(command, cwd=unit.root, env=sandbox.environment(unit.env), check=True)
    assert unit.outcome() == "hit"


def test_a_damaged_table_of_digests_does_no_harm(checkout, gcc, sandbox):
    unit = checkout({"a.c": "int x;\n"})
    assert unit.check(gcc, "-c", "a.c") == "stored"
    [table] = sandbox.runtime.glob("*/file-digests-*")
    damaged = bytearray(table.read_bytes())
    damaged[50::80] = b"?" * len(damaged[50::80])  # A byte of each slot's digest.
    table.write_bytes(damaged)
    assert unit.check(gcc, "-c", "a.c") == "hit"
