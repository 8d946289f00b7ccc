"""Has stock Triton compile a few kernels into TRITON_CACHE_DIR, for named targets."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.language.extra import libdevice


@triton.jit
def softmax(x, out, size, BLOCK: tl.constexpr):
    index = tl.arange(0, BLOCK)
    row = tl.load(x + index, mask=index < size, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + index, weights / tl.sum(weights, 0), mask=index < size)


@triton.jit
def gelu(x, out, size, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + index, mask=index < size)
    tl.store(out + index, value * (1 + libdevice.erf(value * 0.70710678)) / 2, mask=index < size)


if __name__ == "__main__":
    for kernel, capability, options in [
        (softmax, 90, {"num_warps": 8}),
        (softmax, 80, {"num_warps": 2, "maxnreg": 64}),
        (gelu, 90, {"enable_fp_fusion": False}),
    ]:
        source = ASTSource(kernel, {"x": "*fp32", "out": "*fp32", "size": "i32"}, {"BLOCK": 512})
        triton.compile(source, target=GPUTarget("cuda", capability, 32), options=options)
