"""Which files `cubind compile` reads and writes."""

import codecs
import os
import random

import pytest
from library.support import VECTOR_ADD, named

KINDS = ["source", "ttir", "ttgir", "llir", "ptx"]


def test_a_miss_and_then_a_hit(cold):
    cold.write("add.ttir")
    first = cold.compile("add.ttir")
    assert (cold.counts(first), first.stderr) == ((1, 0, 0), "")
    assert cold.outputs() == ["add.cubin", "add.json"]
    assert cold.read("add.cubin").startswith(b"\x7fELF")
    assert {"name": "vector_add", "num_warps": 4, "shared": 0}.items() <= cold.metadata(
        "add"
    ).items()

    second = cold.compile("--emit", "ttir,layout,llir", "--emit", "ptx,cubin", "add.ttir")
    assert cold.counts(second) == (0, 1, 0)
    assert cold.outputs() == [
        f"add.{e}" for e in ("cubin", "json", "layout", "llir", "ptx", "ttir")
    ]
    assert cold.read("add.cubin").startswith(b"\x7fELF")
    assert b".entry vector_add" in cold.read("add.ptx")
    assert b"tt.func" in cold.read("add.ttir")
    assert cold.sandbox.stats()["compiles"] == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("wanted", [None, "ttir"])
def test_a_folder_gives_one_input_for_each_stem(work, seed, wanted):
    chance, expected = random.Random(seed), {}
    for number in range(12):
        folders = chance.choices(["a", "b c", "é.ttir", ".hidden"], k=chance.randrange(4))
        stem = "/".join([*folders, f"k{number}" + chance.choice(["", ".v2", " (copy)"])])
        kinds = {chance.choice(KINDS[:2]), *chance.sample(KINDS, 2)}
        for kind in kinds:
            work.write(f"in/{stem}.{kind}", named(f"from_{kind}"))
        if choices := [kind for kind in KINDS if kind in kinds and wanted in (None, kind)]:
            expected[stem] = f"from_{choices[0]}"

    work.compile("in", "-j", 1 + seed, *(["--from", wanted] if wanted else []))
    assert {stem: work.metadata(stem)["name"] for stem in work.cubins()} == expected


def test_what_is_not_a_kernel_is_passed_over(work):
    work.write("in/k.ttir")
    work.write("in/._k.ttir", b"\0\5\x16\7")
    work.write("in/notes.txt", b"notes")
    os.mkfifo(work.root / "in/pipe.ttir")
    (work.root / "in/loop").symlink_to(".")
    work.compile("in")
    assert work.cubins() == ["k"]


def test_a_pipe_or_any_name_works_with_from(work):
    work.write("k.txt")
    work.compile("k.txt", "./k.txt", "/dev/stdin", "--from", "ttir", input=VECTOR_ADD.decode())
    assert work.cubins() == ["k", "stdin"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: codecs.BOM_UTF8 + text,
        lambda text: codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n"),
    ],
    ids=["crlf", "bom", "both"],
)
def test_files_saved_on_windows_give_the_same_kernel(work, save):
    options, odd = b'{\n  "num_warps": 2\n}\n', "mes noyaux/été; $(x) 'à' %s"
    for stem, convert in ("clean", bytes), (odd, save):
        work.write(f"in/{stem}.ttir", convert(VECTOR_ADD))
        work.write(f"in/{stem}.json", convert(options))
    work.compile("in")
    assert work.read(f"{odd}.cubin") == work.read("clean.cubin")
    assert work.metadata(odd) == work.metadata("clean")
    assert work.metadata(odd)["num_warps"] == 2


def test_extensions_in_capitals(work):
    work.write("in/K.TTIR")
    work.write("in/K.JSON", {"num_warps": 2})
    work.compile("in")
    assert work.metadata("K")["num_warps"] == 2


def test_the_longest_name_and_one_that_is_not_utf8(work):
    stems = ["n" * 249, os.fsdecode(b"\xe9t\xe9")]
    for stem in stems:
        work.write(f"in/{stem}.ttir")
    work.compile("in")
    assert work.cubins() == stems


@pytest.mark.parametrize("output", ["in", "in/", "link", "new/../in"])
@pytest.mark.parametrize(("victim", "flags"), [("k.json", []), ("k.ttir", ["--emit", "ttir"])])
def test_an_input_is_never_overwritten(work, output, victim, flags):
    work.write("in/k.source")
    path = work.write(f"in/{victim}", b"{}")
    (work.root / "link").symlink_to("in")
    result = work.run("in", "--arch", "sm_90a", "-o", output, *flags, status=2)
    assert f"would overwrite the input in/{victim}" in result.stderr
    assert path.read_bytes() == b"{}"
    assert not (work.root / "in/k.cubin").exists()


def test_earlier_results_inside_the_searched_folder_are_not_inputs(work):
    work.write("k.ttir")
    for _ in range(2):
        work.compile(".", "--emit", "ttir,ptx")
        assert work.cubins() == ["k"]


def test_two_inputs_never_share_an_output(work):
    result = work.compile(work.write("a/k.ttir"), work.write("b/k.ttir"), status=2)
    assert "would both be written to out/k.cubin" in result.stderr
    assert not work.outputs()


def test_a_binary_is_not_written_without_its_metadata(work):
    work.write("in/a.ttir")
    work.write("in/b.ttir")
    (work.out / "a.json").mkdir(parents=True)
    result = work.compile("in", status=1)
    assert result.stderr == "in/a.ttir: cannot write: out/a.json: Is a directory\n"
    assert work.outputs() == ["b.cubin", "b.json"]
