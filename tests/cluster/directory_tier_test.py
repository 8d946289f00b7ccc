"""What only a shared directory has: modes, a mount that freezes, and its own sweeps."""

import os
import stat
import time

import pytest
from sandbox import wait_until
from service_rig import kernel
from stock_client import origin
from tier_rig import DirectoryTier

DAY = 86400


@pytest.fixture
def tier(sandbox, closing):
    return DirectoryTier(sandbox, closing)


def test_files_get_the_directorys_permissions_whatever_the_umask(node, tier):
    tier.path.mkdir()
    tier.path.chmod(0o3770)
    # A daemon that admits other users makes its own files private.
    key = node(tier, 'grant { user: "*" }').upload(kernel()).key
    path = tier.path_of(key)
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (path, *path.parents[:2])]
    assert modes == [0o660, 0o2770, 0o2770]


def test_uploads_wait_out_a_frozen_mount(node, tier):
    storage = tier.stall()
    first = node(tier, TIMEOUT=None)
    storage.begin("open", tier.path)
    assert origin(first.compile(kernel())) == "compiled" and first.stats().remote_bypassed
    storage.end()
    first.wait_for("remote_backlog", 0)
    assert origin(node(tier).compile(kernel())) == "remote"


def test_an_upload_deletes_the_unused_entries_of_its_shard(node, tier):
    key = node(tier).upload(kernel()).key
    used = tier.path_of(key)
    unused = used.with_name(f"{key[:2]}{'0' * 62}.entry")
    unused.write_text("old")
    wait_until(used.with_name(".swept").exists)
    for path in used.parent.iterdir():
        os.utime(path, (time.time() - 31 * DAY,) * 2)

    assert origin(node(tier).compile(kernel())) == "remote"
    wait_until(lambda: used.stat().st_mtime > time.time() - DAY, "the hit to mark its entry")
    used.unlink()
    node(tier).upload(kernel())
    wait_until(lambda: not unused.exists(), "the sweep")
    assert used.exists()


def test_a_node_that_only_reads_reports_a_missing_directory(cubind, tier):
    env = tier.env | {"CUBIND_REMOTE_READ_ONLY": 1, "CUBIND_REMOTE_TIMEOUT": "1m"}
    result = cubind("doctor", env=env, check=False)
    assert result.returncode == 1 and f"{tier.path}: No such file" in result.stdout
    assert not tier.path.exists()
