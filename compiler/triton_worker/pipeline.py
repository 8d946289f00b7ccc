"""Runs Triton's own stages on one job, as `triton.compile` would after its front end."""

import contextlib
import hashlib
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget, Language
from triton.compiler.compiler import make_backend
from triton.runtime.errors import PTXASError

from .signature import signature_of
from .wire import Failure, Job, Kernel, Kind, Stage

PACKAGE = Path(triton.__file__).resolve().parent
# Operations without a location of their own get this file's, so it is the same for every job.
INPUT_STEM = "input"


class Pipeline:
    """Triton's back end for one target. Its scratch space is TMPDIR and the current folder."""

    def __init__(self, backend: str, arch: str) -> None:
        if backend == "cuda":
            self._target = GPUTarget(backend, int(arch), 32)
        else:
            is_rdna = len(arch) > len("gfx942") and "-" not in arch
            self._target = GPUTarget(backend, arch, 32 if is_rdna else 64)
        self._backend = make_backend(self._target)
        self.prepare()

    def prepare(self) -> None:
        """Creates the next job's MLIR context in advance, so that the job does not wait for it."""
        self._context = ir.context()
        ir.load_dialects(self._context)
        self._backend.load_dialects(self._context)

    def default_options_json(self) -> str:
        return json.dumps(vars(self._backend.parse_options({})) | {"extern_libs": None})

    def compile(self, job: Job) -> Kernel:
        self._check_assembler()
        started = time.perf_counter()
        module = _parse(job, self._context)
        has_layouts = module.get_int_attr("ttg.num-warps") is not None
        options = self._options(job, module, has_layouts)
        metadata = {"target": self._target, **vars(options), "triton_version": triton.__version__}
        signature = signature_of(str(module))

        stages = []
        for name, run in self._stages(job, options, has_layouts):
            with _failing_as("INVALID_IR", f"Triton's {name} stage failed"):
                module = run(module, metadata)
            text = b"" if isinstance(module, bytes) else str(module).encode()
            started, before = time.perf_counter(), started
            stages.append(Stage(name, text, round((started - before) * 1e6)))
        metadata |= {"engine": "triton", "extern_libs": None}
        metadata["signatures"] = {metadata["name"]: signature}
        return Kernel(module, metadata["name"], stages, json.dumps(metadata, default=vars))

    def _check_assembler(self) -> None:
        """Triton silently replaces a ptxas that it cannot run, which would make the key wrong."""
        if self._target.backend != "cuda":
            return
        with _failing_as("TOOLCHAIN", "Triton has no assembler"):
            used = sys.modules[type(self._backend).__module__].get_ptxas(self._target.arch).path
        named = os.environ.get("TRITON_PTXAS_PATH")
        if not (used == named if named else Path(used).is_relative_to(PACKAGE)):
            raise Failure("TOOLCHAIN", f"Triton would run {used}, not {named or 'its own'}")

    def _options(self, job: Job, module: Any, has_layouts: bool) -> Any:
        given = json.loads(job.options_json)
        options = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
        options["extern_libs"] = {name: _save(content) for name, content in job.libraries.items()}
        if has_layouts:
            options["num_warps"] = module.get_int_attr("ttg.num-warps")
            options["num_ctas"] = module.get_int_attr("ttg.num-ctas") or 1
        with _failing_as("INVALID_OPTION", "Triton refuses the options"):
            return self._backend.parse_options(options)

    def _stages(
        self, job: Job, options: Any, has_layouts: bool
    ) -> list[tuple[str, Callable[..., Any]]]:
        if job.extension == "ttgir" and not has_layouts:
            raise Failure("INVALID_IR", 'a ttgir module needs the attribute "ttg.num-warps"')
        language = job.language or ("GLUON" if has_layouts else "TRITON")
        stages: dict[str, Callable[..., Any]] = {}
        is_source = job.extension == "source"
        self._backend.add_stages(stages, options, Language[language if is_source else "TRITON"])
        first = 0 if is_source else list(stages).index(job.extension) + 1
        return list(stages.items())[first:]


def _parse(job: Job, context: Any) -> Any:
    path = Path(f"{INPUT_STEM}.{job.extension}")
    path.write_bytes(job.ir)
    try:
        with _failing_as("INVALID_IR", "Triton cannot parse the IR"):
            module = ir.parse_mlir_module(str(path), context)
    finally:
        path.unlink()  # The assembler would record its size and time.
    module.context = context
    if not module.get_entry_func_name():
        raise Failure("INVALID_IR", "the module has no public tt.func")
    return module


def _save(library: bytes) -> str:
    path = Path(os.environ["TMPDIR"], hashlib.sha256(library).hexdigest() + ".bc")
    path.write_bytes(library)
    return str(path)


def _assembler_failure(error: Any) -> Failure:
    """Words the failure as the native engine does, and appends Triton's report."""
    report = error.error_message or str(error)
    status = getattr(error.__context__, "returncode", None)
    if status is None or status == 255:
        return Failure("ASSEMBLER", f"ptxas rejected the PTX:\n{report}")
    # A shell, and so a wrapper script, exits with 128 plus the signal's number.
    number = -status if status < 0 else status - 128
    if not 0 < number < signal.NSIG:
        return Failure("ASSEMBLER", f"ptxas failed with status {status}:\n{report}")
    died = f"ptxas died of signal {number} ({signal.strsignal(number)})"
    return Failure("ASSEMBLER", f"{died}:\n{report}", signal=number)


@contextlib.contextmanager
def _failing_as(kind: Kind, what: str) -> Iterator[None]:
    try:
        yield
    except PTXASError as error:
        raise _assembler_failure(error) from error
    except MemoryError as error:
        raise Failure("LIMIT_EXCEEDED", f"{what}: out of memory") from error
    except OSError as error:
        raise Failure("TOOLCHAIN", f"{what}: {error}") from error
    except Exception as error:
        raise Failure(kind, f"{what}: {error}") from error
