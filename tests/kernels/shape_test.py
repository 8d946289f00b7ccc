"""Operations that move elements between registers, lanes and warps."""

import itertools

import numpy as np
import pytest
import triton
import triton.language as tl
from elements import STORED, assert_same, random
from emulated_gpu import WARP_COUNTS


@pytest.mark.parametrize("name", STORED)
def test_every_type_moves(gpu, rng, name):
    x, row = random(rng, name, (16, 32)), random(rng, name, 32)
    expected = {
        "tl.trans(x)": x.T,
        "tl.reshape(x, (4, 8, 16))": x.reshape(4, 8, 16),
        "tl.broadcast_to(row[:, None], (32, 8))": np.broadcast_to(row[:, None], (32, 8)),
        "tl.join(row, row)": np.stack([row, row], -1),
    }
    gpu.check(expected, x=x, row=row)


@pytest.mark.parametrize("warps", WARP_COUNTS)
def test_transposes(gpu, rng, warps):
    shapes = {"tiny": (2, 4), "thin": (1, 64), "wide": (4, 256), "square": (32, 32)}
    inputs = {name: random(rng, "i16", shape) for name, shape in shapes.items()}
    expected = {f"tl.trans({name})": x.T for name, x in inputs.items()}
    expected["square - tl.trans(square)"] = inputs["square"] - inputs["square"].T
    gpu.using(warps=warps).check(expected, **inputs)


@pytest.mark.parametrize("shape", [(2, 4, 32), (16, 1, 8), (4, 2, 8, 4), (2, 1, 2, 64)], ids=str)
def test_permutations(gpu, rng, shape):
    x = random(rng, "fp32", shape)
    orders = list(itertools.permutations(range(x.ndim)))
    orders = [tuple(order) for order in rng.permutation(orders)[:6].tolist()]
    gpu.check({f"tl.permute(x, {order})": x.transpose(order) for order in orders}, x=x)


@pytest.mark.parametrize("shape", [(512,), (8, 64), (2, 64, 4), (4, 4, 2, 16)], ids=str)
def test_reshapes(gpu, rng, shape):
    x = random(rng, "i32", shape)
    shapes = [(512,), (1, 512), (256, 2), (16, 1, 32), (2, 8, 4, 8)]
    expected = {f"tl.reshape(x, {new})": x.reshape(new) for new in shapes}
    expected["tl.ravel(tl.trans(tl.reshape(x, (32, 16))))"] = x.reshape(32, 16).T.ravel()
    expected["tl.sum(tl.reshape(x, (4, 128), can_reorder=True))"] = x.sum(dtype=x.dtype)
    gpu.check(expected, x=x)


def test_one_element(gpu):
    x = np.array([[7]], np.int32)
    expected = {"tl.reshape(x, (1,))": x[0], "x.item()": x[0, 0], "tl.reshape(x, ())": x[0, 0]}
    gpu.check(expected | {"tl.broadcast_to(x, (4, 64))": np.full((4, 64), 7, np.int32)}, x=x)


@pytest.mark.parametrize("warps", WARP_COUNTS)
def test_broadcasts(gpu, rng, warps):
    a, b, c = (random(rng, "i32", shape) for shape in [(16,), (4, 1, 1), (2, 1, 8, 1)])
    expected = {
        "a[:, None] - a[None, :]": a[:, None] - a[None, :],
        "a * b": a * b,
        "a + b + c": a + b + c,
        "tl.where(b > 0, a, c)": np.where(b > 0, a, c),
    }
    gpu.using(warps=warps).check(expected, a=a, b=b, c=c)


@pytest.mark.parametrize("shape", [(), (1,), (8,), (512,), (4, 64), (2, 16, 2)], ids=str)
def test_join_and_split(gpu, rng, shape):
    x, y, both = (random(rng, "fp16", s) for s in (shape, shape, (*shape, 2)))
    expected = {
        "tl.join(x, y)": np.stack([x, y], -1),
        "left": both[..., 0],
        "right": both[..., 1],
        "tl.join(right, left)": both[..., ::-1],
    }
    gpu.check(expected, "left, right = tl.split(both)", x=x, y=y, both=both)


@triton.jit
def concatenate(x, y, out, N: tl.constexpr):
    i = tl.arange(0, N)
    both = tl.cat(tl.load(x + i), tl.load(y + i), can_reorder=True)
    tl.store(out + tl.arange(0, 2 * N), both)


@pytest.mark.parametrize("size", [1, 16, 512])
def test_cat_keeps_every_element(gpu, rng, size):
    x, y = random(rng, "i32", size), random(rng, "i32", size)
    out = np.zeros(2 * size, np.int32)
    gpu.run(concatenate, x, y, out, N=size)
    assert_same(np.sort(out), np.sort(np.concatenate([x, y])))


@pytest.mark.parametrize(
    ("name", "shape", "axis", "count"),
    [
        ("fp32", (8,), 0, 256),
        ("i8", (512,), 0, 4),
        ("i64", (16, 32), 0, 8),
        ("bf16", (16, 32), 1, 64),
        ("i1", (4, 8, 4), 1, 8),
        ("fp8e5", (2, 1, 4, 16), 1, 2),
    ],
    ids=str,
)
def test_gather(gpu, rng, name, shape, axis, count):
    x = random(rng, name, shape)
    index_shape = (*shape[:axis], count, *shape[axis + 1 :])
    i = rng.integers(0, shape[axis], index_shape).astype(rng.choice(["i2", "i4", "i8"]))
    gpu.check({f"tl.gather(x, i, {axis})": np.take_along_axis(x, i, axis)}, x=x, i=i)


def test_ranges_that_do_not_start_at_zero(gpu):
    ranges = [(5, 6), (3, 11), (64, 128), (7, 1031)]
    gpu.check({f"tl.arange{r}": np.arange(*r, dtype=np.int32) for r in ranges})


def test_sort_and_flip(gpu, rng):
    x = random(rng, "i32", (4, 16))
    gpu.check({"tl.sort(x, 1)": np.sort(x, 1), "tl.flip(x, 1)": x[:, ::-1]}, x=x)


@pytest.mark.parametrize("k", [2, 8])
def test_top_k(gpu, rng, k):
    x = random(rng, "i32", (4, 64))
    gpu.check({f"tl.topk(x, {k})": np.sort(x, 1)[:, : -k - 1 : -1]}, x=x)
