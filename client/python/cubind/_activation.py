"""Turns the plug-in on. Every Python of a job imports this, so it only registers import hooks."""

import functools
import importlib
import os
import sys

from . import _job, _on_off
from ._patching import when_import_begins, when_imported
from ._report import warn_once

ENGINES = ("triton", "native", "auto")

_BOOT_FOLDER = os.path.join(os.path.dirname(os.path.realpath(__file__)), "_boot")
_AUTOGRAD_CACHE = "torch._functorch._aot_autograd.autograd_cache"
# Each row has another package's module, and the module and function here that patch it.
_ADAPTERS = [
    ("deep_gemm", "_builds.deep_gemm", "launch_compilers"),
    ("deep_gemm._C", "_builds.deep_gemm", "note_toolkit"),
    ("vllm.third_party.deep_gemm", "_builds.deep_gemm", "launch_compilers"),
    ("vllm.third_party.deep_gemm._C", "_builds.deep_gemm", "note_toolkit"),
    ("flashinfer.jit.cpp_ext", "_builds.ninja", "launch_flashinfers_compilers"),
    ("tilelang.contrib.nvcc", "_builds.tilelang", "launch_compilers"),
    ("torch._inductor.cpp_builder", "_builds.inductor", "launch_compilers"),
    ("torch.utils.cpp_extension", "_builds.ninja", "launch_pytorchs_compilers"),
    ("tvm_ffi.cpp.extension", "_builds.ninja", "launch_tvm_ffis_compilers"),
    ("triton", "_triton.compile", "install"),
    ("triton", "_triton.background", "install"),
    ("triton", "_triton.launcher", "install"),
    ("triton", "_triton.autotune", "install"),
    ("triton", "_folders", "provide_triton_home"),
    ("torch", "_folders", "provide_inductor_folder"),
    ("torch._dynamo", "_inductor.neighbours", "join"),
    ("torch.utils._triton", "_inductor.best_configs", "name_gpu_in_kernels"),
    ("torch._inductor.utils", "_inductor.isolation", "honor_fresh_cache"),
    ("torch._inductor.codecache", "_inductor.graph_keys", "extend_fx_keys"),
    ("torch._inductor.codecache", "_inductor.graph_entries", "share_fx_graphs"),
    ("torch._inductor.codecache", "_inductor.template_timings", "share_template_timings"),
    ("torch._inductor.compile_fx", "_inductor.graph_keys", "watch_compile_fx"),
    ("torch._inductor.compile_fx", "_inductor.compile_ahead", "prepare_for_graphs"),
    ("torch._inductor.async_compile", "_inductor.compile_pool", "hold_back"),
    ("torch._inductor.async_compile", "_inductor.pool_settings", "record"),
    ("torch._inductor.scheduler", "_inductor.compile_ahead", "start_fused_kernels"),
    ("torch._inductor.lowering", "_inductor.patches", "remember_lowerings"),
    ("torch._inductor.select_algorithm", "_inductor.template_timings", "check_choices"),
    ("torch._inductor.select_algorithm", "_inductor.template_race", "install"),
    ("torch._inductor.runtime.autotune_cache", "_inductor.best_configs", "share_best_configs"),
    ("torch._inductor.runtime.benchmarking", "_inductor.blocking_waits", "install"),
    ("torch._inductor.runtime.triton_heuristics", "_inductor.best_configs", "watch_timings"),
    ("torch._inductor.runtime.triton_heuristics", "_inductor.compile_ahead", "start_configs"),
    (_AUTOGRAD_CACHE, "_inductor.graph_keys", "extend_autograd_keys"),
    (_AUTOGRAD_CACHE, "_inductor.graph_entries", "share_autograd_graphs"),
]


def enable() -> None:
    """Turns cubind on for this process and for the Pythons that it starts.

    Call it before the first kernel is launched. Calling it again does nothing.
    """
    os.environ["CUBIND_ENABLE"] = "1"
    folders = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    if _BOOT_FOLDER not in folders:
        os.environ["PYTHONPATH"] = os.pathsep.join([_BOOT_FOLDER, *folders])
    # Inductor makes its workers' PYTHONPATH from sys.path.
    if _BOOT_FOLDER not in sys.path:
        sys.path.insert(0, _BOOT_FOLDER)
    _adapt_modules()


def enable_from_environment() -> None:
    """Runs as Python starts, if CUBIND_ENABLE is set or the boot folder is on its path."""
    if _on_off.parse(os.environ.get("CUBIND_ENABLE", "")) is not False:
        _adapt_modules()


@functools.cache
def engine() -> str:
    """One of ENGINES. It is read only once, since it is part of the process's cache keys."""
    name = os.environ.get("CUBIND_ENGINE") or "triton"
    if name in ENGINES:
        return name
    warn_once(f"CUBIND_ENGINE is {name!r}, but must be triton, native or auto; using triton")
    return "triton"


@functools.cache
def _adapt_modules() -> None:
    for package in ("torch", "triton"):
        when_import_begins(package, _job.name_leader)
        when_import_begins(package, _start_early)
    for theirs, ours, function in _ADAPTERS:
        when_imported(theirs, functools.partial(_adapt, theirs, ours, function))


def _start_early() -> None:
    importlib.import_module(f"{__package__}._early_start").begin()


def _adapt(theirs: str, ours: str, function: str, module: object) -> None:
    try:
        getattr(importlib.import_module(f"{__package__}.{ours}"), function)(module)
    except Exception as error:
        warn_once(f"a part of {theirs} works without cubind, which cannot adapt to it: {error!r}")
