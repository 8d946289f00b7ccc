"""With the plug-in, a job gets what stock Triton would have given it."""

import pytest
from jobs_rig import ABSOLUTE_PATHS, HERE, triton_package

HANDWRITTEN = """
    import gluon_kernels
    from kernels import *
    half = ["*fp16"] * 4
    built = {
        "softmax": build(softmax, "*fp32", "*fp32", "i32", BLOCK=1024, options={"num_warps": 8}),
        "matmul": product(),
        "matmul for Blackwell": product(target=BLACKWELL),
        "matmul for AMD": product(target=MI300),
        "attention": build(attention, *half, "i32", HEAD=64),
        "tma": build(tma_square, "tensordesc<fp16[64,64]>", "*fp16", "i32"),
        "gluon": gluon_kernels.reversed_sign(),
    }
    def described(kernel):
        metadata = json.loads(json.dumps(kernel.metadata._asdict(), default=vars))
        stages = {name: text for name, text in kernel.asm.items() if isinstance(text, str)}
        binary = {"code": digest(kernel), "bytes": exact_digest(kernel)}
        return binary | {"stages": stages, "metadata": metadata}
    report({name: described(kernel) for name, kernel in built.items()})
"""


def with_relative_paths(stages, release):
    for folder in HERE / "jobs", triton_package(release).parent:
        stages = {name: text.replace(f"{folder}/", "") for name, text in stages.items()}
    return stages


@pytest.mark.parametrize("no_line_info", [None, "1"])
def test_binaries_stages_and_metadata_are_stocks(jobs, triton, no_line_info):
    """With line information, the job asks for absolute paths. Without, its bytes are stock's."""
    env = {"TRITON_DISABLE_LINE_INFO": "1"} if no_line_info else ABSOLUTE_PATHS
    options = {"triton": triton, "env": env}
    stock = jobs.start(HANDWRITTEN, plugin=False, **options)
    cold, warm = jobs.value(HANDWRITTEN, **options), jobs.value(HANDWRITTEN, **options)
    assert warm == cold
    for name, theirs in stock.finish().value.items():
        assert cold[name]["metadata"].pop("engine") == "triton"
        assert list(cold[name]["metadata"].pop("signatures")) == [theirs["metadata"]["name"]]
        assert cold[name]["metadata"].pop("hash") != theirs["metadata"].pop("hash")
        if no_line_info:
            cold[name]["stages"], theirs["stages"] = (
                with_relative_paths(each["stages"], triton) for each in (cold[name], theirs)
            )
        assert cold[name] == theirs, name
    stats = jobs.sandbox.stats()
    assert (stats["compiles"], stats["hits"]) == (7, 7)


@pytest.mark.parametrize("release", ["3.2", "3.6", "3.9"])
def test_relative_paths_change_only_the_line_table(jobs, release):
    code = """
        from kernels import *
        built = [product(), build(softmax, "*fp32", "*fp32", "i32", BLOCK=1024)]
        stages = [{name: k.asm[name] for name in ("ttir", "ttgir")} for k in built]
        report([[*map(digest, built)], stages, [*map(exact_digest, built)]])
    """
    stock = jobs.start(code, triton=release, plugin=False)
    codes, stages, binaries = jobs.value(code, triton=release)
    stock = stock.finish().value
    assert codes == stock[0] and binaries != stock[2]
    assert stages == [with_relative_paths(each, release) for each in stock[1]]
    if release == "3.2":  # The test above has the others.
        assert jobs.value(code, triton=release, env=ABSOLUTE_PATHS) == stock


def test_files_of_ir_compile_as_stocks(jobs, triton):
    code = """
        from kernels import *
        built = []
        for stage in "ttir", "ttgir":
            path = os.path.abspath(f"product.{stage}")
            with open(path, "w") as file:
                file.write(product(options={"num_warps": 8}).asm[stage])
            built.append(triton.compile(path, HOPPER))
        described = [[exact_digest(k), list(k.asm), k.metadata.num_warps] for k in built]
        report([described, [*map(engine, built)]])
    """
    ours, engines = jobs.value(code, triton=triton, env=ABSOLUTE_PATHS)
    assert engines == ["triton", "triton"]
    assert ours == jobs.value(code, triton=triton, plugin=False)[0]


