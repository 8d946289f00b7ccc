"""Calls //compiler/emulator:libemulator.so, which `./dev test` builds."""

import ctypes
import functools
from pathlib import Path

import numpy as np

_LIBRARY = Path(__file__).parents[2] / "bazel-bin/compiler/emulator/libemulator.so"


class KernelFault(Exception):
    """The kernel failed its own assertion, or broke a rule of compiler/emulator/emulator.h."""


@functools.cache
def _emulate():
    function = ctypes.CDLL(str(_LIBRARY)).cubind_emulate
    pointer, word, size = ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint64
    arrays = [pointer, size] * 2
    function.argtypes = [ctypes.c_char_p, pointer, word, word, *arrays, size, pointer]
    function.restype = ctypes.c_char_p
    return function


def launch(llir, metadata, grid, arguments, *, alignment, seed):
    """Changes arrays in place, and returns how many sectors of memory the warps touched.

    Each array is aligned to `alignment` bytes or to its elements, and no better.
    """
    words, buffers = [], []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            words.append((len(words) + 1 << 40) + max(alignment, argument.itemsize))
            buffers.append((words[-1], argument.nbytes, argument.ctypes.data))
        else:
            words.append(int.from_bytes(argument.tobytes(), "little"))
    scratch_pointers = [0, 0]
    words = np.array(words + scratch_pointers, np.uint64)
    buffers = np.array(buffers, np.uint64)
    grid = np.array([*grid, 1, 1][:3], np.uint32)
    sectors = ctypes.c_uint64()
    fault = _emulate()(
        llir.encode(),
        grid.ctypes.data,
        metadata["num_warps"],
        metadata["shared"],
        words.ctypes.data,
        len(words),
        buffers.ctypes.data,
        len(buffers),
        seed,
        ctypes.byref(sectors),
    )
    if fault:
        raise KernelFault(fault.decode())
    return sectors.value
