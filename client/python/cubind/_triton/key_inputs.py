"""Lists what a kernel's keys cover in the user's terms, so that a miss can be explained.

The list is only shown and compared. It may show less than the keys cover, and no key is made of it.
"""

import enum
import hashlib
import os
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import triton
import triton.language as tl
from triton.runtime import jit

from .._activation import engine
from .._interruption import ignoring_failure
from . import dependencies, foreign_code, installation, knobs, language, reads, source_names
from .compile_call import CompileCall
from .description import PLAIN_TYPES, Unrecordable
from .patches import is_shipped

Input = tuple[str, str]

_DIGEST_CHARACTERS = 12
_MAX_VALUE_CHARACTERS = 120
_MAX_DEPTH = 4
_LANGUAGE = f"module {tl.__name__}"


def of_call(call: CompileCall) -> list[Input]:
    """Pairs such as ("BLOCK_M", "128") and ("option num_warps", "4"), with unique names.

    Only a parameter's name has no blank. A part that cannot be described is left out.
    """
    found: dict[str, str] = {}
    code = _Code(call)
    parts = (code.arguments(), code.functions_and_globals()) if call.is_python else (_file(call),)
    for part in *parts, _options(call, code), _tools(call):
        with ignoring_failure():
            for name, value in part:
                found.setdefault(name, _shortened(value))
    return list(found.items())


