"""Chooses the kernels that both sides compile."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from library.binding import Client, CubindError

OPTIONS = ["num_warps", "num_ctas", "num_stages", "maxnreg", "enable_fp_fusion", "debug"]


@dataclass
class Case:
    path: Path
    ir: bytes
    options: dict[str, object]


def read_case(path: Path) -> Case:
    beside = path.with_suffix(".json")
    given = json.loads(beside.read_bytes()) if beside.exists() else {}
    return Case(path, path.read_bytes(), {name: given[name] for name in OPTIONS if name in given})


def distinct_cases(paths: list[Path], client: Client) -> tuple[list[Case], Counter[str]]:
    """One case for each cache key, and the reasons for leaving the others out."""
    cases: dict[str, Case] = {}
    left_out: Counter[str] = Counter()
    for case in map(read_case, paths):
        try:
            key = client.compile(case.ir, **case.options).key
        except CubindError as error:
            left_out[error.kind] += 1
            continue
        if cases.setdefault(key, case) is not case:
            left_out["duplicate"] += 1
    return list(cases.values()), left_out
