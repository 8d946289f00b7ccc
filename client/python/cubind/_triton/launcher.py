"""Builds each of Triton's host modules once, so that a warm job needs no C compiler."""

import functools
import importlib
import inspect
import os
import platform
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from triton.backends import backends
from triton.runtime import driver

from .. import _daemon
from .._client import Kind
from .._errors import BuildFailed
from .._interruption import ignoring_failure
from .._patching import Function, wrap
from .._work import Work
from . import installation, knobs
from .patches import is_shipped, module_of

_DRIVERS = ("cuda", "libcuda.so.1")
# Follows a stored module, before the microseconds that its build took. Older values lack it.
_COST_MARK = b"\0cubind: microseconds of this build: "


def install(triton: Any) -> None:
    build = importlib.import_module("triton.runtime.build")
    stock = build._build
    wrap(build, "_build", functools.partial(_build, triton))
    # Triton 3.2's drivers import it by name, and are missing from `sys.modules`.
    for backend in backends.values():
        if (namespace := module_of(backend.driver)) and namespace.get("_build") is stock:
            namespace["_build"] = build._build


def build_ahead(source: Any) -> None:
    """Leaves a kernel's launcher module in Triton's cache, before the kernel is compiled.

    Triton builds the module first, from the signature, and only then reads the kernel's metadata,
    which fails here. The layouts of descriptors are the exception: the module depends on them.
    """
    with ignoring_failure():
        launcher = driver.active.launcher_cls
        if is_shipped(launcher) and "tensordesc" not in str(source.signature):
            launcher(source, SimpleNamespace())


def build_cuda_utils() -> None:
    """Builds the module that loads kernels. Making the whole driver would import PyTorch."""
    if namespace := module_of(backends["nvidia"].driver):
        namespace["CudaUtils"]()


def _build(triton: Any, stock: Function, *args: Any, **kwargs: Any) -> Any:
    if hasattr(triton, "knobs") and triton.knobs.build.impl:
        return stock(*args, **kwargs)
    flags = inspect.signature(stock).bind(*args, **kwargs).arguments
    source, folder = Path(flags.pop("src")), flags.pop("srcdir")
    build = functools.partial(_explaining_failure, lambda: stock(*args, **kwargs), source, folder)
    # The folders of libcuda and Triton's headers differ between machines, but do not affect code.
    del flags["library_dirs"]
    # The key does not cover other headers and libraries, so modules that use them are not shared.
    has_only_tritons_inputs = all(
        map(installation.is_inside, map(str, flags.pop("include_dirs")))
    ) and all(name in _DRIVERS for name in flags["libraries"])
    if not has_only_tritons_inputs or _daemon.is_verifying():
        return build()
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    host = [suffix, platform.machine(), platform.libc_ver()]
    # Each environment has its compiler at another path. The key has that compiler's content.
    named = knobs.with_role("host-compiler")
    variables = {name: os.path.basename(path) for name, path in named.items()}
    variables |= knobs.with_role("host-headers")
    try:
        text = source.read_text(errors="surrogateescape")
        parts = [installation.fingerprint(), text, repr(flags), host, variables]
        found = filter(None, map(shutil.which, named.values()))
        compilers = list(map(installation.digest_of, found))
    except (installation.Replaced, OSError):
        return build()

    def make() -> bytes:
        began = work.elapsed()
        content = Path(build()).read_bytes() + _COST_MARK + b"%d" % (work.elapsed() - began)
        if compilers:  # A job may name the same compiler in an image that lacks it.
            _daemon.publish(_daemon.key("module 2", parts, []), content, flags["name"])
        return content

    module = Path(folder, flags["name"] + suffix)
    key = _daemon.key("module 2", parts, compilers)
    work = Work(Kind.LAUNCHER, flags["name"])
    value, was_found = _daemon.once(key, make, flags["name"], work.origins)
    content, _, cost = value.partition(_COST_MARK)
    module.write_bytes(content)
    if was_found:
        work.hit(key, int(cost or 0))
    else:
        work.made(key)
    return str(module)


def _explaining_failure(build: Callable[[], str], source: Path, folder: str) -> str:
    try:
        return build()
    except subprocess.CalledProcessError as error:
        # Triton is about to delete the source, and has kept none of the output.
        kept = tempfile.mkdtemp(prefix="cubind-build-")
        copy = shutil.copy(source, kept)
        command = [
            copy if word == str(source) else word.replace(folder, kept)
            for word in map(os.fspath, error.cmd)
        ]
        again = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output = again.stdout.decode(errors="replace")
        raise BuildFailed(error.returncode, command, output) from None
