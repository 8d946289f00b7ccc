"""A kernel's files are named from their import root, so a copy of a checkout gets the same code."""

import os
import re
import shutil
import textwrap

import pytest
from jobs_rig import ABSOLUTE_PATHS, PRELUDE

RELEASES = ["3.2", "3.6", "3.9"]
IMPORTS = PRELUDE + "from kernels import *\n"
STRICT = {"CUBIND_STRICT": "all"}


@pytest.fixture
def checkouts(sandbox):
    """Writes the files to two folders, with different times. Returns each one's main.py."""

    def write(files):
        first, second = sandbox.root / "first", sandbox.root / "second/copy"
        for name, text in files.items():
            (first / name).parent.mkdir(parents=True, exist_ok=True)
            (first / name).write_text(IMPORTS + textwrap.dedent(text))
        shutil.copytree(first, second)
        for name in files:
            os.utime(second / name, (1e9, 1e9))
        return first / "main.py", second / "main.py"

    return write


@pytest.fixture
def run(jobs):
    """Runs a script from its own folder, where ptxas could find the files by their names."""
    return lambda script, **options: jobs.value(script, cwd=script.parent, **options)


PACKAGE = {
    "model/ops/guards.py": """
        @triton.jit
        def guarded(x):
            tl.device_assert(x > 0, "positive")
            return x
    """,
    "main.py": """
        from model.ops.guards import guarded
        @triton.jit
        def total(x):
            tl.store(x, guarded(tl.sum(tl.load(x + tl.arange(0, 128)))))
        kernel = build(total, "*fp32", options={"debug": True})
        report([kernel.kernel.decode("latin-1"), kernel.asm["ptx"], kernel.asm["ttir"]])
    """,
}


@pytest.mark.parametrize(
    "release, engine", [*((release, "triton") for release in RELEASES), ("3.6", "native")]
)
def test_a_copy_hits_and_would_compile_the_same_bytes(sandbox, checkouts, run, release, engine):
    first, second = checkouts(PACKAGE)
    env = {"CUBIND_ENGINE": engine}
    binary, ptx, ttir = made = run(first, triton=release, env=env)
    assert {"main.py", "model/ops/guards.py", "triton/language/standard.py"} == set(
        re.findall(r'\.file\s+\d+ "(.*)"', ptx)
    )
    assert "guards.py\0" in binary
    assert not re.search(f"{sandbox.root}|site-packages", binary + ptx + ttir)
    assert run(second, triton=release, env=env | STRICT) == made
    elsewhere = {"CUBIND_CACHE_DIR": sandbox.root / "empty"}
    assert run(second, triton=release, env=env | elsewhere) == made


@pytest.mark.parametrize("release", ["3.2", "3.6"])
def test_a_copy_passes_verification(jobs, sandbox, checkouts, run, release):
    first, second = checkouts(PACKAGE)
    made = run(first, triton=release)
    wrapper = [sandbox.command, "run", "--verify", "--"]
    verified = jobs.run(second, triton=release, wrapper=wrapper, cwd=second.parent)
    assert "2 stored results verified, 0 differences" in verified.stderr
    assert verified.value == made


@pytest.mark.parametrize("release", ["3.2", "3.6"])
def test_with_absolute_paths_each_copy_has_its_own(checkouts, run, release):
    first, second = checkouts(PACKAGE)
    run(first, triton=release)
    assert f"{first.parent}/model/ops" in run(first, triton=release, env=ABSOLUTE_PATHS)[0]
    binary = run(second, triton=release, env=ABSOLUTE_PATHS)[0]
    assert "/copy/model/ops" in binary and str(first.parent) not in binary


def test_a_patch_under_the_plug_ins_own_wrapper_is_noticed(jobs, sandbox):
    code = """
        from triton.compiler.code_generator import CodeGenerator
        stock, shift = CodeGenerator.__init__, int(os.environ["SHIFT"])
        def shifted(*args, begin_line, **rest):
            stock(*args, begin_line=begin_line + shift, **rest)
        CodeGenerator.__init__ = shifted
        import cubind
        cubind.enable()
        from kernels import *
        report([engine(kernel := scaled()), kernel.asm["ttir"]])
    """
    options = {"plugin": False, "path": [sandbox.prefix / "share/cubind/python"]}
    first, second = (jobs.value(code, env={"SHIFT": shift}, **options) for shift in (0, 1000))
    assert first[0] == second[0] == "triton" and first[1] != second[1]


def test_a_misspelled_choice_is_named(jobs):
    code = "from kernels import *; report(scaled().asm['ttir'])"
    outcome = jobs.run(code, env={"CUBIND_SOURCE_PATHS": "full"})
    assert '"kernels.py"' in outcome.value
    assert "CUBIND_SOURCE_PATHS is 'full', but must be relative or absolute" in outcome.warnings[0]


@pytest.mark.parametrize("release", ["3.2", "3.6"])
def test_a_kernel_that_reads_its_path_gets_its_own(checkouts, run, release):
    main = """
        __file__ = tl.constexpr(__file__[-13:])
        @triton.jit
        def where(x):
            tl.device_print(__file__, tl.load(x))
        report(build(where, "*i32").asm["ttir"])
    """
    first, second = checkouts({"main.py": main})
    assert "first/main.py" in run(first, triton=release)
    assert "/copy/main.py" in run(second, triton=release)


