"""Collects the licences of the conda packages that an installed tree has code from."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# Linked statically, headers only, or data. The owners of shared libraries are looked up.
BUILT_IN = {
    "ca-certificates",
    "cli11",
    "cuda-nvvm-tools",
    "indicators",
    "libboost-headers",
    "libnghttp2",
    "libnvptxcompiler-dev_linux-64",
    "llvmdev",
    "mlir",
    "nlohmann_json",
}


def notices(environment: Path, libraries: Iterable[Path]) -> str:
    files = {str(library.resolve().relative_to(environment.resolve())) for library in libraries}
    records = (
        json.loads(path.read_text()) for path in sorted(environment.glob("conda-meta/*.json"))
    )
    return "".join(
        _section(environment, record)
        for record in records
        if record["name"] in BUILT_IN or files.intersection(record["files"])
    )


def _section(environment: Path, record: dict[str, Any]) -> str:
    # A package has its licence among its records, or installs it.
    paths = [
        *Path(record["extracted_package_dir"], "info/licenses").rglob("*"),
        *(environment / name for name in record["files"] if name.startswith("share/licenses/")),
    ]
    title = f"{record['name']} {record['version']}: {record['license']}"
    texts = [path.read_text(errors="replace") for path in sorted(paths) if path.is_file()]
    return "\n\n".join([f"{title}\n{'=' * len(title)}", *texts, ""])
