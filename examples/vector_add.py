"""The Triton kernel behind vector_add.ttir.

Writes that file again, with no need for a GPU:

    ./dev python examples/vector_add.py
"""

from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit  # type: ignore[untyped-decorator]
def vector_add(
    a: tl.tensor, b: tl.tensor, out: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr
) -> None:
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = index < size
    total = tl.load(a + index, mask=inside) + tl.load(b + index, mask=inside)
    tl.store(out + index, total, mask=inside)


def main() -> None:
    source = ASTSource(
        vector_add,
        signature={"a": "*fp32", "b": "*fp32", "out": "*fp32", "size": "i32"},
        constexprs={"BLOCK": 1024},
        # What Triton infers at a launch with aligned buffers and size.
        attrs={(argument,): [["tt.divisibility", 16]] for argument in range(4)},
    )
    ttir = triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ttir"]
    here = Path(__file__)
    here.with_suffix(".ttir").write_text(ttir.replace(__file__, here.name))


if __name__ == "__main__":
    main()
