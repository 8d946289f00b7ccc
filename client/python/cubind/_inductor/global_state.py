"""PyTorch's global settings and the environment variables, as far as a compile reads them."""

import os
import re
import sys
from collections.abc import Iterator

from .unshared import Unshared

# The functions of torch._C that return these settings. Some are missing from one of the releases.
_LIBRARY_SETTINGS = """
    blas_preferred_backend cpu_allow_fp16_reduced_precision_reduction
    cublas_allow_bf16_reduced_precision_reduction cublas_allow_fp16_accumulation
    cublas_allow_fp16_reduced_precision_reduction cublaslt_prefer_grouped_gemm cudnn_benchmark
    cudnn_depthwise_kernel cudnn_deterministic cudnn_enabled deterministic_algorithms
    deterministic_algorithms_warn_only deterministic_fill_uninitialized_memory mkldnn_deterministic
    mkldnn_enabled nnpack_enabled sm_carveout_experimental
""".split()  # noqa: SIM905
_ATTENTION_SETTINGS = """
    cudnn_sdp_enabled fa3_sdp_enabled fa4_sdp_enabled flash_sdp_enabled math_sdp_enabled
    math_sdp_allow_fp16_bf16_reduction mem_efficient_sdp_enabled overrideable_sdp_enabled
    sdp_priority_order
""".split()  # noqa: SIM905
_FP32_PRECISIONS = [("generic", "all")] + [
    (library, op) for library in ("cuda", "mkldnn") for op in ("all", "matmul", "conv", "rnn")
]

# PyTorch's C++ reads variables too, so a name with one of its prefixes counts unless it is known
# to be about logs, folders, workers, memory or communication.
_VARIABLES = re.compile(
    r"(TORCH|TORCHINDUCTOR|TORCHDYNAMO|PYTORCH|ATEN|ONEDNN|DNNL|MKLDNN|FX)_.*"
    r"|CI|TENSORIFY_PYTHON_SCALARS|TRITON_INTERPRET"
)
_VARIABLES_WITHOUT_EFFECT = re.compile(
    r".*_(DIR|HOME|CACHE|ALLOC_CONF|VERSION|BUILD_NUMBER|LOG_LEVEL|VERBOSE)"
    r"|(TORCH|PYTORCH)_(NCCL|GLOO|FR|DISTRIBUTED|DIST|LOGS|TRACE|SHOW|JOB|COMPILE_JOB)(_.*)?"
    r"|TORCHINDUCTOR_(COMPILE_THREADS|WORKER_.*|REDIS_.*)|TORCH_WARM_POOL|TORCH_CUDA_ARCH_LIST"
)


def for_lowering() -> list[object]:
    """What Inductor reads when it generates code. It is the same on all threads."""
    import torch

    return [
        str(torch.get_default_dtype()),
        torch._C._get_default_device(),
        _settings(_LIBRARY_SETTINGS),
        [torch._C._get_fp32_precision_getter(*pair) for pair in _FP32_PRECISIONS],
        sorted(_variables().items()),
    ]


def for_tracing() -> list[object]:
    """What decides the operators that a call is traced into. Raises Unshared."""
    import torch
    from torch.utils._device import DeviceContext

    modes = torch.overrides._get_current_function_mode_stack()
    modes += torch.utils._python_dispatch._get_current_dispatch_mode_stack()
    if not all(type(mode).__module__.startswith("torch.") for mode in modes):
        raise Unshared("torch function or dispatch mode")
    if torch._C._functorch.peek_interpreter_stack() is not None:
        raise Unshared("torch.func transform")
    einsum = torch.backends.opt_einsum
    return [
        [
            str(mode.device) if type(mode) is DeviceContext else type(mode).__name__
            for mode in modes
        ],
        [torch.is_autocast_enabled(device) for device in ("cpu", "cuda")],
        [str(torch.get_autocast_dtype(device)) for device in ("cpu", "cuda")],
        [torch.is_autocast_cache_enabled(), torch.is_inference_mode_enabled()],
        [torch.is_anomaly_enabled(), torch.autograd.forward_ad._current_level],
        _settings(_ATTENTION_SETTINGS),
        [einsum.enabled, einsum.strategy, getattr(einsum.get_opt_einsum(), "__version__", None)],
        # Constants are folded on this thread, which torch.set_flush_denormal changes.
        sys.float_info.min / 2 == 0,
    ]


def in_users_terms() -> Iterator[tuple[str, str]]:
    """The settings that jobs often change, for explaining a miss."""
    import torch

    yield "default dtype", str(torch.get_default_dtype())
    yield "default device", str(torch._C._get_default_device())
    for device in "cpu", "cuda":
        is_on = torch.is_autocast_enabled(device)
        yield f"autocast on {device}", str(torch.get_autocast_dtype(device)) if is_on else "off"
    names = _LIBRARY_SETTINGS + _ATTENTION_SETTINGS
    for name, value in zip(names, _settings(names), strict=True):
        yield f"setting {name}", value
    for library, op in _FP32_PRECISIONS:
        yield f"fp32 precision of {library} {op}", torch._C._get_fp32_precision_getter(library, op)
    for name, value in _variables().items():
        yield f"variable {name}", value


def _variables() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if _VARIABLES.fullmatch(name) and not _VARIABLES_WITHOUT_EFFECT.fullmatch(name)
    }


def _settings(names: list[str]) -> list[str]:
    import torch

    getters = [getattr(torch._C, f"_get_{name}", None) for name in names]
    return [str(getter and getter()) for getter in getters]
