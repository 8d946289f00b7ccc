"""Runs a pair on stock Triton and under cubind."""

import difflib
import json
import os
import re
import shutil
from dataclasses import dataclass

from sandbox import TIMEOUT_SECONDS

SERVER = "import fork_server; fork_server.serve()"
FILE_SIZE = 4096
# These parts have the files' folders in encoded forms. The part "code" has what they compute.
LINE_TABLES = ("binary", "llir", "ptx", "amdgcn")
# Triton puts an object's repr into the names of functions.
ADDRESS = re.compile(r"0x[0-9a-f]{12}\b")
# Triton 3.2 writes another one for the first kernel that a process compiles.
DATA_LAYOUT = re.compile(r"(?m)^target datalayout.*")


@dataclass
class Result:
    # The stages, the binary's digest, the metadata and the output; or else the exception's type.
    compared: dict
    output: str
    ran_front_end: bool

    @property
    def raised(self):
        return "raised" in self.compared

    def without_folders(self, *folders):
        """What is left to compare between jobs that name their files in different ways."""
        compared = {name: text for name, text in self.compared.items() if name not in LINE_TABLES}
        if "tt.assert" in compared.get("ttir", ""):  # The message has the file's name.
            del compared["code"]
        for folder in folders:
            compared = {name: text.replace(f"{folder}/", "") for name, text in compared.items()}
        return Result(compared, self.output, self.ran_front_end)

    def difference(self, stock):
        """The start of the first part that differs, or nothing."""
        if self.raised != stock.raised:
            return f"one raised:\n{self.output[-600:]}\n{stock.output[-600:]}\n"
        for name in stock.compared | self.compared:
            lines = [result.compared.get(name, "").splitlines() for result in (stock, self)]
            if diff := list(
                difflib.unified_diff(*lines, f"stock's {name}", name, n=0, lineterm="")
            ):
                return "\n".join(diff[:12])
        return ""


class Server:
    """A fork server, with the plug-in or without. Each job starts with an empty Triton folder."""

    def __init__(self, jobs, release, plugin, env):
        # Triton 3.9 warns if the first is not set.
        env = {"TRITON_DEFAULT_FP_FUSION": 1, "PYTHONHASHSEED": 0} | env
        self.job = jobs.start(SERVER, triton=release, plugin=plugin, env=env)

    def run(self, pair, which, folder, settings=None):
        files, env = pair.job(which)
        scratch = folder / "scratch"
        scratch.mkdir(parents=True)
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            # The assembler puts the size and the time of each source file into the line table.
            is_source = name.endswith(".py")
            (folder / name).write_text(f"{text}\n".ljust(FILE_SIZE, "#") if is_source else text)
            os.utime(folder / name, (0, 0))
        request = {
            "folder": str(folder),
            "scratch": str(scratch),
            "env": env | (settings or {}),
            "new_process": pair.has("new-process"),
            "seconds": TIMEOUT_SECONDS,
        }
        self.job.resume(json.dumps(request))
        status = self.job.next_report()
        output = (scratch / "output").read_text(errors="replace")
        if status == 0:
            compared, front_ends = json.loads(ADDRESS.sub("0x", (scratch / "result").read_text()))
        else:
            compared, front_ends = {"raised": f"wait status {status}"}, 0
        if "llir" in compared:
            compared["llir"] = DATA_LAYOUT.sub("", compared["llir"])
        # The candidates of a tuning compile in parallel, so they print in any order.
        if "raised" not in compared and not pair.has("tuned"):
            compared["output"] = re.sub(r"(?m)^cubind: warning.*\n", "", ADDRESS.sub("0x", output))
        shutil.rmtree(folder)
        return Result(compared, output, front_ends > 0)
