"""For Inductor's C++. Its keys hold the compiler's command, so `CXX` must not name a launcher."""

import re
import subprocess
from typing import Any

from .. import _daemon
from .._source_paths import wants_absolute_paths
from . import launcher

# A file that Inductor has written to its cache folder or to TMPDIR, and named by its content.
_GENERATED_SOURCE = re.compile(r".*/c[a-z2-7]{51}\.(\w+\.)?(cpp|h)")


def launch_compilers(cpp_builder: Any) -> None:
    launcher.replace_subprocess(cpp_builder, run=_run)


def _run(args: Any, **options: Any) -> Any:
    # Each command would wait anew for a daemon that this process already knows to be frozen.
    if _is_build(args) and _daemon.is_available() and (program := launcher.installed()):
        # The file's name has a hash of PyTorch's folder, whose headers use __FILE__, and PyTorch
        # 2.16 always passes -g1. Other paths do as well, unless the job wants a debug build.
        source = args[3] if args[1] == "-x" else args[1]
        if _GENERATED_SOURCE.fullmatch(source) and "-g" not in args:
            options["env"] = launcher.with_temporary_source(options.get("env"))
            if not wants_absolute_paths():
                options["env"]["CUBIND_CC_ANY_PATHS"] = "1"
        args = [str(program), *args]
    return subprocess.run(args, **options)


def _is_build(args: Any) -> bool:
    """With -E, Inductor only takes a header's fingerprint."""
    writes = isinstance(args, list) and "-o" in args and "-E" not in args
    return writes and launcher.is_compiler(args[0])
