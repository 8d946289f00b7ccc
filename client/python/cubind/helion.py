"""Keeps Helion's tuning results in cubind. docs/reference/python.md says how to turn it on."""

import contextlib
import functools

from helion.autotuner import base_cache, remote_cache

from . import _daemon
from ._activation import engine
from ._inductor import hardware


class Backend(remote_cache.RemoteCacheBackend):  # type: ignore[misc]
    """The class for HELION_REMOTE_CACHE_BACKEND.

    A miss takes no claim. Helion does not tell a back end that a search has failed, and ranks that
    tune together would wait for a holder that waits for them.
    """

    def get(self, key: str) -> str | None:
        value = _daemon.find(_stored_key(key))
        return None if value is None else value.decode()

    def put(self, key: str, data: str) -> None:
        # Helion tunes again when it is forced to, or cannot use the stored result.
        with contextlib.suppress(_daemon.Unavailable):
            _daemon.call(lambda client: client.store(_stored_key(key), data.encode(), replace=True))


def _stored_key(key: str) -> bytes:
    return _daemon.key("Helion config 1", key, _surroundings())


@functools.cache
def _surroundings() -> list[object]:
    """What Helion's default key omits. It also gives all models of H100 one name."""
    packages = base_cache.helion_key, base_cache.torch_key_wrapper, base_cache.triton_key_wrapper
    return [*(digest() for digest in packages), hardware.gpus(), engine()]
