"""Loads libcubind, with the types that cubind.h declares."""

import ctypes
import functools
import shutil
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

_HANDLE = _ERROR = c_void_p
_OUT = POINTER(c_void_p)
_SIZE_OUT = POINTER(c_size_t)
_BYTES = [c_char_p, c_size_t]

WaitCallback = ctypes.CFUNCTYPE(c_int, c_void_p)
NO_WAIT_CALLBACK = WaitCallback()

# Each function's result type, followed by its argument types.
_FUNCTIONS: dict[str, list[Any]] = {
    "error_code": [c_int, _HANDLE],
    "error_message": [c_char_p, _HANDLE],
    "error_signal": [c_int, _HANDLE],
    "error_is_declined": [c_int, _HANDLE],
    "config_new": [_HANDLE],
    "config_set_direct": [None, _HANDLE, c_int],
    "client_new": [_ERROR, _HANDLE, _OUT],
    "cancellation_new": [_HANDLE, WaitCallback, c_void_p],
    "cancellation_attach": [_HANDLE, _HANDLE],
    "cancellation_cancel": [None, _HANDLE],
    "cancellation_free": [None, _HANDLE],
    "request_new": [_HANDLE],
    "request_set_input": [None, _HANDLE, c_int, *_BYTES],
    "request_set_input_key": [None, _HANDLE, c_int, *_BYTES],
    "request_set_language": [None, _HANDLE, c_int],
    "request_set_arch": [None, _HANDLE, c_char_p],
    "request_set_engine": [None, _HANDLE, c_int],
    "request_set_triton": [None, _HANDLE, c_char_p, c_char_p, c_char_p],
    "request_set_knob": [None, _HANDLE, c_char_p, c_char_p],
    "request_set_metadata": [None, _HANDLE, c_char_p],
    "request_add_library": [None, _HANDLE, c_char_p, *_BYTES],
    "request_set_ptxas": [None, _HANDLE, c_char_p],
    "request_set_ptxas_digest": [None, _HANDLE, c_char_p],
    "request_set_flag": [None, _HANDLE, c_int, c_int],
    "request_emit": [None, _HANDLE, c_char_p],
    "request_add_report": [None, _HANDLE, _HANDLE],
    "compile": [_ERROR, _HANDLE, _HANDLE, _OUT],
    "check_settings": [_ERROR, _HANDLE],
    "prepare": [_ERROR, _HANDLE, _HANDLE, c_uint32],
    "kernel_binary": [c_void_p, _HANDLE, _SIZE_OUT],
    "kernel_metadata": [c_char_p, _HANDLE],
    "kernel_key": [c_char_p, _HANDLE],
    "kernel_origin": [c_int, _HANDLE],
    "kernel_fallback_cause": [c_char_p, _HANDLE],
    "kernel_input_value": [c_void_p, _HANDLE, _SIZE_OUT],
    "kernel_warning_count": [c_size_t, _HANDLE],
    "kernel_warning": [c_char_p, _HANDLE, c_size_t, c_void_p, c_void_p],
    "kernel_stage_count": [c_size_t, _HANDLE],
    "kernel_stage_name": [c_char_p, _HANDLE, c_size_t],
    "kernel_stage_text": [c_void_p, _HANDLE, c_size_t, _SIZE_OUT],
    "kernel_stage_microseconds": [c_uint64, _HANDLE, c_size_t],
    "find": [_ERROR, _HANDLE, *_BYTES, _OUT],
    "find_or_claim": [_ERROR, _HANDLE, *_BYTES, _OUT, _OUT],
    "store_with_options": [_ERROR, _HANDLE, *_BYTES, *_BYTES, c_char_p, c_int, _OUT],
    "value_bytes": [c_void_p, _HANDLE, _SIZE_OUT],
    "value_origin": [c_int, _HANDLE],
    "work_new": [_HANDLE, c_int, c_int, c_char_p],
    "work_set_key": [None, _HANDLE, *_BYTES],
    "work_set_kernel_key": [None, _HANDLE, c_char_p],
    "work_set_times": [None, _HANDLE, c_int64, c_uint64, c_uint64],
    "work_set_hit": [None, _HANDLE, c_int, c_uint64, c_uint64],
    "work_set_detail": [None, _HANDLE, c_char_p],
    "work_add_input": [None, _HANDLE, c_char_p, c_char_p],
    "work_tally": [None, _HANDLE],
    "work_free": [None, _HANDLE],
    "report": [_ERROR, _HANDLE, _HANDLE, _OUT],
    "describe": [_ERROR, _HANDLE, _OUT],
    "daemon_info_native_fingerprint": [c_char_p, _HANDLE],
    "daemon_info_cuda_version": [c_uint32, _HANDLE],
    **{
        f"{handle}_free": [None, _HANDLE]
        for handle in ("error", "config", "request", "kernel", "value", "claim", "daemon_info")
    },
}
# These only fill or read a handle, so they keep the GIL. A thread that gives it up to one that runs
# a front end waits 5 ms to get it back, and a request takes dozens of such calls.
_QUICK = ("error_", "request_", "kernel_", "value_", "work_new", "work_set_", "work_add_")


def installed_tree() -> Path | None:
    """The tree that holds this package, or else that of PATH's `cubind`."""
    around = Path(__file__).resolve().parents[1:5]
    trees = [tree for tree in around if (tree / "lib/libcubind.so").exists()]
    if command := shutil.which("cubind"):
        trees.append(Path(command).resolve().parent.parent)
    return trees[0] if trees else None


@functools.cache
def load() -> ctypes.CDLL:
    if (tree := installed_tree()) is None:
        raise OSError("libcubind.so cannot be found, since no `cubind` is on PATH")
    path = str(tree / "lib/libcubind.so")
    library, keeping_gil = ctypes.CDLL(path), ctypes.PyDLL(path)
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(keeping_gil if name.startswith(_QUICK) else library, f"cubind_{name}")
        function.restype, function.argtypes = result, arguments
        setattr(library, f"cubind_{name}", function)
    return library
