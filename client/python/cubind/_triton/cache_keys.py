"""Replaces `triton_key`, which is part of every key in Triton's and Inductor's caches."""

import contextlib
import functools
import json
import os
import sys
from contextvars import ContextVar

import triton
from triton._C.libtriton import get_cache_invalidating_env_vars

from .. import _daemon
from .._activation import engine
from .._patching import Function
from . import assembler, installation, knobs

STOCK = "stock"
# Set around a call of Triton's own compile: STOCK, or a key to use.
forced: ContextVar[str | None] = ContextVar("cubind_triton_key", default=None)


def triton_key(stock: Function) -> str:
    """The key names the engine, so that runs with another engine or none never find our files."""
    key = forced.get() or _engine_key()
    return stock() if key == STOCK else key


def code_settings() -> str | None:
    """All that decides a kernel's code beyond its source; None if that is unknown."""
    forwarded = knobs.forwarded(get_cache_invalidating_env_vars())
    if forwarded is None or _engine_key() == STOCK:
        return None
    if assembler.reads_file(os.environ.get("PTXAS_OPTIONS")):
        return None
    # Inductor names its own ptxas at some point of a run, which must not change the keys.
    torch = os.path.dirname(getattr(sys.modules.get("torch"), "__file__", None) or "") + "/"
    digests = {
        name: installation.digest_or_name(path)
        for name, path in knobs.with_role("assembler", "library").items()
        if path != torch + "bin/ptxas"
    }
    return json.dumps([_engine_key(), forwarded, knobs.with_role("option"), digests])


@functools.cache
def _engine_key() -> str:
    try:
        parts = [triton.__version__, "cubind", engine(), installation.fingerprint()]
    except (installation.Replaced, OSError):
        return STOCK
    if engine() != "triton":
        with contextlib.suppress(_daemon.Unavailable):
            parts += [assembler.native_engine().fingerprint, str(assembler.driver_loads_built_in())]
    return "-".join(parts)
