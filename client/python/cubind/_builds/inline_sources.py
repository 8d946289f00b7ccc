"""For `load_inline` of PyTorch and tvm-ffi, which write its sources into each rank's own folder.

Macros such as TORCH_CHECK and PYBIND11_MODULE put that folder, and the package's, into messages.
Another rank's folders do as well there, unless the job shows that it has a use for its own.
"""

import inspect
import os
import re
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from .._patching import Function, setting, wrap
from .._source_paths import wants_absolute_paths

_SOURCES = ("main.cpp", "cuda.cu")
_PACKAGES_FILE = re.compile(r"main\.cpp|cuda\.cu|build\.ninja|lock|\..*|.*\.(o|d|so|cubin)")
_ASKS_FOR_PATH = re.compile(r"__(BASE_)?FILE__|__builtin_FILE|source_location")
# A debugger or a profiler opens the source by the path in the output.
_DEBUG_FLAG = re.compile(
    r"(?<![\w/.-])(-g(?!0|encode)|-G|-lineinfo|--(device-)?debug|--generate-line)"
)
_INCLUDE_FLAG = re.compile(r"(?<![\w/.-])(-I|-i|--(pre-|system-)?include|@|-optf|--options-file)")
_VARIABLES_WITH_FLAGS = ("CXX", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")

# The arguments of the inline build that is running, by name.
_arguments: ContextVar[Mapping[str, Any] | None] = ContextVar("arguments", default=None)


def note_calls(module: Any, name: str) -> None:
    """Only the call tells an inline source from a main.cpp that the user gives to `load`."""
    if hasattr(module, name):
        wrap(module, name, _build_inline)


def variables_for(folder: Path) -> dict[str, str]:
    """Those that tell `cubind cc` which paths do not matter for the build in `folder`."""
    arguments = _arguments.get()
    if arguments is None or wants_absolute_paths():
        return {}
    flags = _flags(arguments)
    if flags is None or _DEBUG_FLAG.search(flags):
        return {}
    names = os.listdir(folder)
    if not all(map(_PACKAGES_FILE.fullmatch, names)):
        return {}
    texts = [os.fsdecode((folder / name).read_bytes()) for name in _SOURCES if name in names]
    if any(map(_ASKS_FOR_PATH.search, [flags, *texts])):
        return {}
    # The user's own headers keep their paths, as the sources of `load` do.
    if arguments.get("extra_include_paths") or _INCLUDE_FLAG.search(flags):
        return {"CUBIND_CC_TEMPORARY_SOURCE": "1"}
    return {"CUBIND_CC_ANY_PATHS": "1"}


def _build_inline(stock: Function, *args: Any, **kwargs: Any) -> Any:
    positional = dict(zip(inspect.signature(stock).parameters, args, strict=False))
    with setting(_arguments, positional | kwargs):
        return stock(*args, **kwargs)


def _flags(arguments: Mapping[str, Any]) -> str | None:
    """The job's own flags. None if it gave an iterator, which the package has used up."""
    flags = [os.environ.get(name, "") for name in _VARIABLES_WITH_FLAGS]
    for name in ("extra_cflags", "extra_cuda_cflags"):
        given = arguments.get(name) or []
        if not isinstance(given, list | tuple):
            return None
        flags += given
    return " ".join(flags)