class _Code:
    """Follows a kernel and its constant arguments to the job's functions and globals."""

    def __init__(self, call: CompileCall) -> None:
        self._call = call
        # Each function of the job's that has been found, by its name. The kernel is the first.
        self._functions: dict[str, Any] = {}
        self._modules: dict[str, ModuleType] = {}
        self._attributes: set[str] = set()

    def arguments(self) -> Iterator[Input]:
        source = self._call.source
        self._note_function(source.fn)
        # Before Triton 3.3, the hints are an object, and a parameter's place is its name or number.
        hints = source.attrs.get_fn_attrs() if hasattr(source.attrs, "to_dict") else source.attrs
        constants, hints = (self._by_path(each) for each in (source.constants, hints))

        def describe(kind: object, path: tuple[int, ...]) -> str:
            if path in constants:
                return self.show(constants[path])
            if isinstance(kind, tuple):
                parts = (describe(each, (*path, place)) for place, each in enumerate(kind))
                return f"({'; '.join(parts)})"
            return ", ".join([str(kind), *(_hint(*hint) for hint in hints.get(path, ()))])

        for place, name in enumerate(source.fn.arg_names):
            yield name, describe(source.signature.get(name), (place,))

    def functions_and_globals(self) -> Iterator[Input]:
        """A module's attribute may be a function that names more, so this repeats."""
        done: set[str] = set()
        while pending := [name for name in self._functions if name not in done]:
            for name in pending:
                done.add(name)
                yield from self._function(name, self._functions[name])
            yield from self._members(done)

    def show(self, value: Any, depth: int = _MAX_DEPTH) -> str:
        """Never calls a `repr` of the job's, which may be slow or have an address in it."""
        kind = type(value)
        if kind in PLAIN_TYPES or kind is float:
            return repr(value)
        if kind is tl.constexpr:
            return self.show(value.value, depth)
        if isinstance(value, tl.dtype) and is_shipped(kind):
            return str(value)
        if isinstance(value, language.JitCallable | FunctionType):
            return f"function {self._note_function(value)}"
        if kind is ModuleType:
            if not is_shipped(value):
                self._modules[value.__name__] = value
            return f"module {value.__name__}"
        if isinstance(value, enum.Enum):
            return f"{kind.__name__}.{value.name} = {self.show(value.value, depth)}"
        if depth and isinstance(value, tuple | list):
            items = ", ".join(self.show(item, depth - 1) for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if depth and kind is dict:
            pairs = ([self.show(each, depth - 1) for each in pair] for pair in value.items())
            return f"{{{', '.join(map(': '.join, pairs))}}}"
        name = f"class {value.__name__}" if isinstance(value, type) else kind.__name__
        digest = dependencies.digest(value)
        return f"{name} {digest[:_DIGEST_CHARACTERS]}" if digest else f"{name} (not recorded)"

    def _by_path(self, table: dict[Any, Any]) -> dict[tuple[int, ...], Any]:
        names = self._call.source.fn.arg_names
        places = (names.index(place) if isinstance(place, str) else place for place in table)
        paths = (place if isinstance(place, tuple) else (place,) for place in places)
        return dict(zip(paths, table.values(), strict=True))

    def _note_function(self, function: Any) -> str:
        """Returns its name, which has the module's only if another function has the short one."""
        plain = _plain(function)
        name: str = plain.__name__
        if is_shipped(plain):
            return f"{plain.__module__}.{name}"
        if self._functions.setdefault(name, function) is not function:
            name = f"{plain.__module__}.{plain.__qualname__}"
            self._functions.setdefault(name, function)
        return name

    def _function(self, name: str, function: Any) -> Iterator[Input]:
        plain = _plain(function)
        is_kernel = isinstance(function, jit.JITFunction)
        if is_kernel:
            yield f"source of {name}", _digest(function.src.encode(errors="replace"))
            yield f"position of {name}", self._position(function)
        else:
            yield f"source of {name}", foreign_code.digest(plain)[:_DIGEST_CHARACTERS]
        if plain.__defaults__:
            yield f"defaults of {name}", self.show(plain.__defaults__)

        try:
            found = reads.of_kernel(function.src) if is_kernel else reads.of_python(plain.__code__)
        except Unrecordable:  # The IR is then the key, and most of what it depends on is named.
            names = plain.__code__.co_names
            found = reads.Reads(names, frozenset(names))
        self._attributes |= found.attributes
        for variable, cell in zip(plain.__code__.co_freevars, plain.__closure__ or (), strict=True):
            yield f"variable {variable} of {name}", self.show(cell.cell_contents)
        is_beside_kernel = plain.__globals__ is _plain(self._call.source.fn).__globals__
        prefix = "" if is_beside_kernel else f"{plain.__module__}."
        for variable in found.variables:
            if variable in plain.__globals__:
                yield from self._global(prefix + variable, plain.__globals__[variable])

    def _members(self, done: set[str]) -> Iterator[Input]:
        while pending := [
            (f"{module}.{name}", vars(self._modules[module])[name])
            for module in self._modules
            for name in sorted(vars(self._modules[module]).keys() & self._attributes)
            if f"global {module}.{name}" not in done
        ]:
            for name, value in pending:
                done.add(f"global {name}")
                yield from self._global(name, value)

    def _global(self, name: str, value: Any) -> Iterator[Input]:
        shown = self.show(value)
        # That `tl` is Triton's language, or that `helper` is the function `helper`, says nothing.
        if shown not in (f"function {name.rpartition('.')[2]}", f"module {name}", _LANGUAGE):
            yield f"global {name}", shown

    def _position(self, kernel: Any) -> str:
        path, line, *_ = dependencies.position_of(kernel)
        return f"{self._call.source_names.of_kernel(kernel, path)}:{line}"


def _file(call: CompileCall) -> Iterator[Input]:
    yield "IR file", f"{call.ir_file_name} {_digest(call.source.src.encode())}"


def _options(call: CompileCall, code: _Code) -> Iterator[Input]:
    options = vars(call.options).copy()
    libraries = dict(options.pop("extern_libs", None) or {})
    yield "GPU target", f"{call.target.backend} {call.target.arch}"
    for name, value in options.items():
        yield f"option {name}", code.show(value)
    for name, value in call.knobs.items():
        yield f"variable {name}", value
    for name, path in libraries.items():
        if not installation.is_inside(path := os.fspath(path)):
            yield f"library {name}", _file_digest(path)


def _tools(call: CompileCall) -> Iterator[Input]:
    yield "cubind's engine", engine()
    for name, path in knobs.with_role("assembler").items():
        yield f"variable {name}", _file_digest(path)
    if sys.flags.optimize:
        yield "python -O", str(sys.flags.optimize)
    files = installation.fingerprint()[:_DIGEST_CHARACTERS]
    yield "Triton's files", f"{triton.__version__} {files}"
    if call.source_names.are_absolute:
        yield "Triton's folder", source_names.TRITON_FOLDER
    if call.is_python:
        yield "triton.language in memory", language.latest().fingerprint[:_DIGEST_CHARACTERS]


def _plain(function: Any) -> Any:
    return function.fn if isinstance(function, language.JitCallable) else function


def _hint(name: str, value: object) -> str:
    return f"a multiple of {value}" if name == "tt.divisibility" else f"{name} = {value}"


def _file_digest(path: str) -> str:
    return installation.digest_of(path)[:_DIGEST_CHARACTERS] if os.path.isfile(path) else path


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_CHARACTERS]


def _shortened(value: str) -> str:
    """The digest keeps two long values apart that differ only near their ends."""
    if len(value) <= _MAX_VALUE_CHARACTERS:
        return value
    return f"{value[:_MAX_VALUE_CHARACTERS]}... {_digest(value.encode(errors='replace'))}"
