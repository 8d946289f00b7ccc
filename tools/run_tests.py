"""Runs the unit tests, then the black-box tests on an installed tree. Run as `./dev test`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

# Kept between runs, so that only what changed is installed again.
PREFIX = Path("out/prefix").absolute()
# What the black-box tests load from the build tree.
TEST_SUPPORT = ["//compiler/emulator:libemulator.so"]
# A test may run several copies of PyTorch, so more would need much memory.
IN_PARALLEL = ["--numprocesses=logical", "--maxprocesses=4", "--dist=worksteal"]


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags or case.get("status") == "notrun" else "passed"


def tally(exit_status: int, reports: list[Path]) -> Counter[str]:
    """Counts the cases of JUnit reports. A run that failed outside any case is one failure."""
    counts = Counter(
        outcome(case) for report in reports for case in ElementTree.parse(report).iter("testcase")
    )
    if exit_status != 0:
        counts["failed"] = max(counts["failed"], 1)
    return counts


def run_unit_tests(folders: list[Path], scratch: Path) -> Counter[str]:
    events = scratch / "events.json"
    events.touch()
    patterns = ["//" + "/".join([*folder.parts, "..."]) for folder in folders]
    flags = ["--keep_going", f"--build_event_json_file={events}"]
    status = subprocess.call(["./dev", "bazel", "test", *flags, *patterns])
    reports = [
        Path(unquote(urlparse(output["uri"]).path))
        for line in events.read_text().splitlines()
        for output in json.loads(line).get("testResult", {}).get("testActionOutput", [])
        if output["name"] == "test.xml"
    ]
    return tally(status, reports)


def run_black_box_tests(paths: list[Path], scratch: Path) -> Counter[str]:
    status = (
        subprocess.call(["./dev", "bazel", "build", "--show_result=0", *TEST_SUPPORT])
        or subprocess.call(["./dev", "install", PREFIX])
        or subprocess.call(
            ["./dev", "pytest", *IN_PARALLEL, f"--junitxml={scratch}/pytest.xml", *paths],
            env=os.environ | {"CUBIND_TEST_PREFIX": str(PREFIX)},
        )
    )
    return tally(status, list(scratch.glob("pytest.xml")))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev test", description=__doc__)
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        type=Path,
        default=[Path("."), Path("tests")],
        help="a folder with unit tests, or anything under tests/ that pytest takes",
    )
    paths: list[Path] = parser.parse_args().paths
    black_box = [path for path in paths if path.is_relative_to("tests")]
    unit = [path for path in paths if path not in black_box]

    counts = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        if unit:
            counts += run_unit_tests(unit, Path(scratch))
        if black_box:
            counts += run_black_box_tests(black_box, Path(scratch))
    if counts["skipped"]:
        print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    sys.exit(1 if counts["failed"] else 0)


if __name__ == "__main__":
    main()
