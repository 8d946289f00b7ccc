"""Runs the handwritten kernels on a GPU at odd sizes, and compares with PyTorch."""

import handwritten
import torch
import triton
from torch.nn import functional
from triton import cdiv


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, device="cuda").to(dtype)


def close(actual, expected, tolerance):
    """Relative to each value, and to the typical one."""
    expected = expected.double()
    typical = expected.abs().mean().item()
    torch.testing.assert_close(actual.double(), expected, rtol=tolerance, atol=tolerance * typical)


def softmax():
    x = normal(1823, 781)
    out = torch.empty_like(x)
    handwritten.softmax[97,](x, out, *x.shape, BLOCK=1024)
    close(out, x.softmax(1), 1e-5)


def layer_norm():
    x, weight, bias = (t.requires_grad_() for t in (normal(151, 1001), normal(1001), normal(1001)))
    out, d_x, d_out, means, scales = *(normal(*x.shape) for _ in range(3)), normal(151), normal(151)
    handwritten.layer_norm[151,](x, weight, bias, out, means, scales, 1001, BLOCK=1024)
    d_weight, d_bias = torch.zeros_like(weight), torch.zeros_like(bias)
    lock = torch.zeros(1, dtype=torch.int32, device="cuda")
    handwritten.layer_norm_backward[151,](
        x, weight, means, scales, d_out, d_x, d_weight, d_bias, lock, 1001, BLOCK=1024
    )
    expected = functional.layer_norm(x, (1001,), weight, bias)
    expected.backward(d_out)
    for pair in (out, expected), (d_x, x.grad), (d_weight, weight.grad), (d_bias, bias.grad):
        close(*pair, 1e-4)


def dropout():
    x = normal(1_000_003).abs() + 1
    out = torch.empty_like(x)
    handwritten.dropout[cdiv(len(x), 1024),](x, out, len(x), 0.3, 123, BLOCK=1024)
    close(out, torch.where(out != 0, x / 0.7, 0), 1e-5)
    assert abs((out == 0).float().mean().item() - 0.3) < 0.003


def attention():
    for dtype, length, depth, block, warps in [
        (torch.float16, 333, 64, 64, 4),
        (torch.bfloat16, 1001, 128, 64, 8),
        (torch.float32, 77, 32, 16, 4),
    ]:
        q, k, v, d_out, out, d_k, d_v = (normal(3, length, depth, dtype=dtype) for _ in range(7))
        logs, d_q = normal(3, length), torch.zeros(q.shape, device="cuda")
        handwritten.attention[cdiv(length, 2 * block), 3](
            q, k, v, out, logs, length, 2 * block, block, depth, num_warps=warps
        )
        handwritten.attention_backward[cdiv(length, block), 3](
            q, k, v, out, logs, d_out, d_q, d_k, d_v, length, block, depth, num_warps=warps
        )
        exact = [t.double().requires_grad_() for t in (q, k, v)]
        expected = functional.scaled_dot_product_attention(*exact, is_causal=True)
        expected.backward(d_out.double())
        for pair in zip((out, d_q, d_k, d_v), (expected, *(t.grad for t in exact)), strict=True):
            close(*pair, 0.25 if dtype == torch.bfloat16 else 0.05)


def matmul():
    for m, n, k in (333, 257, 129), (1001, 528, 400):
        for dtype in torch.float16, torch.bfloat16, torch.float32, torch.int8, torch.float8_e4m3fn:
            a, b = ((3 * normal(*shape)).round().to(dtype) for shape in ((m, k), (k, n)))
            out = normal(m, n)
            handwritten.matmul[cdiv(m, 128), cdiv(n, 64)](a, b, out, m, n, k, 128, 64, 64)
            close(out, a.double() @ b.double(), 0)


def grouped_matmul():
    sizes = [(65, 129, 33), (1, 7, 300), (256, 64, 128), (301, 99, 1)]
    groups = [
        [normal(*shape, dtype=torch.float16) for shape in ((m, k), (k, n), (m, n))]
        for m, n, k in sizes
    ]
    addresses = torch.tensor([[t.data_ptr() for t in group] for group in groups], device="cuda")
    sizes = torch.tensor(sizes, dtype=torch.int32, device="cuda")
    handwritten.grouped_matmul[5,](addresses, sizes, len(groups), B=64)
    for a, b, out in groups:
        close(out, a.double() @ b.double(), 2e-3)


def quantized_matmul():
    for m, n, k in (13, 333, 448), (77, 400, 1088):
        a, scales = normal(m, k, dtype=torch.float16), normal(k // 64, n, dtype=torch.float16)
        codes = torch.randint(-(2**31), 2**31, (k // 8, n), dtype=torch.int32, device="cuda")
        out = normal(m, n)
        grid = cdiv(m, 16), cdiv(n, 64)
        handwritten.quantized_matmul[grid](a, codes, scales, out, m, n, k, 16, 64, 64)
        nibbles = codes[:, None] >> torch.arange(0, 32, 4, device="cuda")[:, None] & 15
        weights = (nibbles.reshape(k, n) - 8).half() * scales.repeat_interleave(64, 0)
        close(out, a.double() @ weights.double(), 1e-4)


def rotary():
    x, angles = normal(1001, 64), normal(1001, 32)
    out = torch.empty_like(x)
    handwritten.rotary[cdiv(1001, 16),](x, angles.cos(), angles.sin(), out, 1001, 16, 64)
    turned = torch.view_as_complex(x.view(1001, 32, 2)) * torch.exp(1j * angles)
    close(out, torch.view_as_real(turned).flatten(1), 1e-5)


def cross_entropy():
    logits, labels = normal(37, 50257).requires_grad_(), torch.randint(50257, (37,), device="cuda")
    labels[::5] = -100
    gradient, losses = logits.detach().clone(), torch.zeros(37, device="cuda")
    handwritten.cross_entropy[37,](gradient, labels, losses, 50257, BLOCK=4096, num_warps=16)
    expected = functional.cross_entropy(logits, labels, reduction="none")
    expected.sum().backward()
    close(losses, expected, 1e-5)
    close(gradient, logits.grad, 1e-4)


def sort_and_top():
    x = normal(33, 777)
    ordered, top = torch.empty_like(x), normal(33, 8)
    handwritten.sort_and_top[33,](x, ordered, top, 777, BLOCK=1024, K=8)
    close(ordered, x.sort(1, descending=True).values, 0)
    close(top, x.topk(8).values, 0)


def descriptors():
    from triton.tools.tensor_descriptor import TensorDescriptor

    x, out = normal(45, 72, dtype=torch.float16), normal(45, 72, dtype=torch.float16)
    source = TensorDescriptor.from_tensor(x, [16, 32])
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    handwritten.double_blocks[3, 3](source, out, 45, 72)
    close(out, 2 * x, 0)


def run_all():
    """Returns the names of the kinds that were checked."""
    torch.manual_seed(0)
    checks = [softmax, layer_norm, dropout, attention, matmul, grouped_matmul, quantized_matmul]
    checks += [rotary, cross_entropy, sort_and_top, descriptors]
    for check in checks:
        check()
    return [check.__name__ for check in checks]