def test_a_library_of_the_jobs_own_is_linked_and_keyed_by_content(jobs):
    code = """
        from kernels import *
        from triton.language import core

        @core.extern
        def secret(x, _semantic=None):
            table = {(tl.int32,): ("secret", tl.int32)}
            return core.extern_elementwise("", "", [x], table, True, _semantic=_semantic)

        @triton.jit
        def reveal(x):
            tl.store(x, secret(tl.load(x)))

        with open("secret.ll", "w") as file:
            file.write("define i32 @secret(i32 %x) { ret i32 " + os.environ["SECRET"] + " }")
        kernel = build(reveal, "*i32", options={"extern_libs": {"secret": "secret.ll"}})
        report([engine(kernel), kernel.asm["ptx"]])
    """
    for secret in "123451", "123452":
        engine, ptx = jobs.value(code, env={"SECRET": secret})
        assert engine == "triton" and secret in ptx


@pytest.mark.parametrize("release", ["3.2", "3.6", "3.9"])
def test_the_front_ends_warnings_come_on_a_hit_too(jobs, release):
    code = """
        import warnings
        from kernels import *
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            build(deprecated, "*fp32", N=16)
        report([[str(w.message), w.category.__name__, w.filename, w.lineno]
                for w in caught if "view" in str(w.message)])
    """
    stock = jobs.value(code, triton=release, plugin=False)
    assert len(stock) == 1
    assert [jobs.value(code, triton=release) for _ in ("miss", "hit")] == [stock, stock]


def test_the_back_ends_diagnostics_come_on_a_hit_too(jobs):
    code = "from kernels import *; report(engine(product(options={'num_warps': 2})))"
    env = {"MLIR_ENABLE_DIAGNOSTICS": "remarks"}
    stock, miss, hit = (jobs.run(code, env=env, plugin=plugin) for plugin in (False, True, True))
    assert "remark" in stock.stderr and hit.value == "triton"
    assert miss.stderr == hit.stderr and f"{HERE}/jobs/kernels.py:" in hit.stderr
    assert hit.stderr.count("remark:") == stock.stderr.count("remark:")


def test_errors_are_tritons_own(jobs, triton):
    code = """
        from kernels import *
        def failure(make):
            try:
                make()
            except Exception as error:
                return [type(error).__module__, type(error).__name__, "bogus" in str(error)]
        report([failure(make) for make in (
            lambda: build(checked, "*i32", N=0),
            lambda: build(softmax, "*fp32", "*fp32", "i32", BLOCK=3),
            lambda: build(assembly, "*i32", TEXT="bogus.b32 $0, $1;"),
            lambda: scaled(options={"num_warps": 3}),
            lambda: triton.compile("missing.ttir", HOPPER),
            lambda: triton.compile(17, HOPPER),
        )])
    """
    stock = jobs.value(code, triton=triton, plugin=False)
    assert stock[2] == ["triton.runtime.errors", "PTXASError", True] and None not in stock
    assert jobs.value(code, triton=triton) == stock


def test_the_listener_hears_of_misses_and_hits(jobs):
    code = """
        from kernels import *
        heard = []
        def listen(src, metadata, metadata_group, times, cache_hit):
            stages = [name for name, _ in times.lowering_stages]
            heard.append([src.name, metadata["name"], sorted(metadata_group), stages, cache_hit])
        triton.knobs.compilation.listener = listen
        scaled(), scaled()
        report(heard)
    """
    assert jobs.value(code) == jobs.value(code, plugin=False)


def test_only_the_binary_is_stored_on_request(jobs):
    code = "from kernels import *; report(sorted(scaled().asm))"
    env = {"TRITON_STORE_BINARY_ONLY": 1}
    assert jobs.value(code, env=env) == jobs.value(code, env=env, plugin=False)
    assert "ptx" in jobs.value(code)
