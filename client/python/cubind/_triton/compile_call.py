"""One call of `triton.compile`, with its arguments resolved as Triton would."""

import functools
import inspect
import os
import sys
from dataclasses import dataclass
from typing import Any

from triton._C.libtriton import get_cache_invalidating_env_vars, ir
from triton.compiler import compiler
from triton.runtime import driver

from .._report import tally
from . import assembler, dependencies, foreign_code, installation, patches, side_effects
from .description import Unrecordable
from .knobs import forwarded
from .source_names import TRITON_FOLDER, SourceNames, latest


@dataclass
class CompileCall:
    source: Any  # An ASTSource or an IRSource.
    target: Any
    backend: Any
    options: Any
    env_vars: dict[str, str]
    knobs: dict[str, str]
    source_names: SourceNames
    # A front_end.SourceIr, if the front end has run and a second run might give another.
    unrepeatable_ir: Any = None

    @classmethod
    def resolve(
        cls, src: Any, target: Any = None, options: Any = None, _env_vars: Any = None
    ) -> "CompileCall | None":
        """Takes the arguments of `triton.compile`. None if only this process can compile them."""
        env_vars = get_cache_invalidating_env_vars() if _env_vars is None else _env_vars
        if (knobs := forwarded(env_vars)) is None:
            return None
        target = target or driver.active.get_current_target()
        backend = compiler.make_backend(target)
        if not isinstance(src, compiler.ASTSource):
            context = ir.context()
            needs_context = "context" in inspect.signature(compiler.IRSource).parameters
            src = compiler.IRSource(src, *([context, backend] if needs_context else []))
            src.context = context  # The source outlives the call, and its module needs this.
        options = backend.parse_options(dict(options or {}, **src.parse_options()))
        if any(getattr(options, name, None) for name in ("ir_override", "instrumentation_mode")):
            return None
        if assembler.reads_file(getattr(options, "ptx_options", None)):
            return None
        src.hash()  # It raises for a kernel that names a bad function.
        latest.set(names := SourceNames())
        return cls(src, target, backend, options, env_vars, knobs, names)

    @property
    def is_python(self) -> bool:
        return isinstance(self.source, compiler.ASTSource)

    @property
    def file_stem(self) -> str:
        """The stem of the kernel's file names in Triton's cache."""
        return str(self.source.name[:150])

    @property
    def ir_file_name(self) -> str:
        return self.source_names.of_file(self.source.path, os.path.basename(self.source.path))

    @functools.cached_property
    def settings(self) -> list[object]:
        """Everything besides the kernel itself that affects Triton's output."""
        # `python -O` takes away the assertions with which Triton refuses some kernels.
        triton = installation.fingerprint(), sys.flags.optimize
        return [triton, repr(self.target), self._describe_options(), self.knobs]

    @functools.cached_property
    def inputs(self) -> str | None:
        """A digest of the other inputs of the front end, or None if they cannot be described."""
        try:
            return self.describe_inputs()
        except Unrecordable as cause:
            tally("unrecorded", str(cause))
            return None

    def inputs_are_unchanged(self) -> bool:
        try:
            return self.inputs is not None and self.describe_inputs() == self.inputs
        except Unrecordable:
            return False

    def describe_inputs(self) -> str:
        """Describes the inputs as they are now, with no memo. Raises Unrecordable."""
        source = self.source
        if not self.is_python:
            # With absolute paths, a cubin has the time of the very file that a relative one names.
            is_own = self.source_names.are_absolute
            return f"{source.hash()} {self.ir_file_name} {is_own and os.path.abspath(source.path)}"
        if not patches.is_own(type(self.backend)):  # The front end calls some of its functions.
            raise Unrecordable("back end from another package")
        digest = dependencies.of_source(source, self.source_names)
        digest += foreign_code.digest(*side_effects.entry_points(source))
        # Triton's own functions are inlined with their files' names.
        return f"{digest} {TRITON_FOLDER}" if self.source_names.are_absolute else digest

    def _describe_options(self) -> object:
        """AMD's own hash of its options has their libraries' paths, in Triton 3.2 and 3.6."""
        if not patches.is_own(type(self.backend)):
            return self.options.hash()
        options = vars(self.options).copy()
        libraries = dict(options.pop("extern_libs", None) or {})
        contents = [(name, installation.identify(os.fspath(libraries[name]))) for name in libraries]
        return [repr(sorted(options.items())), contents]
