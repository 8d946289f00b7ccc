"""`cubind run --verify` does the work behind each hit again, and names what differs."""

import pytest
from jobs_rig import triton_package
from sandbox import TIMEOUT_SECONDS


@pytest.fixture
def verify(jobs, sandbox):
    """Gives the status, the job's report, and the command's lines before its summary."""

    def run(code, **options):
        wrapper = [sandbox.command, "run", "--verify", "--"]
        process = jobs.start(code, wrapper=wrapper, **options).process
        stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        lines = [line for line in stderr.splitlines() if line.startswith("cubind: ")]
        return (
            process.returncode,
            stdout.strip(),
            [line for line in lines[:-1] if " s spent: " not in line],
        )

    return run


SOUND = """
    import types
    from kernels import *
    module = types.ModuleType("torch._inductor.runtime.compile_tasks.c%d" % os.getpid())
    path = f"{os.getpid()}.py"
    text = "import triton, triton.language as tl\\n@triton.jit\\n" + scale.src
    with open(path, "w") as file:
        file.write(text)
    exec(compile(text, path, "exec"), vars(module))
    built = [product(), build(module.scale, "*fp32", "i32", FACTOR=2, options={"debug": True})]
    report([engine(kernel) for kernel in built])
"""


@pytest.mark.parametrize("release", ["3.2", "3.6", "3.9"])
def test_sound_hits_pass_and_the_job_gets_its_own_results(jobs, verify, release):
    jobs.value(SOUND, triton=release)
    passed = ["cubind: 4 stored results verified, 0 differences"]
    assert verify(SOUND, triton=release) == (0, '["job", "job"]', passed)


# The key has the code of a wrapper of `make_ir`, but not its state. So this one gets a stale hit.
STALE = """
    from kernels import *
    make_ir, factor = triton.compiler.ASTSource.make_ir, int(os.getenv("FACTOR", 0))
    other = source(scale, "*fp32", "i32", FACTOR=factor)
    triton.compiler.ASTSource.make_ir = lambda own, *args: make_ir(other if factor else own, *args)
    report("3.000000e+00" in scaled(2).asm["ttir"])
    sys.exit(int(os.getenv("STATUS", 0)))
"""


@pytest.mark.parametrize(
    "release, engine", [("3.2", "triton"), ("3.6", "triton"), ("3.6", "native")]
)
def test_a_stale_front_end_is_named_and_not_used(jobs, verify, release, engine):
    env = {"CUBIND_ENGINE": engine}
    assert jobs.value(STALE, triton=release, env=env) is False
    status, result, lines = verify(STALE, triton=release, env=env | {"FACTOR": 3})
    assert (status, result) == (1, "true")
    assert lines[-2:] == [
        "cubind: difference: scale was stored with another front end's IR",
        "cubind: 1 stored result verified, 1 difference",
    ]


def test_a_job_that_fails_keeps_its_own_status(jobs, verify):
    jobs.value(STALE)
    assert verify(STALE, env={"FACTOR": 3, "STATUS": 7})[0] == 7


@pytest.mark.parametrize("release", ["3.2", "3.6"])
def test_a_stale_binary_is_named_and_not_used(jobs, sandbox, verify, release):
    code = "from kernels import *; report(digest(scaled()))"
    flags, ptxas = sandbox.writable / "flags", sandbox.root / "ptxas"
    real = triton_package(release) / "backends/nvidia/bin/ptxas"
    ptxas.write_text(f'#!/bin/sh\nread flags <{flags}\nexec {real} "$@" $flags\n')
    ptxas.chmod(0o755)
    options = {"triton": release, "env": {"TRITON_PTXAS_PATH": ptxas}}
    flags.write_text("-O0")
    stale = jobs.value(code, **options)
    flags.write_text("")
    status, result, lines = verify(code, **options)
    assert status == 1 and stale not in result
    assert lines[0].startswith("cubind: difference: scale was stored with another binary")
