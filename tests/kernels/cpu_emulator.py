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
    function.argtypes = [ctypes.c_char_p, pointer, word, word, pointer, size, pointer, size, size]
    function.restype = ctypes.c_char_p
    return function


def launch(llir, metadata, grid, arguments, *, aligned, seed):
    """Arrays are changed in place. Each is aligned to 16 bytes or to its elements, no better."""
    words, buffers = [], []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            words.append((len(words) + 1 << 40) + (16 if aligned else argument.itemsize))
            buffers.append((words[-1], argument.nbytes, argument.ctypes.data))
        else:
            words.append(int.from_bytes(argument.tobytes(), "little"))
    scratch_pointers = [0, 0]
    words = np.array(words + scratch_pointers, np.uint64)
    buffers = np.array(buffers, np.uint64)
    grid = np.array([*grid, 1, 1][:3], np.uint32)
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
    )
    if fault:
        raise KernelFault(fault.decode())
