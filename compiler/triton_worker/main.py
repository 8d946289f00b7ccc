"""PYTHON cubind-triton-worker.pyz BACKEND ARCH [PACKAGE], as proto/worker.proto describes."""

import hashlib
import importlib.util
import os
import sys
import warnings
from pathlib import Path

from . import confinement, wire
from .diagnostics import Diagnostics

_CHANNEL = 3
_EMPTY_FOLDER = "empty"


def import_triton(package: Path | None) -> None:
    """Imports the Triton in that folder, or else the one that this Python finds."""
    if package:
        # Its back ends are listed in the metadata beside it.
        sys.path.append(str(package.parent))
        spec = importlib.util.spec_from_file_location("triton", package / "__init__.py")
    else:
        spec = importlib.util.find_spec("triton")
    if not spec or not spec.loader:
        sys.exit(f"{sys.executable} has no Triton")
    sys.modules["triton"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["triton"])


def main() -> None:
    program, backend, arch, *package = sys.argv
    digest = hashlib.sha256(Path(program).read_bytes()).digest()
    os.set_inheritable(_CHANNEL, False)
    os.chdir(os.environ["TMPDIR"])
    # Python's warnings here concern options, and the job's own Triton has already shown them.
    warnings.simplefilter("ignore")
    import_triton(Path(package[0]) if package else None)
    try:
        from .pipeline import INPUT_STEM, PACKAGE, Pipeline
    except ImportError as error:
        sys.exit(f"this Triton is too old for the Triton engine: {error}")

    pipeline = Pipeline(backend, arch)
    with open(_CHANNEL, "rb") as jobs, open(_CHANNEL, "wb", closefd=False) as results:
        wire.write_greeting(
            results,
            program_digest=digest,
            triton_package=bytes(PACKAGE),
            triton_options_json=pipeline.default_options_json(),
            needs=confinement.needs(PACKAGE),
        )
        diagnostics = Diagnostics()
        # The assembler looks up each name in the line table from here, and would record the time
        # and size of a file that it finds.
        os.makedirs(_EMPTY_FOLDER, exist_ok=True)
        os.chdir(_EMPTY_FOLDER)
        while job := wire.read_job(jobs):
            confinement.enter()
            try:
                kernel = pipeline.compile(job)
            except wire.Failure as failure:
                wire.write_failure(results, diagnostics.explain(failure, INPUT_STEM))
            except Exception as error:  # Such as a full disk, which must not look like a crash.
                fault = wire.Failure("INTERNAL", repr(error))
                wire.write_failure(results, diagnostics.explain(fault, INPUT_STEM))
            else:
                printed = diagnostics.take()
                wire.write_kernel(results, kernel, [printed] if printed else [])
            pipeline.prepare()
