"""Handwritten kernels in jobs that ask for the native engine."""

import pytest
from jobs_rig import HERE
from service_rig import assembler_that_fails_natively


def test_auto_takes_dots_descriptors_and_clusters(jobs, triton):
    code = """
        from kernels import *
        described = build(tma_square, "tensordesc<fp16[64, 64]>", "*fp16", "i32")
        built = [product(), product(options={"num_ctas": 2}), described, tiles("plain")]
        report([[engine(k), "wgmma" in k.asm["ptx"]] for k in built])
    """
    result = jobs.value(code, triton=triton, env={"CUBIND_ENGINE": "auto"})
    assert result == [["native", True]] * 4


@pytest.mark.parametrize(("asked", "used"), [("auto", "triton"), ("native", "native")])
def test_only_native_keeps_the_slower_kinds_from_triton(jobs, triton, asked, used):
    kinds = ["flattened", "tf32x3", "in_place", "sum_of_products", "branch", "small_descriptor"]
    kinds.append("fp8_chain")
    code = f"from kernels import *; report([engine(tiles(kind)) for kind in {kinds}])"
    assert jobs.value(code, triton=triton, env={"CUBIND_ENGINE": asked}) == [used] * len(kinds)
    assert jobs.sandbox.stats()["fallbacks_unmeasured"] == (asked == "auto") * len(kinds)


@pytest.mark.parametrize("asked", ["auto", "native"])
def test_inline_assembly_may_use_the_a_target(jobs, triton, asked):
    code = """
        from kernels import *
        text = "wgmma.fence.sync.aligned; mov.b32 $0, $1;"
        kernel = build(assembly, "*i32", TEXT=text)
        [target] = [line for line in kernel.asm["ptx"].splitlines() if line.startswith(".target")]
        report([engine(kernel), target, kernel.metadata.arch, kernel.metadata.target.arch])
    """
    result = jobs.value(code, triton=triton, env={"CUBIND_ENGINE": asked})
    assert result == ["native", ".target sm_90a", "sm90", 90]


def test_a_graph_is_not_shared_if_triton_stood_in_for_one_of_its_kernels(jobs, sandbox, triton):
    # Without a GPU no graph has a Triton kernel, so the job adds one to each graph's bundle.
    code = """
        from inductor_rounds import *
        import kernels
        from torch._inductor.triton_bundler import TritonBundler

        kernel = kernels.scaled()

        def bundle(frame, event, _):
            if event == "return" and frame.f_code.co_name == "begin_compile":
                TritonBundler.put(os.path.basename(os.path.dirname(path)), 0)

        path = next(iter(kernel.metadata_group.values()))
        sys.setprofile(bundle)
        first = run()
        sys.setprofile(None)
        report([kernels.engine(kernel), first.unshared, run().hits])
    """
    script = assembler_that_fails_natively(sandbox)
    env = {
        "CUBIND_ENGINE": "auto",
        "TRITON_PTXAS_PATH": script,
        "TRITON_PTXAS_BLACKWELL_PATH": script,
    }
    assert jobs.value(code, triton=triton, env=env) == ["triton", ["native failure"], [0, 0]]


def test_handwritten_kernels_agree_with_pytorch(jobs, triton, real_gpu):
    code = "import against_pytorch; report(against_pytorch.run_all())"
    settings = {"triton": triton, "env": {"CUBIND_ENGINE": "native"}, "path": [HERE.parent]}
    assert "attention" in jobs.value(code, **settings)
    assert not any(count for name, count in jobs.sandbox.stats().items() if "fallbacks" in name)
