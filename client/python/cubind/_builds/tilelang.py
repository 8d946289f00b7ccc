"""For TileLang's kernels."""

import os
import subprocess
from typing import Any

from . import launcher


def launch_compilers(module: Any) -> None:
    if module.subprocess is subprocess:
        module.subprocess = launcher.Subprocess(Popen=_start)


def _start(args: Any, **options: Any) -> Any:
    source = str(args[-1]) if isinstance(args, list) else ""
    if source.endswith(".cu") and launcher.is_compiler(args[0]) and (ours := launcher.installed()):
        args = [str(ours), *args]
        # TileLang passes -lineinfo, so the cubin holds the source's path. It uses this name only in
        # a random folder, and then another rank's path does as well as this one's.
        if source.endswith("/tvm_kernels.cu"):
            env = options.get("env") or os.environ
            options["env"] = {**env, "CUBIND_CC_TEMPORARY_SOURCE": "1"}
    return subprocess.Popen(args, **options)
