"""Describes what a graph's Triton kernels are compiled from, besides the source in its entry."""

import os
from typing import Any

from .unshared import Unshared


def describe_language() -> str:
    """An entry bundles cubins, and a job may have changed triton.language. Raises Unshared."""
    from .._triton import language
    from .._triton.description import Unrecordable

    try:
        return language.current().fingerprint
    except Unrecordable as cause:
        raise Unshared(str(cause)) from None


def describe_folders() -> list[str]:
    """The folders that an entry's cubins name: none, unless the job wants absolute paths."""
    import torch
    from torch._inductor.runtime.runtime_utils import cache_dir

    from .._triton import source_names

    folders = [cache_dir(), os.path.dirname(torch.__file__), source_names.TRITON_FOLDER]
    return folders if source_names.are_absolute() else []


def describe_call(node: Any) -> str:
    """The digest for a call of a kernel that the job wrote. Raises Unshared.

    PyTorch's key has the kernel's text, and the globals of a few types that it names directly.
    Which arguments it writes to is found by compiling it, and that can depend on any other global.
    """
    from torch._higher_order_ops.triton_kernel_wrap import kernel_side_table
    from triton.runtime.autotuner import Autotuner

    from .._triton import dependencies

    kernel = kernel_side_table.get_kernel(node.kwargs["kernel_idx"])
    given = [kernel_side_table.get_constant_args(node.kwargs["constant_args_idx"])]
    if isinstance(kernel, Autotuner):
        given += [config.all_kwargs() for config in kernel.configs]
        given += [kernel.restore_value, kernel.reset_to_zero]
        kernel = kernel.fn
    given += [(p.do_not_specialize, p.do_not_specialize_on_alignment) for p in kernel.params]
    if (digest := dependencies.digest(kernel, *given)) is None:
        raise Unshared("Triton kernel with unrecorded inputs")
    return digest
