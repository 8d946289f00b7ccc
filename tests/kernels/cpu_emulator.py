"""Calls //compiler/emulator:libemulator.so, which `./dev test` builds."""

import ctypes
import functools
import itertools
from pathlib import Path

import numpy as np
import placement

_LIBRARY = Path(__file__).parents[2] / "bazel-bin/compiler/emulator/libemulator.so"
# Between allocations, so that no 32-bit offset leads from one into another.
_DISTANCE = 1 << 40
_GARBAGE = 0xDB


class KernelFault(Exception):
    """The kernel failed its own assertion, or broke a rule of compiler/emulator/emulator.h."""


@functools.cache
def _library():
    return ctypes.CDLL(str(_LIBRARY))


def _encode_tensor_map(*arguments):
    function = _library().cubind_encode_tensor_map
    function.restype = ctypes.c_char_p
    if refusal := function(*arguments):
        raise ValueError(refusal.decode())


@functools.cache
def _emulate():
    function = _library().cubind_emulate_blocks
    pointer, word, size = ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint64
    arrays = [pointer, size] * 3
    function.argtypes = [
        ctypes.c_char_p,
        pointer,
        word,
        word,
        *arrays,
        ctypes.c_bool,
        size,
        pointer,
    ]
    function.restype = ctypes.c_char_p
    return function


def launch(
    llir,
    metadata,
    grid,
    arguments,
    *,
    alignment,
    seed,
    programs=(),
    detect_races=True,
):
    """Changes arrays in place, and returns how many sectors of memory the warps touched.

    Each allocation is aligned to `alignment` bytes or to its elements, and no better. If there are
    `programs`, which are tuples like `grid`, only those run. `detect_races` is for global memory.
    """
    addresses, buffers = {}, []
    regions = itertools.count(_DISTANCE, _DISTANCE)
    for allocation in placement.allocations(arguments):
        origin = next(regions) + max(alignment, allocation.alignment)
        addresses |= {position: origin + at for position, at in allocation.pointers.items()}
        buffers += [(origin + x.offset, x.size, x.host_address) for x in allocation.pieces]

    def place(array, alignment):
        buffers.append((next(regions) + alignment, array.nbytes, array.ctypes.data))
        return buffers[-1][0]

    # The emulator takes the address of a parameter that is passed by value.
    values = placement.parameters(arguments, addresses, metadata, _encode_tensor_map)
    words = [
        place(value, placement.TENSOR_MAP_ALIGNMENT)
        if isinstance(value, np.ndarray)
        else int.from_bytes(value.tobytes(), "little")
        for value in values
    ]
    scratch = np.full(placement.scratch_bytes(metadata, grid), _GARBAGE, np.uint8)
    scratch_pointers = [place(scratch, metadata["global_scratch_align"]) if scratch.size else 0, 0]
    words = np.array(words + scratch_pointers, np.uint64)
    buffers = np.array(buffers, np.uint64)
    grid = np.array(placement.in_blocks([*grid, 1, 1], metadata), np.uint32)
    blocks = np.array([placement.in_blocks([*at, 0, 0], metadata) for at in programs], np.uint32)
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
        blocks.ctypes.data,
        len(blocks),
        detect_races,
        seed,
        ctypes.byref(sectors),
    )
    if fault:
        raise KernelFault(fault.decode())
    return sectors.value
