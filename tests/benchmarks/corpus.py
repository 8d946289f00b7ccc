"""Chooses the kernels that both sides compile."""

import json
import re
import tempfile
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


def respelled_for_3_9(path: Path, folder: Path) -> Path:
    """A copy with the eviction policies as Triton 3.9 reads them."""
    copy = Path(tempfile.mkdtemp(dir=folder), path.name)
    policy = r"{cachePolicy = #tt.cache_policy<cache_modifier = none, eviction_policy = \1>} :"
    copy.write_text(re.sub(r"evictionPolicy = (\w+) :", policy, path.read_text()))
    copy.with_suffix(".json").write_text(json.dumps(read_case(path).options))
    return copy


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
