"""A directory as the tier of several users.

The tests in cluster/ also run on a sanitized daemon, whose libraries other users may not read.
"""

import json
import os
import shutil

from privileges import needs_root
from sandbox import wait_until
from service_rig import kernel
from tier_rig import DirectoryTier


@needs_root
def test_users_of_one_group_fetch_and_replace_each_others_entries(sandbox, closing):
    tier = DirectoryTier(sandbox, closing)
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
