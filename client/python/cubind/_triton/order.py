"""One call of `triton.compile`, with its arguments resolved as Triton would."""

import functools
import inspect
import os
from dataclasses import dataclass
from typing import Any

from triton._C.libtriton import get_cache_invalidating_env_vars, ir
from triton.compiler import compiler
from triton.runtime import driver

from . import installation
from .knobs import travelling

_INDUCTOR_MODULES = "torch._inductor.runtime.compile_tasks."


@dataclass
class Order:
    source: Any  # An ASTSource or an IRSource.
    target: Any
    backend: Any
    options: Any
    env_vars: dict[str, str]
    knobs: dict[str, str]

    @classmethod
    def resolve(
        cls, src: Any, target: Any = None, options: Any = None, _env_vars: Any = None
    ) -> "Order | None":
        """None if only the calling process can compile it."""
        env_vars = get_cache_invalidating_env_vars() if _env_vars is None else _env_vars
        if (knobs := travelling(env_vars)) is None:
            return None
        target = target or driver.active.get_current_target()
        backend = compiler.make_backend(target)
        if not isinstance(src, compiler.ASTSource):
            context = ir.context()
            needs_context = "context" in inspect.signature(compiler.IRSource).parameters
            src = compiler.IRSource(src, *([context, backend] if needs_context else []))
            src.context = context  # The source outlives the order, and its module needs this.
        options = backend.parse_options(dict(options or {}, **src.parse_options()))
        if any(getattr(options, name, None) for name in ("ir_override", "instrumentation_mode")):
            return None
        return cls(src, target, backend, options, env_vars, knobs)

    @property
    def is_python(self) -> bool:
        return isinstance(self.source, compiler.ASTSource)

    @property
    def file_stem(self) -> str:
        """Of its files in Triton's cache."""
        return str(self.source.name[:150])

    @property
    def keeps_source_paths(self) -> bool:
        """Inductor gives each rank its own file for a kernel; people want to find theirs."""
        return not (self.is_python and self._function.__module__.startswith(_INDUCTOR_MODULES))

    @functools.cached_property
    def identity(self) -> list[object]:
        """All that decides the front end's output."""
        source = self.source
        if self.is_python:
            # Triton's own hash cannot tell 1 from "1".
            detail = [type(value).__name__ for value in source.constants.values()]
            file = self._function.__code__.co_filename
        else:
            detail, file = [source.ext], os.path.abspath(source.path)
        return [
            installation.fingerprint(),
            [type(source).__name__, source.name, source.hash(), detail],
            [file, installation.PACKAGE] if self.keeps_source_paths else None,
            [repr(self.target), self.options.hash(), self.knobs],
        ]

    @property
    def _function(self) -> Any:
        return self.source.fn.fn
