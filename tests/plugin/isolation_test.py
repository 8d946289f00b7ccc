"""One request's knobs, Triton or engine never reach another."""

import os
import shutil

import pytest
from jobs_rig import triton_package

PRODUCT = "from kernels import *; k = product('*fp32'); report([digest(k), engine(k)])"
SCALED = "from kernels import *; k = scaled(); report([digest(k), engine(k), k.hash])"


def test_each_knob_changes_its_own_request_and_no_other(jobs):
    settings = [
        {},
        {"DISABLE_LLVM_OPT": "1"},
        {"DISABLE_MMA_V3": "1"},
        {"TRITON_F32_DEFAULT": "tf32x3"},
        {"DISABLE_PTXAS_OPT": "1"},
        {"PTXAS_OPTIONS": "--opt-level=1"},
    ]
    folder = {"TRITON_CACHE_DIR": jobs.sandbox.root / "kept"}
    stock = [jobs.value(PRODUCT, env=env, plugin=False)[0] for env in settings]
    assert len(set(stock)) == len(settings)
    for env, binary in [*zip(settings, stock, strict=True), ({}, stock[0])]:
        assert jobs.value(PRODUCT, env=env | folder) == [binary, "triton"], env


def test_a_knob_that_is_set_for_a_while_leaves_no_trace(jobs):
    code = """
        from kernels import *
        if os.getenv("DETOUR"):
            os.environ["DISABLE_LLVM_OPT"] = "disable-lsr"
            product(options={"num_stages": 2})
            del os.environ["DISABLE_LLVM_OPT"]
            with triton.knobs.compilation.scope():
                triton.knobs.compilation.disable_line_info = True
                assert ".loc" not in product().asm["ptx"]
        report(digest(product()))
    """
    assert jobs.value(code, env={"DETOUR": 1}) == jobs.value(code, plugin=False)


@pytest.mark.parametrize(
    "variable",
    [
        "TRITON_KERNEL_DUMP",
        "MLIR_ENABLE_DUMP",
        "TRITON_ALWAYS_COMPILE",
        "TRITON_INSTRUMENTATION_MODE",
    ],
)
def test_with_a_knob_that_dumps_the_job_compiles_by_itself(jobs, variable):
    ours, stock = (jobs.run(SCALED, env={variable: 1}, plugin=on) for on in (True, False))
    assert ours == stock
    assert jobs.sandbox.stats()["requests"] == 0


def test_an_overridden_kernel_reaches_no_other_job(jobs, sandbox):
    folders = {"TRITON_DUMP_DIR": sandbox.root / "ir", "TRITON_OVERRIDE_DIR": sandbox.root / "ir"}
    plain = jobs.value(SCALED, env=folders | {"TRITON_KERNEL_DUMP": 1})[0]
    for path in (sandbox.root / "ir").glob("*/*"):
        if path.suffix == ".ttir":
            path.write_text(path.read_text().replace("2.000000e+00", "3.000000e+00"))
        else:
            path.unlink()
    kept = {"TRITON_CACHE_DIR": sandbox.root / "kept"}
    assert jobs.value(SCALED, env=folders | kept | {"TRITON_KERNEL_OVERRIDE": 1})[0] != plain
    assert jobs.value(SCALED, env=kept)[:2] == [plain, "triton"]


@pytest.mark.parametrize(
    "change",
    [
        "stock = Backend.make_ptx; Backend.make_ptx = lambda *a: stock(*a) + '// mine'",
        "triton.knobs.runtime.add_stages_inspection_hook = lambda *_: None",
        "triton.knobs.propagate_env = False; triton.knobs.nvidia.disable_ptxas_opt = True",
        "triton.knobs.compilation.instrumentation_mode = 'consan'",
        "triton._C.libtriton.passes.ttgpuir.add_coalesce = lambda _: None",
        "triton.backends.nvidia.compiler.sm_arch_from_capability = lambda _: 'sm_90a'",
    ],
)
def test_what_only_the_jobs_process_has_is_compiled_there(jobs, change):
    setup = "import triton; from triton.backends.nvidia.compiler import CUDABackend as Backend"
    assert jobs.value(f"{setup}; {change}; {SCALED}")[1] == "job"