# Each `and` of two tensors gives a warning at its line.
WARNS = """
    @triton.jit
    def {}(x):
        return tl.where(x > 0 and x < {}, x, 0)
"""
SAME_NAMES = {
    "left/ops.py": WARNS.format("left", 1),
    "right/ops.py": WARNS.format("right", 2),
    "main.py": """
        import runpy, warnings
        here = os.path.dirname(__file__)
        left, right = (runpy.run_path(f"{here}/{side}/ops.py", run_name=side)[side]
                       for side in ("left", "right"))
        @triton.jit
        def both(x):
            i = tl.arange(0, 16)
            tl.store(x + i, tl.view(left(tl.load(x + i)) + right(tl.load(x + i)), (16,)))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            kernel = build(both, "*fp32")
        shown = [(w.filename, w.lineno) for w in caught if w.category is UserWarning]
        report([kernel.asm["ptx"], list(dict.fromkeys(shown))])  # Triton repeats some.
    """,
}


@pytest.mark.parametrize("release", ["3.2", "3.6"])
def test_files_with_one_name_stay_apart_and_warnings_have_their_paths(checkouts, run, release):
    first, second = checkouts(SAME_NAMES)
    ptx, warnings = run(first, triton=release)
    assert set(re.findall(r'\.file\s+\d+ "(.*)"', ptx)) == {"main.py", "ops.py", "ops~2.py"}
    stock = run(second, triton=release, plugin=False)[1]
    assert run(second, triton=release, env=STRICT) == [ptx, stock]
    if release == "3.6":
        for main, shown in (first, warnings), (second, stock):
            files = [f"{main.parent}/{side}/ops.py" for side in ("left", "right")]
            assert [file for file, _ in shown[:2]] == files


@pytest.mark.parametrize("prints", [False, True])
def test_an_error_of_the_back_end_has_the_files_path(jobs, checkouts, prints):
    """With `static_print`, the job's own compile goes on from the front end's first run."""
    main = """
        @triton.jit
        def unlowerable(x, PRINTS: tl.constexpr):
            if PRINTS:
                tl.static_print("")
            tl.store(x, tl.load(x).to(tl.float8e4nv).to(tl.float32))
        target = GPUTarget("cuda", 80, 32)
        try:
            build(unlowerable, "*fp32", PRINTS="PRINTS" in os.environ, target=target,
                  options={"supported_fp8_dtypes": ("fp8e4nv",)})
        except RuntimeError as error:
            report(str(error))
    """
    first, _ = checkouts({"main.py": main})
    outcome = jobs.run(first, env={"PRINTS": 1 if prints else None})
    assert re.search(rf"^{first}:\d+:\d+: error", outcome.stderr, re.M), outcome.stderr


@pytest.mark.parametrize("release", ["3.2", "3.6"])
def test_a_file_of_ir_is_named_without_its_folder(sandbox, checkouts, run, release):
    main = """
        path = os.path.abspath("count.ttir")
        with open(path, "w") as file:
            file.write('''module {
              tt.func public @count(%p: !tt.ptr<i32>, %n: i32) {
                %one = arith.constant 1 : i32
                scf.for %i = %one to %n step %one : i32 {
                  %q = tt.addptr %p, %i : !tt.ptr<i32>, i32
                  tt.store %q, %i : !tt.ptr<i32>
                }
                tt.return
              }
            }''')
        kernel = triton.compile(path, HOPPER)
        report([digest(kernel), kernel.kernel.decode("latin-1")])
    """
    first, second = checkouts({"main.py": main})
    code, binary = made = run(first, triton=release)
    assert "count.ttir" in binary and str(sandbox.root) not in binary
    assert run(second, triton=release, env=STRICT) == made
    assert run(first, triton=release, plugin=False)[0] == code


def test_a_file_that_ptxas_reads_is_each_checkouts_own(jobs, checkouts):
    main = """
        sys.executable = "/in/another/container/python"
        report(digest(scaled(options={"ptx_options": "--options-file flags"})))
    """
    made = []
    for script, flags in zip(checkouts({"main.py": main}), ("-O3", "-O0"), strict=True):
        script.with_name("flags").write_text(flags)
        made.append(jobs.run(script, cwd=script.parent).value)
    assert made[0] != made[1] == jobs.value(script, cwd=script.parent, plugin=False)


FILE_OF_IR = """
    with open("one.ttir", "w") as file:
        file.write('''module attributes {a.note = 1 : i32} {
          tt.func public @one(%p: !tt.ptr<i32>) {
            %one = arith.constant 1 : i32
            tt.store %p, %one : !tt.ptr<i32>
            tt.return
          }
        }''')
    os.utime("one.ttir", (1e9, 1e9))
    report(exact_digest(triton.compile("one.ttir", HOPPER)))
"""


def test_a_file_of_ir_with_a_relative_path_gets_stocks_bytes_only_if_asked(checkouts, run):
    script, _ = checkouts({"main.py": FILE_OF_IR})
    shared = run(script, triton="3.2")
    assert run(script, triton="3.2", env=STRICT) == shared
    stock = run(script, triton="3.2", plugin=False)
    assert run(script, triton="3.2", env=ABSOLUTE_PATHS) == stock != shared
