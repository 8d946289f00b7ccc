"""Tells whether Inductor's pool would compile a kernel as the job's own process would.

The pool keeps the variables that it started with, and the keys of graphs and tuning results have
the job's current ones. A stale pool's kernels would reach other jobs under the wrong key.
"""

from typing import Any

from .._interruption import ignoring_failure
from .._patching import Function, wrap
from . import release


def record(async_compile: Any) -> None:
    if release.is_checked():
        for kind in (async_compile.SubprocPool, async_compile.TrackedProcessPoolExecutor):
            wrap(kind, "__init__", _start)


def are_current(pool: object) -> bool:
    """Also true if the job's settings cannot be keyed, since it then shares no such result."""
    return _settings() in (None, getattr(pool, "cubind_settings", None))


def _start(stock: Function, pool: Any, *args: Any, **kwargs: Any) -> None:
    stock(pool, *args, **kwargs)
    pool.cubind_settings = _settings()


def _settings() -> str | None:
    with ignoring_failure():  # The job may have no Triton.
        from .._triton.cache_keys import code_settings

        return code_settings()
    return None
