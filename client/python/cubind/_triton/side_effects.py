"""Detects a run of the front end that depends on more than its described inputs.

Such a run's result is not published. Every run with the same inputs reaches the same side effect,
so no job ever finds a stored result for those inputs.
"""

import contextlib
import importlib
import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from triton.compiler import compiler
from triton.runtime import driver

from .._patching import Function, module_namespaces, setting, when_imported, wrap
from . import recorded_warnings, source_names
from .patches import is_shipped

_GENERATOR = "triton.compiler.code_generator"


@dataclass
class Observation:
    source: Any
    inputs_are_unchanged: Callable[[], bool]
    # Profilers wrap `make_ir` or `ast_to_ttir`, and then each call's IR is kept for comparison.
    is_wrapped: bool
    generated: str | None = None
    asked_the_driver: bool = False

    def cause(self, text: str) -> str | None:
        """Why the run that gave this IR may not be published."""
        if self.is_wrapped and self.generated != text:
            return "patched Triton"
        return "question about the GPU" if self.asked_the_driver else None


_current: ContextVar[Observation | None] = ContextVar("cubind_observation", default=None)


def install() -> None:
    when_imported(_GENERATOR, _wrap_generator)


def install_stand_ins() -> None:
    """Puts the stand-ins into the front end's modules."""
    recorded_warnings.install_stand_ins()
    for namespace in module_namespaces("triton."):
        if ".language" in namespace["__name__"] and namespace.get("driver") is driver:
            namespace["driver"] = _DriverStandIn()


def entry_points(source: Any) -> Iterator[Any]:
    """The functions through which the front end is called, which a job may have wrapped."""
    # What a descriptor returns can hide the job's code, so the descriptor itself counts too.
    yield inspect.getattr_static(source, "make_ir")
    yield source.make_ir
    yield (generate := importlib.import_module(_GENERATOR).ast_to_ttir)
    yield getattr(compiler, "ast_to_ttir", generate)  # Triton 3.2 imports it by name.


def is_wrapped(source: Any) -> bool:
    """Takes a source or its class. It stops before a job's descriptor, which may need a source."""
    return not all(map(is_shipped, entry_points(source)))


@contextlib.contextmanager
def observing(source: Any, inputs_are_unchanged: Callable[[], bool]) -> Iterator[Observation]:
    observation = Observation(source, inputs_are_unchanged, is_wrapped(source))
    with setting(_current, observation):
        yield observation


def _wrap_generator(generator: Any) -> None:
    wrap(generator, "ast_to_ttir", _generate)
    wrap(generator.CodeGenerator, "__init__", source_names.start_generator)


def _generate(stock: Function, *args: Any, **kwargs: Any) -> Any:
    module = stock(*args, **kwargs)
    if (observation := _current.get()) and observation.is_wrapped:
        source = observation.source
        is_as_asked = len(args) > 1 and args[0] is source.fn and args[1] is source
        is_as_asked = is_as_asked and observation.inputs_are_unchanged()
        observation.generated = str(module) if is_as_asked else None
    return module


class _DriverStandIn:
    """`tl.target_info` asks for the GPU that is present, whatever the kernel's target is.

    The key cannot include the answer, since asking starts CUDA, after which a process cannot fork.
    """

    def __getattr__(self, name: str) -> Any:
        if name == "active" and (observation := _current.get()):
            observation.asked_the_driver = True
        return getattr(driver, name)