def link_or_copy(source, target):
    (shutil.copy2 if source.endswith(".py") else os.symlink)(source, target)


@pytest.fixture
def own_triton(sandbox):
    """A Triton that the test may change, with a function that marks its PTX."""
    package = sandbox.root / "site/triton"
    ignore = shutil.ignore_patterns("__pycache__", "include")
    shutil.copytree(triton_package("3.6"), package, ignore=ignore, copy_function=link_or_copy)
    compiler = package / "backends/nvidia/compiler.py"
    text = compiler.read_text()

    def mark(word):
        line = "        if knobs.nvidia.dump_nvptx:"
        compiler.write_text(text.replace(line, f"        ret += '// {word}'\n{line}"))

    return package.parent, mark


def test_installations_work_side_by_side_and_one_may_be_replaced_in_place(jobs, own_triton):
    site, mark = own_triton
    code = """
        from kernels import *
        def marked(kernel):
            return [engine(kernel), kernel.asm["ptx"].rpartition("//")[2].strip()]
        report(marked(scaled(2)))
        input()
        report(marked(scaled(3)))
    """
    mark("first")
    old = jobs.start(code, path=[site])
    assert old.next_report() == ["triton", "first"]
    mark("replaced")
    new, other = jobs.start(code, path=[site]), jobs.start(code)
    assert new.next_report() == ["triton", "replaced"]
    assert other.next_report()[1] not in ("first", "replaced")
    for job in old, new:
        job.resume()
    outcome = old.finish()
    assert outcome.value == ["job", "first"] and len(outcome.warnings) == 1
    assert new.finish().value == ["triton", "replaced"]


def test_native_then_stock_then_native_each_get_their_own(jobs, triton):
    def run(engine, plugin=True):
        env = {"TRITON_CACHE_DIR": jobs.sandbox.root / "kept", "CUBIND_ENGINE": engine}
        return jobs.value(SCALED, triton=triton, env=env, plugin=plugin)

    native, stock, again, hosted = run("native"), run(None, False), run("native"), run("triton")
    assert [native[1], stock[1], hosted[1]] == ["native", "job", "triton"]
    assert again == native
    assert native[0] != stock[0] == hosted[0]
    assert len({native[2], stock[2], hosted[2]}) == 3


@pytest.mark.parametrize("engine, warnings", [("native", 1), ("auto", 0)])
def test_triton_compiles_what_the_native_engine_cannot(jobs, engine, warnings):
    code = """
        from kernels import *
        built = [scaled(), product(options={"num_ctas": 2}), product(target=MI300)]
        report([[engine(k) for k in built], list(built[0].asm)])
    """
    outcome = jobs.run(code, env={"CUBIND_ENGINE": engine})
    stages = ["source", "ttir", "ttgir", "llir", "ptx", "cubin"]
    assert outcome.value == [["native", "native", "triton"], stages]
    assert len(outcome.warnings) == warnings


def test_an_older_driver_gets_native_kernels_from_tritons_assembler(jobs, sandbox):
    code = (
        "from kernels import *; k = scaled(); report([engine(k), b'release 13.' not in k.kernel])"
    )
    source = sandbox.root / "driver.c"
    for version, is_cuda_12 in (12040, True), (13000, False):
        source.write_text(f"int cuDriverGetVersion(int* v) {{ *v = {version}; return 0; }}")
        assert os.system(f"gcc -shared -fPIC {source} -o {sandbox.root}/libcuda.so.1") == 0
        env = {"CUBIND_ENGINE": "native", "LD_LIBRARY_PATH": sandbox.root}
        assert jobs.value(code, env=env) == ["native", is_cuda_12]
