"""Lists what the key of an autotuner's timings covers, so that a miss can be explained."""

from collections.abc import Iterator
from typing import Any

from triton.language import constexpr, dtype

from .._work import short_digest
from . import dependencies

_DEFAULT_OPTIONS = {"num_ctas": 1, "maxnreg": None, "ir_override": None}


def of_kernel(kernel: Any, configs: list[Any]) -> Iterator[tuple[str, str]]:
    # A kernel that reads what cannot be recorded still has Triton's own digest.
    yield (
        "the kernel and what it reads",
        short_digest(dependencies.digest(kernel) or kernel.cache_key),
    )
    for config in configs:
        settings = (
            f"{name}={_shown(value)}"
            for name, value in config.all_kwargs().items()
            if name not in _DEFAULT_OPTIONS or value != _DEFAULT_OPTIONS[name]
        )
        yield f"candidate {' '.join(settings)}", "given"


def of_arguments(arguments: dict[str, Any], keyed: list[str]) -> Iterator[tuple[str, str]]:
    """Triton's key has the values of some arguments, and the dtype of each tensor."""
    for name, value in arguments.items():
        if hasattr(value, "dtype"):
            yield f"dtype of {name}", str(value.dtype)
        elif name in keyed:
            yield name, _shown(value)


def _shown(value: Any) -> str:
    """Avoids a `repr` of the job's, which may be slow or have an address in it."""
    if isinstance(value, constexpr):
        return _shown(value.value)
    if isinstance(value, tuple):
        return f"({', '.join(map(_shown, value))})"
    if value is None or isinstance(value, int | float | str | dtype):
        return str(value)
    return str(getattr(value, "__name__", type(value).__name__))
