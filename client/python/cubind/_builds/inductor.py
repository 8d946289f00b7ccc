"""For Inductor's C++. Its keys hold the compiler's command, so `CXX` must not name a launcher."""

import shlex
from typing import Any

from .. import _daemon
from .._patching import Function, wrap
from . import launcher


def launch_compilers(cpp_builder: Any) -> None:
    wrap(cpp_builder, "_run_compile_cmd", _run_compile_command)


def _run_compile_command(stock: Function, cmd_line: str, *args: Any, **kwargs: Any) -> Any:
    words = shlex.split(cmd_line)
    # Each command would wait anew for a daemon that this process already knows to be frozen.
    program = launcher.installed() if _daemon.is_available() else None
    # With -E, Inductor only takes a header's fingerprint.
    if program and words and launcher.is_compiler(words[0]) and "-E" not in words:
        cmd_line = f"{shlex.quote(str(program))} {cmd_line}"
    return stock(cmd_line, *args, **kwargs)
