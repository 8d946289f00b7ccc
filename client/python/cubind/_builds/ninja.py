"""For the packages that build with ninja: FlashInfer, torch.utils.cpp_extension and tvm-ffi.

Their build.ninja stays as they wrote it, so it works without cubind. ninja gets a temporary copy.
"""

import contextlib
import os
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._interruption import is_from_signal_handler
from . import inline_sources, launcher

# ninja builds a unit again when its command changes. A variable keeps the command the same wherever
# cubind is installed, and its value needs no quoting.
_VARIABLE = "CUBIND_CC_PROGRAM"
_COMPILE_COMMAND = re.compile(r"^( +command = )(.* -c .*)$", re.MULTILINE)
_SUBNINJA = re.compile(r"^subninja (.*)$", re.MULTILINE)
_DEFINITION = re.compile(r"^(\w+) *= *(.*)$", re.MULTILINE)


def launch_pytorchs_compilers(module: Any) -> None:
    launcher.replace_subprocess(module, run=_run)
    inline_sources.note_calls(module, "load_inline")


def launch_tvm_ffis_compilers(module: Any) -> None:
    launcher.replace_subprocess(module, run=_run)
    inline_sources.note_calls(module, "build_inline")


def launch_flashinfers_compilers(module: Any) -> None:
    """`cubind run` sets these variables for a Python without the plug-in.

    FlashInfer would write them into build.ninja, and then rebuild the modules that it already has.
    """
    launcher.replace_subprocess(module, run=_run)
    for name in ("FLASHINFER_NVCC_LAUNCHER", "FLASHINFER_CXX_LAUNCHER"):
        if os.environ.get(name, "").removesuffix("'").endswith(f"/{launcher.PROGRAM}"):
            del os.environ[name]


def _run(args: Any, **options: Any) -> Any:
    program = launcher.installed() if isinstance(args, list) and args[:1] == ["ninja"] else None
    with contextlib.ExitStack() as cleanup:
        if program:
            try:
                copies = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
                env = {**(options.get("env") or os.environ), _VARIABLE: str(program)}
                cwd = options.get("cwd") or "."
                env |= inline_sources.variables_for(Path(cwd))
                build = _Build(args, cwd, env, copies)
                args = [*args, "-f", str(build.with_launcher(_value_of("-f", args, "build.ninja")))]
                options["env"] = env
            except OSError as error:
                # Without a temporary folder or a build file, ninja runs as it would have.
                if is_from_signal_handler(error):
                    raise
        return subprocess.run(args, **options)


@dataclass
class _Build:
    """One run of ninja."""

    command: list[str]
    cwd: str
    env: dict[str, str]
    copies: Path

    def with_launcher(self, name: str) -> Path:
        """Copies a build file, and those that it includes, and returns the copy's path."""
        text = os.fsdecode(Path(self.cwd, _value_of("-C", self.command, "."), name).read_bytes())
        # What was built without cubind, as for a container's image, must not be built again.
        if _COMPILE_COMMAND.search(text) and not self._is_up_to_date(name):
            text = _add_launcher(text)
        text = _SUBNINJA.sub(lambda line: f"subninja {_escape(self.with_launcher(line[1]))}", text)
        copy = self.copies / f"{len(os.listdir(self.copies))}.ninja"
        copy.write_bytes(os.fsencode(text))
        return copy

    def _is_up_to_date(self, name: str) -> bool:
        dry_run = [*self.command, "-n", "-f", name]
        answer = subprocess.run(dry_run, cwd=self.cwd, env=self.env, capture_output=True)
        return b"ninja: no work to do" in answer.stdout


def _add_launcher(text: str) -> str:
    variables = dict(_DEFINITION.findall(text))

    def launched(line: re.Match[str]) -> str:
        if launcher.is_compiler(_first_word(line[2], variables)):
            return f'{line[1]}"$${_VARIABLE}" {line[2]}'
        return line[0]

    return _COMPILE_COMMAND.sub(launched, text)


def _first_word(command: str, variables: dict[str, str]) -> str:
    for _ in range(2):  # FlashInfer's $nvcc is $cuda_home/bin/nvcc.
        command = re.sub(r"\$(\w+)", lambda name: variables.get(name[1], ""), command)
    words = shlex.shlex(command, posix=True)
    words.whitespace_split = True
    with contextlib.suppress(ValueError):
        return words.get_token() or ""
    return ""


def _value_of(flag: str, command: list[str], default: str) -> str:
    return command[command.index(flag) + 1] if flag in command[:-1] else default


def _escape(path: Path) -> str:
    return re.sub(r"[$ :]", r"$\g<0>", str(path))
