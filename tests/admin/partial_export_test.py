"""Bundles of one job's entries, or of one target's."""

import sys

import pytest
from service_rig import kernel

STORE = "import sys, cubind; cubind.get_or_compute(sys.argv[1], sys.argv[1].encode)"


@pytest.fixture
def export(sandbox, cubind):
    """Two jobs have each made a kernel and a value. It gives the names in a bundle."""
    for name, arch in ("first", "sm_90a"), ("second", "sm_80"):
        (sandbox.root / f"{name}.ttir").write_text(kernel().replace("@fill", f"@{name}"))
        record = "run", "--record", name, "--"
        cubind(*record, sandbox.command, "compile", f"{name}.ttir", "--arch", arch, "-o", "out")
        cubind(*record, sys.executable, "-c", STORE, name)

    def export(*flags):
        cubind("cache", "export", "bundle", *flags)
        there = {"CUBIND_CACHE_DIR": sandbox.root / "there"}
        cubind("cache", "purge", env=there, check=False)
        cubind("cache", "import", "bundle", env=there)
        rows = [row.split() for row in cubind("cache", "ls", env=there).stdout.splitlines()]
        return sorted(row[-1] if row[1] == "kernel" else "value" for row in rows)

    return export


def test_a_bundle_has_the_chosen_entries(export):
    assert export("--recording", "first") == ["first", "value"]
    assert export("--arch", "sm_80") == ["second", "value", "value"]
    both = "--recording", "first", "--recording", "second"
    assert export(*both, "--arch", "sm90") == ["first", "value", "value"]


def test_what_the_cache_has_lost_is_reported(cubind, export):
    cubind("cache", "forget", "first")
    result = cubind("cache", "export", "bundle", "--recording", "first", check=False)
    assert result.returncode == 1 and "lacks 1 recorded entry" in result.stderr
    result = cubind("cache", "export", "bundle", "--recording", "home", check=False)
    assert result.returncode == 2 and "is no recording" in result.stderr


def record_value(cubind, key, value):
    program = f"import cubind; cubind.get_or_compute({key!r}, lambda: {value!r})"
    cubind("run", "--record", "job", "--", sys.executable, "-c", program)


def test_a_lost_value_is_reported_although_another_has_its_bytes(cubind):
    record_value(cubind, "lost", b"same")
    cubind("cache", "purge")
    record_value(cubind, "kept", b"same")
    result = cubind("cache", "export", "bundle", "--recording", "job", check=False)
    assert result.returncode == 1 and "lacks 1 recorded entry" in result.stderr


def test_a_key_that_was_recorded_again_needs_only_one_of_its_values(cubind):
    record_value(cubind, "key", b"old")
    cubind("cache", "purge")
    record_value(cubind, "key", b"new")
    assert "exported 1 entry" in cubind("cache", "export", "bundle", "--recording", "job").stderr
