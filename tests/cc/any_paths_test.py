"""With CUBIND_CC_ANY_PATHS, generated code hits in an environment at another path."""

HEADER = "static const char* where = __FILE__;\n#define VALUE {}\n"


def test_names_and_folders_do_not_count_but_contents_do(checkout, gcc):
    def build(name, value, **env):
        """As Inductor does: each file's name differs between environments."""
        tree = checkout({"package/library.h": HEADER.format(value)}, name)
        tree.env |= env
        header = tree.write(f"headers/{name}.h", "#include <library.h>\n")
        source = tree.write(f"kernels/{name}.main.c", "long f() { return VALUE + (long)where; }\n")
        flags = ["-g1", f"-I{tree.root}/package"]
        precompile = tree.start(gcc, "-x", "c-header", header, *flags)
        header.with_suffix(".h.gch").write_bytes(tree.finish(precompile)["unit.out"])
        outcomes = [tree.outcome()]
        made = tree.run(gcc, "-c", source, "-include", header, "-Winvalid-pch", "-MD", *flags)
        assert (made["status"], made["err"]) == (0, b"")
        assert str(source) in made["unit.d"][0][1]
        return [*outcomes, tree.outcome()], made["unit.out"]

    outcomes, first = build("one", 1, CUBIND_CC_ANY_PATHS=1)
    assert outcomes == ["stored", "stored"]
    assert build("another", 1, CUBIND_CC_ANY_PATHS=1) == (["hit", "hit"], first)
    assert build("changed", 2, CUBIND_CC_ANY_PATHS=1)[0] == ["stored", "stored"]
    outcomes, own = build("own", 1, CUBIND_CC_TEMPORARY_SOURCE=1)
    assert outcomes == ["stored", "stored"] and b"own/package/library.h" in own


def test_a_quoted_header_is_found_beside_each_source(checkout, gcc):
    tree = checkout({}, "tree")
    tree.env["CUBIND_CC_ANY_PATHS"] = 1
    for folder, value in ("one", 1), ("two", 2):
        tree.write(f"{folder}/value.h", f"#define VALUE {value}\n")
        source = tree.write(f"{folder}/main.c", '#include "value.h"\nint value = VALUE;\n')
        assert tree.check(gcc, "-c", source, f"-I{tree.root}") == "stored"


def test_a_name_counts_if_the_code_includes_the_file_by_it(checkout, gcc):
    step = "#undef VALUE\n#define VALUE {}\n"
    tree = checkout({"main.c": '#include "a.h"\nint value = VALUE;\n'}, "tree")
    tree.env["CUBIND_CC_ANY_PATHS"] = 1
    command = [gcc, "-c", tree.root / "main.c", "-include"]
    assert tree.check(*command, tree.write("a.h", step.format(1))) == "stored"
    assert tree.check(*command, tree.root / "a.h") == "hit"
    tree.write("a.h", step.format(2))
    assert tree.check(*command, tree.write("b.h", step.format(1))) == "stored"
