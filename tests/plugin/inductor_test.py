"""torch.compile's caches and workers. Without a GPU, Inductor makes C++ for the CPU."""

import pytest

TRAINING_STEP = """
    import torch
    from torch._dynamo.utils import counters
    torch._inductor.config.cpp.vec_isa_ok = False  # Saves half a minute of probing.
    torch._inductor.config.cpp_cache_precompile_headers = False
    weights = torch.arange(9.0).reshape(3, 3).requires_grad_()
    step = torch.compile(lambda w: w @ w)
    step(weights).backward(torch.ones(3, 3))
    hits = counters["inductor"]["fxgraph_cache_hit"], counters["aot_autograd"]["autograd_cache_hit"]
    report([weights.grad.sum().item(), *hits])
"""
REMOTE_OFF = {
    f"TORCHINDUCTOR_{cache}_REMOTE_CACHE": 0 for cache in ("FX_GRAPH", "AUTOGRAD", "AUTOTUNE")
}


def test_graphs_are_shared_between_jobs_whose_remote_caches_are_off(jobs, triton):
    def step(**env):
        return jobs.value(TRAINING_STEP, triton=triton, env=REMOTE_OFF | env)

    assert step() == [216, 0, 0]
    assert step() == [216, 2, 1]


def test_inductors_namespace_has_the_engine(jobs, triton):
    code = """
        from torch._inductor.runtime.triton_compat import triton_key
        report(triton_key())
    """
    settings = [{"env": {"CUBIND_ENGINE": name}} for name in ("native", "auto", "triton")]
    started = [jobs.start(code, triton=triton, **each) for each in [*settings, {"plugin": False}]]
    assert len({job.finish().value for job in started}) == 4


def test_enable_reaches_inductors_compile_workers(jobs, sandbox, triton):
    code = """
        import torch, kernels, cubind
        from torch._inductor.async_compile import AsyncCompile
        cubind.enable()
        task = "(lambda k: k.engine(k.scaled()))(__import__('kernels'))"
        report(AsyncCompile.process_pool().submit(eval, task).result())
    """
    path, env = [sandbox.prefix / "share/cubind/python"], {"TORCHINDUCTOR_COMPILE_THREADS": 2}
    assert jobs.value(code, triton=triton, plugin=False, path=path, env=env) == "triton"


def test_a_model_on_a_gpu_compiles_once_and_agrees_with_stock(jobs, real_gpu):
    code = """
        import torch
        x = torch.arange(1 << 16, device="cuda").reshape(64, -1) / 1000
        report(torch.compile(lambda x: (x.sin() + 1).softmax(1).cumsum(0))(x).sum().item())
    """
    stock = pytest.approx(jobs.value(code, plugin=False), rel=1e-5)
    assert [rank.value for rank in jobs.together(2, code)] == [stock, stock]
    compiles = jobs.sandbox.stats()["compiles"]
    assert jobs.value(code, env={"PATH": "/nowhere"}) == stock
    assert jobs.sandbox.stats()["compiles"] == compiles > 0
    assert jobs.value(code, env={"CUBIND_ENGINE": "native"}) == stock


def test_graphs_with_triton_kernels_are_keyed_and_shared(jobs, real_gpu):
    miss, hit = [0, 0], [1, 1]
    assert jobs.value("import inductor_on_gpu; report(inductor_on_gpu.measure())") == {
        "user's kernel": [[2, miss, []], [2, hit, []], [3, miss, []]],
        "threads": [miss, hit],
        "tuned": [[miss, True, True], [hit, False, True], [miss, False, True]],
    }
