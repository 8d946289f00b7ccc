"""Launches kernels on the first GPU, through CUDA's driver."""

import contextlib
import ctypes
import functools

import numpy as np

# From cuda.h.
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_MAX_DYNAMIC_SHARED_BYTES = 8


@functools.cache
def _driver():
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    return driver


def _call(name, *arguments):
    status = getattr(_driver(), name)(*arguments)
    assert status == 0, f"{name} failed with CUDA error {status}"


def _get(kind, name, *arguments):
    """Calls a function whose first parameter receives its result."""
    result = kind()
    _call(name, ctypes.byref(result), *arguments)
    return result


def capability():
    major, minor = (
        _get(ctypes.c_int, "cuDeviceGetAttribute", attribute, 0).value
        for attribute in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR)
    )
    return 10 * major + minor


def can_run(arch):
    """Its own target, or an older one whose PTX the driver may compile."""
    number = int(arch.removeprefix("sm_").removesuffix("a"))
    return number == capability() or (number < capability() and not arch.endswith("a"))


def launch(compiled, grid, arguments, *, alignment):
    """Changes arrays in place. Each is aligned to `alignment` bytes or to its elements."""
    metadata = compiled.metadata
    native = metadata["target"]["arch"] == capability()
    with contextlib.ExitStack() as afterwards:
        image = compiled.cubin if native else compiled.ptx.encode()
        module = _get(ctypes.c_void_p, "cuModuleLoadData", image)
        afterwards.callback(_call, "cuModuleUnload", module)
        kernel = _get(ctypes.c_void_p, "cuModuleGetFunction", module, metadata["name"].encode())
        _call("cuFuncSetAttribute", kernel, _MAX_DYNAMIC_SHARED_BYTES, metadata["shared"])

        def upload(array):
            offset, size = max(alignment, array.itemsize), ctypes.c_size_t(array.nbytes)
            block = _get(ctypes.c_uint64, "cuMemAlloc_v2", ctypes.c_size_t(offset + size.value))
            afterwards.callback(_call, "cuMemFree_v2", block)
            device, host = ctypes.c_uint64(block.value + offset), ctypes.c_void_p(array.ctypes.data)
            _call("cuMemcpyHtoD_v2", device, host, size)
            afterwards.callback(_call, "cuMemcpyDtoH_v2", host, device, size)
            return np.uint64(device.value)

        scratch_pointers = [np.uint64(0)] * 2
        arrays = {id(x): x for x in arguments if isinstance(x, np.ndarray)}
        pointers = {name: upload(array) for name, array in arrays.items()}
        values = [pointers.get(id(x), x) for x in arguments]
        values = [np.array(value) for value in values + scratch_pointers]
        addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        shape = *[*grid, 1, 1][:3], 32 * metadata["num_warps"], 1, 1
        _call("cuLaunchKernel", kernel, *shape, metadata["shared"], None, addresses, None)
        _call("cuCtxSynchronize")
