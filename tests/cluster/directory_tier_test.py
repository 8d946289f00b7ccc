"""What only a shared directory has: owners, modes, a mount that freezes, and its own sweeps."""

import json
import os
import shutil
import stat
import time

import pytest
from privileges import needs_root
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


@needs_root
def test_users_of_one_group_fetch_and_replace_each_others_entries(sandbox, tier):
    sandbox.root.chmod(0o755)
    tier.path.mkdir()
    os.chown(tier.path, 0, 4000)
    tier.path.chmod(0o770)
    prefix = sandbox.root / "prefix"
    # The checkout may be closed to other users.
    shutil.copytree(sandbox.prefix, prefix)
    sandbox.command = prefix / "bin/cubind"
    (sandbox.root / "k.ttir").write_text(kernel())

    def compiles_as(uid):
        home = sandbox.root / str(uid)
        home.mkdir()
        os.chown(home, uid, uid)
        env = tier.env | {"CUBIND_REMOTE_TIMEOUT": "1m", "HOME": home}
        env |= {"CUBIND_CACHE_DIR": home / "cache", "CUBIND_RUNTIME_DIR": home}
        who = {"env": env, "user": uid, "group": uid, "extra_groups": [4000], "umask": 0o077}
        sandbox.run("compile", "k.ttir", "--arch", "sm_90a", "-o", home / "out", **who)

        def stats():
            return json.loads(sandbox.run("stats", "--json", **who).stdout)

        wait_until(lambda: stats()["remote_backlog"] == 0)
        assert stats()["remote_errors"] == 0
        return stats()["compiles"]

    assert [compiles_as(4001), compiles_as(4002)] == [1, 0]
    [entry] = tier.path.glob("*/*/*.entry")
    entry.write_text("damaged")
    assert [compiles_as(4003), compiles_as(4004)] == [1, 0]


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
