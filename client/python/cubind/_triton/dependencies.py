"""Describes all that Triton's front end can read for a kernel, so that equal digests mean equal IR.

The walk starts at the kernel and its constant arguments, and follows every variable that a function
names. An attribute can be taken from whatever a local variable holds, so the walk does not try to
tell which belongs to which object: each module and function that it reaches is asked for every
attribute that any of the code names.

Only what is listed here counts as known. Anything else raises Unrecordable, and the front end runs.
"""

import builtins
import enum
import re
from types import (
    BuiltinFunctionType,
    FunctionType,
    MethodDescriptorType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any

from triton.runtime import jit

from . import language, reads
from .description import Description, Unrecordable
from .patches import is_shipped
from .source_names import SourceNames, is_inductors

# These depend on their arguments alone, and look up no attribute by its name.
_PURE_BUILTINS = {
    *("bool", "bytes", "dict", "float", "frozenset", "int", "list", "object", "range", "set"),
    *("slice", "str", "tuple", "type", "abs", "bin", "chr", "divmod", "hex", "ord", "pow", "repr"),
    *("round", "all", "any", "enumerate", "filter", "iter", "len", "map", "max", "min", "next"),
    *("reversed", "sorted", "sum", "zip", "callable", "isinstance", "issubclass"),
}
_PURE_MODULES = ("math", "_operator")
# These functions of Triton's language print or read the environment.
_IMPURE_LANGUAGE = ("static_print", "get_bool_env_var")
# These attributes can reach any object. `str.format` reads the attributes that its text names.
_REFLECTION = re.compile(r"__.*__|(gi|cr|ag)_(frame|code)|format(_map)?|mro")
# What `namedtuple` and `enum` put into a class follows from its fields and members.
_CLASS_MAKERS = ("collections", "_collections", "enum")
# An enum of numbers or strings borrows these methods from the built-in class.
_PRINTERS = ("__repr__", "__str__", "__format__")


def digest(kernel: Any, *constants: object) -> str | None:
    """The digest of a `triton.jit` function and its constants, without any file's name."""
    try:
        return _digest_of((kernel, constants), names=None)
    except Unrecordable:
        return None


def of_source(source: Any, names: SourceNames) -> str:
    """The digest of an ASTSource. It gives the kernel's files their names. Raises Unrecordable."""
    if not is_shipped(type(source)):
        raise Unrecordable("patched Triton")
    # Before Triton 3.3, the hints are an object.
    hints = source.attrs.to_dict() if hasattr(source.attrs, "to_dict") else source.attrs
    given = source.fn, source.signature, source.constants, hints
    return _digest_of((type(source).__name__, _symbol(source), *given), names)


def _digest_of(value: object, names: SourceNames | None) -> str:
    try:
        walk = _Walk(names)
        walk.add(value)
        walk.add_named_attributes()
        return walk.digest()
    except (RecursionError, ValueError, AttributeError) as error:
        raise Unrecordable("object of an unknown kind") from error


def _symbol(source: Any) -> str:
    """The kernel's name in the binary, which a function of the job's may choose."""
    kernel, constants = source.fn, {}
    for place, value in source.constants.items():
        if isinstance(place, str):
            constants[place] = value
        elif len(place) == 1:
            constants[kernel.arg_names[place[0]]] = value
    try:
        name = kernel.repr(SimpleNamespace(constants=constants, signature=source.signature))
    except Exception as error:
        raise Unrecordable("function that names the kernel") from error
    return str(name).rpartition(".")[2]


class _Walk(Description):
    def __init__(self, names: SourceNames | None) -> None:
        super().__init__()
        self._names = names
        self._language = language.current()
        self._attributes = {"_must_use_result"}  # Triton asks every callee for it.
        # Modules and functions, each with the attributes that it has been asked for.
        self._namespaces: list[tuple[Any, set[str]]] = []
        self.note(self._language.fingerprint)

    def add_named_attributes(self) -> None:
        """An attribute may be a function that names more, so this repeats until nothing is new."""
        count = None
        while count != len(self._attributes):
            count = len(self._attributes)
            for number, (namespace, asked) in enumerate(self._namespaces):
                members = vars(namespace)
                for name in sorted((members.keys() & self._attributes) - asked):
                    asked.add(name)
                    self.note("member", number, name)
                    self.add(members[name])
        if any(map(_REFLECTION.fullmatch, self._attributes)):
            raise Unrecordable("reflection")
        if not self._attributes.isdisjoint(self._language.foreign_attributes):
            raise Unrecordable("patched Triton")
        for kind in {type(namespace) for namespace, _ in self._namespaces}:
            # Triton gives `type` a meaning for every value.
            if not self._attributes.isdisjoint(set(dir(kind)) - {"type"}):
                raise Unrecordable("reflection")

    def add_object(self, value: Any) -> None:
        if (place := self._language.index_of(value)) is not None:
            if value.__name__ in _IMPURE_LANGUAGE:
                raise Unrecordable(f"tl.{value.__name__}")
            self.note("language", place, isinstance(value, language.JitCallable) and value.src)
            if not isinstance(value, type):
                self._namespaces.append((value, set()))
        elif type(value) is ModuleType and "__getattr__" not in vars(value):
            self.note("module", value.__name__)
            self._namespaces.append((value, set()))
        elif isinstance(value, jit.JITFunction):
            self._add_kernel(value)
        elif isinstance(value, language.JitCallable) and is_shipped(type(value)):
            self.note(type(value).__name__, self._name_of(value))
            self.add(value.fn)
            self._namespaces.append((value, set()))
        elif type(value) is FunctionType:
            self._add_function(value)
        elif type(value) is BuiltinFunctionType:
            self._add_builtin(value)
        elif isinstance(value, type):
            self._add_class(value)
        else:
            self._add_instance(value)

    def _add_kernel(self, kernel: Any) -> None:
        methods = [getattr(kernel, name, len) for name in ("parse", "get_capture_scope")]
        if not all(map(is_shipped, methods)):
            raise Unrecordable("patched Triton")
        function, text = kernel.fn, kernel.src
        path, *position = position_of(kernel)
        file = self._names and self._names.of_kernel(kernel, path)
        self.note("kernel", self._name_of(kernel), file, position, text)
        self.note(kernel.arg_names, hasattr(kernel, "is_gluon") and kernel.is_gluon())
        self.add(kernel.noinline)
        self.note([(p.do_not_specialize, p.do_not_specialize_on_alignment) for p in kernel.params])
        defaults = (
            p.default for p in kernel.signature.parameters.values() if p.default is not p.empty
        )
        self.add((*defaults, function.__defaults__, function.__kwdefaults__))
        self._namespaces.append((kernel, set()))

        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        found = reads.of_kernel(text)
        self._attributes |= found.attributes
        for name in found.variables:
            if name in cells:
                self._add_variable(name, cells[name].cell_contents)
            if name in kernel.__globals__:
                self._add_variable(name, kernel.__globals__[name])
                # In Triton 3.2, an annotation can make a global a `constexpr`.
                self.note(repr(kernel.__globals__.get("__annotations__", {}).get(name)))

    def _add_function(self, function: Any) -> None:
        self.note("function", function.__qualname__, function.__module__)
        if function.__globals__.get("__name__") in _CLASS_MAKERS:
            self.add_bound_values(function)
            return
        # Triton hands its code generator to such a function, and with it every global.
        if hasattr(function, "__triton_builtin__") or "_generator" in function.__code__.co_varnames:
            raise Unrecordable("builtin that is not Triton's")
        found = reads.of_python(function.__code__)
        self._attributes |= found.attributes
        self._namespaces.append((function, set()))
        self.add(function.__code__)
        self.add_bound_values(function)
        for name in found.variables:
            if name in function.__globals__:
                self._add_variable(name, function.__globals__[name])
            elif name in function.__builtins__:
                self._add_variable(name, function.__builtins__[name])

    def _add_builtin(self, function: Any) -> None:
        module, name = function.__module__, function.__name__
        is_constructor = name == "__new__" and isinstance(function.__self__, type)
        if is_constructor:
            self.add(function.__self__)
        elif module not in _PURE_MODULES and (module != "builtins" or name not in _PURE_BUILTINS):
            raise Unrecordable("Python with effects")
        self.note("builtin", module, name)

    def _add_class(self, kind: type) -> None:
        self.note("class", kind.__module__, kind.__qualname__)
        if vars(builtins).get(kind.__name__) is kind and kind.__module__ == "builtins":
            if kind.__name__ not in _PURE_BUILTINS and not issubclass(kind, Exception):
                raise Unrecordable("Python with effects")
        elif kind.__module__ == "enum" or _is_libtritons(kind):
            pass
        elif type(kind) in (type, enum.EnumMeta) and not is_shipped(kind):
            self.add(kind.__bases__)
            self.add_attributes(kind)
        else:
            raise Unrecordable("object of an unknown kind")

    def _add_instance(self, value: Any) -> None:
        kind = type(value)
        if kind.__module__ in _CLASS_MAKERS and hasattr(kind, "__get__"):
            # It gives a named tuple's field or an enum's member.
            self.note("accessor", kind.__name__, getattr(value, "name", None))
            self.add(getattr(value, "fget", None))
        elif _is_libtritons(kind) and hasattr(kind, "__members__"):
            self.note("enum", kind.__qualname__, value.name)
        elif kind is SimpleNamespace:
            self.note("namespace")
            self.add_attributes(value)
        elif kind in (WrapperDescriptorType, MethodDescriptorType) and value.__name__ in _PRINTERS:
            self.note("slot", value.__name__)
            self.add(value.__objclass__)
        else:
            # Triton tests some values by identity, as in `dtype is bfloat16`.
            self.note("instance", self._language.index_of_instance(value))
            self.add(kind)
            self._add_state(value)

    def _add_state(self, value: Any) -> None:
        """Adds the state of an instance whose class has already been described."""
        base: Any
        for base in tuple, int, float, str:
            if isinstance(value, base):
                self.add(base.__getnewargs__(value))
                break
        else:
            # Any other built-in class may have state that its attributes do not show.
            built_in = {base for base in type(value).__mro__ if base.__module__ == "builtins"}
            if built_in != {object} or not hasattr(value, "__dict__"):
                raise Unrecordable("object of an unknown kind")
        if hasattr(value, "__dict__"):
            self.add_attributes(value)

    def _add_variable(self, name: str, value: object) -> None:
        self.note("variable", name)
        self.add(value)

    def _name_of(self, kernel: Any) -> list[object]:
        """Releases differ in which of these goes into the IR's symbols."""
        parts = "__name__", "__qualname__", *([] if is_inductors(kernel) else ["__module__"])
        return [getattr(owner, part, None) for owner in (kernel, kernel.fn) for part in parts]


def position_of(kernel: Any) -> tuple[Any, ...]:
    """The file, and the numbers from which the locations in the IR are counted."""
    if hasattr(jit, "get_jit_fn_file_line"):
        return tuple(jit.get_jit_fn_file_line(kernel))
    return kernel.file_name, kernel.def_file_line_number, kernel.def_file_col_number


def _is_libtritons(kind: type) -> bool:
    return kind.__module__.startswith("triton._C.")
