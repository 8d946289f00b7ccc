"""Runs jobs in forks of one process that has imported Triton, but has compiled nothing.

A job is a folder whose main.py has a function `build`, which returns a compiled kernel.
"""

import gc
import importlib
import inspect
import json
import os
import signal
import sys
import traceback
import warnings
from pathlib import Path

import absent_gpu  # noqa: F401
import kernels
import triton
from triton.compiler import code_generator, compiler

# The plug-in adds these, and the hash is a name for a folder.
NOT_COMPARED = ("engine", "signatures", "hash")


class WithoutPyTorch:
    """A launch would import it if it could, which takes as long as thirty jobs."""

    @staticmethod
    def find_spec(name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name, name=name)


def serve():
    """Each line of the input describes a job, and is answered with its exit status."""
    do_what_every_job_would()
    for line in sys.stdin:
        job = json.loads(line)
        if (child := os.fork()) == 0:
            try:
                enter(**job)
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        print(os.waitpid(child, 0)[1], flush=True)


def do_what_every_job_would():
    """Triton remembers these hashes, which cost more than ten small compiles."""
    (getattr(triton.runtime.cache, "triton_key", None) or compiler.triton_key)()
    backend = compiler.make_backend(kernels.HOPPER)
    backend.hash()
    gc.freeze()


def enter(folder, scratch, env, new_process, seconds):
    signal.alarm(seconds)
    os.chdir(folder)
    os.environ.update(env, TRITON_CACHE_DIR=f"{scratch}/triton")
    output = os.open(f"{scratch}/output", os.O_WRONLY | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    if new_process:
        os.execv(sys.executable, [sys.executable, __file__, scratch])
    run(scratch)


def run(scratch):
    sys.path.insert(0, os.getcwd())
    front_ends, shown = [], set()
    # Triton repeats a warning for each visit of a line, and the plug-in repeats none.
    warnings.showwarning = lambda *parts: shown.add(warnings.formatwarning(*parts[:4]))
    try:
        main = importlib.import_module("main")
        watch_front_end(front_ends)
        result = describe(main.build()) | {"warnings": "".join(sorted(shown))}
    except Exception as error:
        result = {"raised": type(error).__name__}
        traceback.print_exc()
    Path(scratch, "result").write_text(json.dumps([result, len(front_ends)]))
    sys.stdout.flush()
    os._exit(0)


def watch_front_end(calls):
    """Changes nothing in Triton, which would itself be a reason to run the front end."""
    tool, start = sys.monitoring.COVERAGE_ID, sys.monitoring.events.PY_START
    sys.monitoring.use_tool_id(tool, "pairs")
    sys.monitoring.register_callback(tool, start, lambda *_: calls.append(None))
    code = inspect.unwrap(code_generator.CodeGenerator.__init__).__code__
    sys.monitoring.set_local_events(tool, code, start)


def describe(kernel):
    metadata = json.loads(json.dumps(kernel.metadata._asdict(), default=vars))
    result = {name: text for name, text in kernel.asm.items() if isinstance(text, str)}
    result["binary"], result["code"] = kernels.exact_digest(kernel), kernels.digest(kernel)
    result["metadata"] = "\n".join(
        f"{name}: {value}" for name, value in sorted(metadata.items()) if name not in NOT_COMPARED
    )
    return result


sys.meta_path.insert(0, WithoutPyTorch)

if __name__ == "__main__":
    run(sys.argv[1])
