"""Compiles a kernel with the job's own Triton, in one process for all that need it."""

import json
import os
import secrets
import time
from collections.abc import Callable
from typing import Any

from .. import _daemon
from .._report import tally
from . import assembler, identity, installation, job_cache, knobs, listener, recorded_warnings
from .order import Order


def compile(order: Order, stock: Callable[[], Any]) -> Any:
    started = time.perf_counter()
    key = _key(order)
    made = []

    def make() -> bytes:
        began = time.perf_counter()
        # A key that no folder has yet: a damaged or overridden local copy must not be published.
        with identity.forcing(secrets.token_hex()), recorded_warnings.recording() as warnings:
            made.append(stock())
        installation.check_files()
        microseconds = round((time.perf_counter() - began) * 1e6)
        files = job_cache.read(order, made[0].hash)
        sizes = {kind: len(content) for kind, content in files.items()}
        if "json" not in sizes:
            raise _NothingKept
        header = json.dumps([made[0].hash, microseconds, warnings, sizes])
        return b"".join([header.encode(), b"\n", *files.values()])

    try:
        value, found = _daemon.once(key, make)
    except _NothingKept:
        found = False
    if not found:
        tally("compiled", _name(key), 0)
        return made[0]
    return _load(order, key, value, started)


def find(order: Order) -> Any:
    """None unless some job has compiled it. Raises what `_daemon.call` does."""
    started, key = time.perf_counter(), _key(order)
    value = _daemon.call(lambda client: client.find(key))
    return None if value is None else _load(order, key, value, started)


def _key(order: Order) -> bytes:
    return _daemon.key(
        "kernel 1", order.identity, order.backend.hash(), _tools(order), knobs.stores_binary_only()
    )


def _name(key: bytes) -> str:
    return key.split()[-1].decode()


def _load(order: Order, key: bytes, value: bytes, started: float) -> Any:
    header, _, rest = value.partition(b"\n")
    kernel_hash, microseconds, warnings, sizes = json.loads(header)
    files = {}
    for kind, size in sizes.items():
        files[kind], rest = rest[:size], rest[size:]
    recorded_warnings.replay(warnings)
    tally("hit", _name(key), microseconds)
    kernel = job_cache.load(order, kernel_hash, files)
    listener.notify(kernel, started, {}, was_hit=True)
    return kernel


class _NothingKept(Exception):
    """The job's cache manager does not give back what it was given."""


def _tools(order: Order) -> list[str]:
    """The digests of what Triton uses from outside its package."""
    paths = [os.environ.get(name, "") for name in assembler.VARIABLES]
    paths += map(os.fspath, dict(getattr(order.options, "extern_libs", None) or {}).values())
    return [installation.digest_or_name(path) for path in paths if not installation.is_inside(path)]
