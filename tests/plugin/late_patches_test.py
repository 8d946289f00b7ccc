"""A job that patches Triton between two compiles of a kernel gets the patched code."""

JOB = """
    from kernels import *
    from triton.language.semantic import TritonSemantic as semantic

    @triton.jit
    def kernel(x):
        tl.store(x, tl.maximum(tl.load(x) * 3, 1.0))

    def operations():
        ir = triton.compile(source(kernel, "*fp32"), HOPPER).asm["ttir"]
        return [word for word in ir.split() if word.startswith("arith.") and word.endswith("f")]

    seen = [operations(), operations()]
    maximum = tl.maximum.__wrapped__
    for owner, name, value in [
        (semantic.mul, "__code__", semantic.sub.__code__),
        (maximum, "__defaults__", (tl.PropagateNan.ALL, None)),
        (tl.maximum.__closure__[0], "cell_contents", tl.minimum.__wrapped__),
    ]:
        setattr(owner, name, value)
        seen += [operations(), operations()]
    report(seen)
"""


def test_each_patch_reaches_the_next_compile(jobs, triton):
    stock = jobs.start(JOB, triton=triton, plugin=False, env={"TRITON_ALWAYS_COMPILE": 1})
    ours, expected = jobs.value(JOB, triton=triton), stock.finish().value
    assert len(set(map(tuple, expected))) == 4
    assert ours == expected
    assert jobs.sandbox.stats()["compiles"] == 4
