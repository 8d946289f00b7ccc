"""The matrix product of the training example. CMake turns it into IR, with no GPU."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    a_row_stride: tl.tensor,
    a_column_stride: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    """Every extent must be a multiple of TILE."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(a + rows * a_row_stride + inner[None, :] * a_column_stride)
        total += tl.dot(left, tl.load(b + inner[:, None] * n + columns))
    tl.store(out + rows * n + columns, total)
