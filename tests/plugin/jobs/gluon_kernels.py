import kernels
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource


@gluon.jit
def reverse_sign(x, n, BLOCK: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([4], [32], [4], [0])
    i = gl.program_id(0) * BLOCK + gl.arange(0, BLOCK, layout=layout)
    gl.store(x + i, -gl.load(x + i, i < n), i < n)


def reversed_sign():
    return kernels.build(reverse_sign, "*fp32", "i32", kind=GluonASTSource, BLOCK=512)
