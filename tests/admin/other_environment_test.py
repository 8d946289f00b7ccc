"""What a job stored serves a copy of its checkout, in a virtual environment at another path."""

import shutil
import textwrap

import pytest
from plugin.jobs_rig import PRELUDE, Jobs
from plugin.moved_environment import moved_python

FILES = {
    "model/ops.py": """
        import triton, triton.language as tl
        @triton.jit
        def total(x, n, BLOCK: tl.constexpr):
            i = tl.arange(0, BLOCK)
            tl.store(x, tl.sum(tl.load(x + i, i < n)))
    """,
    "native/include/answer.h": "#define ANSWER 42",
    "native/answer.c": '#include "answer.h"\nint answer = ANSWER;',
    "main.py": """
        import absent_gpu, inspect, pathlib, subprocess, tempfile
        from kernels import *
        from model.ops import total
        from triton.compiler.code_generator import CodeGenerator
        from triton.runtime.build import _build

        here, tools = (pathlib.Path(path).parent for path in (__file__, triton.__file__))
        results, work = {}, []
        sys.monitoring.use_tool_id(1, "test")
        sys.monitoring.register_callback(1, 1, lambda *_: work.append("front end"))
        sys.monitoring.set_local_events(1, inspect.unwrap(CodeGenerator.__init__).__code__, 1)

        def kernel(**rest):
            return exact_digest(build(total, "*fp32", "i32", BLOCK=128, **rest))

        results["kernel"] = kernel()
        if not triton.__version__.startswith("3.2"):  # It cannot link for AMD, or share timings.
            results["kernel for AMD"] = kernel(target=MI300)

            def bench(launch, quantiles):
                launch()
                work.append("timing")
                return [abs(absent_gpu.launches[-1].num_warps - 2) + 1.0] * 3

            # With heuristics, the timings are keyed by the candidates' binaries.
            configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]
            guessed = triton.heuristics({"BLOCK": lambda _: 64})(total)
            for name, function, given in ("tuned", total, [64]), ("guessed", guessed, []):
                tuned = triton.autotune(configs, ["n"], do_bench=bench)(function)
                tuned[(1,)](absent_gpu.Tensor(), 100, *given)
                results[name] = tuned.best_config.num_warps

        # Inductor names the ptxas in PyTorch's folder in the same way.
        os.environ["TRITON_PTXAS_PATH"] = f"{tools}/backends/nvidia/bin/ptxas"
        os.environ["TRITON_LIBDEVICE_PATH"] = f"{tools}/backends/nvidia/lib/libdevice.10.bc"
        results["kernel with named tools"] = kernel(options={"num_warps": 8})

        folder, source = tempfile.mkdtemp(), f"{here}/native/answer.c"
        headers = f"{here}/native/include"
        subprocess.run([os.environ["CUBIND"], "cc", "gcc", "-c", source, f"-I{headers}",
                        "-o", f"{folder}/answer.o"], check=True)
        results["build"] = pathlib.Path(folder, "answer.o").read_bytes().hex()

        os.environ["CC"] = f"{sys.prefix}/bin/cc"
        pathlib.Path(folder, "main.c").write_text("int launcher;")
        flags = [] if triton.__version__.startswith("3.2") else [[]]
        includes = [f"{tools}/backends/nvidia/include"]
        module = _build("launcher", f"{folder}/main.c", folder, [], includes, [], *flags)
        results["launcher"] = os.path.getsize(module)
        work += ["launcher"] * os.path.exists(f"{sys.prefix}/bin/cc.ran")

        if "GRAPH" in os.environ:
            import torch
            from torch._inductor import config
            config.cpp.vec_isa_ok = False  # Saves half a minute of probing.
            config.cpp_cache_precompile_headers = False
            config.compile_threads = 1
            results["graph"] = torch.compile(lambda x: x * x + 1)(torch.arange(3.0)).tolist()
            work += ["graph"] * torch._dynamo.utils.counters["inductor"]["fxgraph_cache_miss"]
        report([results, sorted(set(work))])
    """,
}


class Place:
    """A checkout, and a virtual environment with its own Triton, PyTorch and C compiler."""

    def __init__(self, folder, release, packages):
        self.folder = folder
        for name, text in FILES.items():
            path = folder / "checkout" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text((PRELUDE if name == "main.py" else "") + textwrap.dedent(text))
        self.python = moved_python(release, folder / "environment", packages)
        compiler = self.python.with_name("cc")
        compiler.write_text('#!/bin/sh\ntouch "$0.ran"\nexec gcc "$@"\n')
        compiler.chmod(0o755)

    def run(self, jobs, flags, env):
        command, checkout = jobs.sandbox.command, self.folder / "checkout"
        return jobs.value(
            checkout / "main.py",
            triton=self.python,
            cwd=checkout,
            wrapper=[command, "run", *flags, "--"],
            env=env | {"CUBIND": command},
        )


@pytest.mark.parametrize(
    "release, ways",
    [("3.6", ["recording", "bundle", "seed"]), ("3.2", ["recording"]), ("3.9", ["bundle"])],
)
def test_a_recording_a_bundle_and_a_seed_serve_it_strictly(sandbox, cubind, closing, release, ways):
    jobs = closing(Jobs(sandbox))
    has_graph = release == "3.6"
    packages = ["triton", "torch"] if has_graph else ["triton"]
    job = {"GRAPH": 1 if has_graph else None}

    first = Place(sandbox.root / "first", release, packages)
    results, work = first.run(jobs, ["--record", sandbox.root / "recording"], job)
    kinds = {"3.2": [], "3.6": ["graph", "timing"], "3.9": ["timing"]}[release]
    assert work == sorted(["front end", "launcher", *kinds])
    assert sandbox.stats()["builds"] == 1 + has_graph
    cubind("stop")
    cubind("cache", "export", "bundle")
    shutil.rmtree(first.folder)

    second = Place(sandbox.root / "another/user", release, packages)
    for way in ways:
        env = {"CUBIND_CACHE_DIR": sandbox.root / f"from-{way}"}
        if way == "recording":
            activated = {"PATH": f"{second.python.parent}:{sandbox.env['PATH']}"}
            cubind("warm", "recording", env=env | activated)
        elif way == "bundle":
            cubind("cache", "import", "bundle", env=env)
        else:
            env["CUBIND_SEED_DIRS"] = sandbox.cache
        assert second.run(jobs, ["--strict=all"], job | env) == [results, []], way
        assert sandbox.stats(env)["build_hits"] == 1 + has_graph
