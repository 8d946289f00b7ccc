"""Names a kernel's source files without their folders, so that another checkout gets the same IR.

A file's name is its path from its import root, such as `vllm/attention/ops.py`. Triton's front end
gets that name in place of the path, and puts it into locations, line tables and assert messages.
"""

import os
from contextvars import ContextVar
from typing import Any

import triton

from .._on_off import parse_knob
from .._patching import Function
from .._source_paths import wants_absolute_paths
from . import installation, ir_text

_INDUCTOR_MODULES = "torch._inductor.runtime.compile_tasks."
_TRITON = "triton/"
# With these, MLIR prints diagnostics about the kernel, and opens each file to quote its line.
_DIAGNOSTICS = ("MLIR_ENABLE_DIAGNOSTICS", "MLIR_ENABLE_REMARK")

# Python's name for Triton's folder, which may lead through links.
TRITON_FOLDER: str = os.path.dirname(triton.__file__)


class SourceNames:
    """The names of one compile's files. No two of them have the same name."""

    def __init__(self) -> None:
        self.are_absolute = are_absolute()
        self._names: dict[str, str] = {}
        self._paths: dict[str, str] = {}

    def of_kernel(self, kernel: Any, path: str) -> str:
        """The name of the file that has this `triton.jit` function."""
        if is_inductors(kernel):  # The file is named by a hash, which differs between ranks.
            return self.of_file(path, f"{kernel.fn.__name__}.py")
        package = _package_of(getattr(kernel.fn, "__globals__", {}))
        return self.of_file(path, os.path.join(*package.split("."), os.path.basename(path)))

    def of_file(self, path: str, wanted: str) -> str:
        """The file's name. If another file already has the wanted one, it gets a number."""
        if (name := self.find(path)) is None:
            (stem, extension), name, number = os.path.splitext(wanted), wanted, 1
            while name in self._paths or _is_tritons(name):
                number += 1
                name = f"{stem}~{number}{extension}"
            self._names[path], self._paths[name] = name, path
        return name

    def in_ir_file(self, path: str, text: str) -> str:
        """Names the file that the IR was parsed from. The locations that are written in it stay."""
        name = self.of_file(path, os.path.basename(path))
        return ir_text.with_files_renamed(text, lambda file: name if file == path else file)

    def find(self, path: str) -> str | None:
        """The name of one of Triton's files, or of one that has already been named."""
        if self.are_absolute:
            return path
        inside = installation.path_inside(path)
        return (
            _TRITON + inside if inside and _is_tritons(_TRITON + inside) else self._names.get(path)
        )

    def path_of(self, name: str) -> str:
        """Where this process has the file of that name. Any other text is returned as it is."""
        if not self.are_absolute and _is_tritons(name):
            return f"{TRITON_FOLDER}/{name.removeprefix(_TRITON)}"
        return self._paths.get(name, name)


# Set while this thread compiles something that others may get.
current: ContextVar[SourceNames | None] = ContextVar("cubind_source_names", default=None)
# Those of this thread's latest call of `triton.compile`, also while it loads a stored result.
latest: ContextVar[SourceNames] = ContextVar("cubind_latest_source_names")


def are_absolute() -> bool:
    """Whether the job wants its files' paths, as stock Triton has them."""
    levels = (os.environ.get(name) or "0" for name in _DIAGNOSTICS)
    return wants_absolute_paths() or any(parse_knob(level) is not False for level in levels)


def is_inductors(kernel: Any) -> bool:
    """Whether Inductor generated the kernel. Its file and module then differ between ranks."""
    return (kernel.fn.__module__ or "").startswith(_INDUCTOR_MODULES)


def start_generator(stock: Function, *args: Any, **kwargs: Any) -> None:
    """Wraps `CodeGenerator.__init__`, which Triton calls for each function that it translates."""
    if (names := current.get()) and kwargs.get("file_name") and "jit_fn" in kwargs:
        kwargs["file_name"] = names.of_kernel(kwargs["jit_fn"], kwargs["file_name"])
    stock(*args, **kwargs)


def _package_of(namespace: dict[str, Any]) -> str:
    """Empty for a script, and for a module at the top. `python -m` gives its module a package."""
    package = getattr(namespace.get("__spec__"), "parent", None) or namespace.get("__package__")
    # A module that is loaded from a path can be given any name, even that path.
    return package if isinstance(package, str) and "/" not in package else ""


def _is_tritons(name: str) -> bool:
    return name.startswith(_TRITON) and installation.covers(name.removeprefix(_TRITON))
