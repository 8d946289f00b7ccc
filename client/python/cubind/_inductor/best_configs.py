"""Shares the launch configuration that Inductor found to be fastest for each of its kernels."""

import hashlib
import json
import math
import os
import re
from collections.abc import Iterator
from typing import Any

from .. import _daemon
from .._client import Kind
from .._patching import Function, wrap
from .._work import Work
from . import hardware, isolation, key_inputs, release
from .unshared import Unshared

# Inductor names a kernel's file after its whole source, which has the sizes that it is tuned for.
_GENERATED_FILE = re.compile(r"/(\w\w)/c\1\w*\.py$")
# A kernel that the job wrote has such a grid. Its source has no sizes, so its winner suits only
# the inputs that one job happened to call it with first.
_GRIDS_OF_USER_KERNELS = ("FixedGrid", "PrecomputedGrid")
_GPU_MARK = "-gpu-"


def name_gpu_in_kernels(triton_utils: Any) -> None:
    if release.is_checked():
        wrap(triton_utils, "triton_hash_with_backend", _backend_hash)


def share_best_configs(autotune_cache: Any) -> None:
    if release.is_checked():
        wrap(autotune_cache.AutotuneCache, "create", _create)
        wrap(autotune_cache.AutotuneCache, "_read", _read)
        wrap(autotune_cache.AutotuneCache, "save", _save)
        wrap(autotune_cache.AutotuneCache, "__setstate__", _unpickle)


def watch_timings(triton_heuristics: Any) -> None:
    if release.is_checked():
        wrap(triton_heuristics.CachingAutotuner, "bench", _bench)


def _backend_hash(stock: Function) -> str:
    """Adds the GPU's model to the hash in each kernel's file, to tell an H100 from an H200.

    That also tells the model to the compile workers, which must not initialize CUDA.
    """
    return f"{stock()}{_GPU_MARK}{_gpu_digest()}"


def _gpu_digest() -> str:
    return hashlib.sha256(json.dumps(hardware.gpus()).encode()).hexdigest()[:16]


def _create(stock: Function, inductor_meta: Any, filename: str, configs_hash: str) -> Any:
    """Notes what is to be shared on the object itself, which is pickled between processes."""
    from torch._inductor.compile_worker.utils import in_toplevel_process

    if not _GENERATED_FILE.search(filename):
        return stock(inductor_meta, filename, configs_hash)
    cache = stock(inductor_meta, _in_this_jobs_folder(filename), configs_hash)
    gpu = str(inductor_meta.get("backend_hash")).partition(_GPU_MARK)[2]
    if not gpu and in_toplevel_process():  # The source was generated without cubind.
        gpu = _gpu_digest()
    is_generated = inductor_meta.get("grid_type") not in _GRIDS_OF_USER_KERNELS
    if cache is not None and cache.local_cache and gpu and is_generated:
        cache.cubind_gpu, cache.cubind_kernel = gpu, inductor_meta.get("kernel_name", "")
    return cache


def _unpickle(stock: Function, cache: Any, state: dict[str, Any]) -> None:
    """The object comes from a compile worker, or from a graph that another job compiled."""
    stock(cache, state)
    if cache.local_cache and cache.local_cache[1].endswith(".best_config"):
        cache.local_cache = cache.local_cache[0], _in_this_jobs_folder(cache.local_cache[1])
    _record_for_artifacts(cache)


def _read(stock: Function, cache: Any) -> Any:
    if (plain_key := _key(cache, is_refined=False)) is None:
        return stock(cache)
    if not isolation.is_fresh_run() and (local := stock(cache)) is not None:
        if _daemon.is_recording():
            _publish(cache, local)
        return local
    work = _work_on(cache)
    for is_refined in True, False:
        if (key := _key(cache, is_refined)) and (value := _daemon.find(key, work.origins)):
            cache.cubind_fetched = value
            _record_for_artifacts(cache)
            config = json.loads(value)
            work.first_hit(plain_key, _cost_of(config))
            return config
    return None


def _work_on(cache: Any, age: int = 0) -> Work:
    def describe() -> Iterator[tuple[str, str]]:
        yield "the kernel's generated file", os.path.basename(cache.local_cache[1])[:13]
        yield "candidates", cache.configs_hash[:12]
        yield "GPU", cache.cubind_gpu
        yield from key_inputs.of_software()

    return Work(Kind.TUNING, cache.cubind_kernel, describe, age)


def _cost_of(config: Any) -> int:
    return int(config.get("time_taken_ms", 0) * 1000)


def _record_for_artifacts(cache: Any) -> None:
    """Gives save_cache_artifacts a result that this job would otherwise have timed and recorded."""
    from torch.compiler._cache import CacheArtifactManager

    if value := getattr(cache, "cubind_fetched", None):
        name = os.path.join(*cache.local_cache[1].split("/")[-2:])
        CacheArtifactManager.record_artifact("autotune", name, json.loads(value))


def _bench(stock: Function, tuner: Any, *args: Any, **kwargs: Any) -> Any:
    milliseconds = stock(tuner, *args, **kwargs)
    if (cache := getattr(tuner.save_cache_hook, "__self__", None)) is not None:
        had_one = getattr(cache, "cubind_has_timing", False)
        cache.cubind_has_timing = had_one or math.isfinite(milliseconds)
    return milliseconds


def _save(stock: Function, cache: Any, *args: Any, **kwargs: Any) -> None:
    # If every candidate failed, the winner is merely the first. It is kept out of the job's folder
    # too, from where a recording or a later graph would take it to the daemon.
    if not vars(cache).pop("cubind_has_timing", True):
        return
    stock(cache, *args, **kwargs)
    if (plain_key := _key(cache, is_refined=False)) is not None:
        local_cache, path = cache.local_cache
        if config := local_cache.get(path):
            _publish(cache, config)
            _work_on(cache, age=_cost_of(config)).made(plain_key)


def _publish(cache: Any, config: Any) -> None:
    # PyTorch 2.16 also sets the flag before the refinement, and then names a binary as well.
    is_refined = bool(config.get("found_by_coordesc") and not config.get("triton_cache_hash"))
    if key := _key(cache, is_refined):
        _daemon.publish(key, json.dumps(config).encode(), cache.cubind_kernel)


def _key(cache: Any, is_refined: bool) -> bytes | None:
    """A result that coordinate descent refined has a key of its own, since values never change."""
    if not hasattr(cache, "cubind_gpu") or isolation.is_isolated():
        return None
    try:
        software = release.describe_software()
    except Unshared:
        return None
    kernel = [os.path.basename(cache.local_cache[1]), cache.configs_hash]
    return _daemon.key("best config 2", software, cache.cubind_gpu, kernel, is_refined)


def _in_this_jobs_folder(path: str) -> str:
    """A shared graph remembers the folder of the job that compiled it."""
    from torch._inductor.runtime.runtime_utils import cache_dir

    folder: str = cache_dir()
    return path if path.startswith(folder + os.sep) else os.path.join(folder, *path.split("/")[-2:])
