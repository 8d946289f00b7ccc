"""What the job that starts a daemon passes on to it, and what becomes of the state folder."""

import os
import resource
import stat
from pathlib import Path

import pytest
from library.binding import CubindError
from library.support import named
from sandbox import wait_until

SOFT_LIMITS = {"CPU": 100, "FSIZE": 1 << 30, "DATA": 1 << 45, "AS": 1 << 46, "NPROC": 5000}


def test_the_daemon_does_not_keep_the_jobs_limits(job):
    pid = job(f"""
        import resource
        for name, value in ({SOFT_LIMITS} | {{"STACK": 256 << 10}}).items():
            limit = getattr(resource, f"RLIMIT_{{name}}")
            resource.setrlimit(limit, (value, resource.getrlimit(limit)[1]))
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        os.umask(0o227)
        score = Path("/proc/self/oom_score_adj")
        score.write_text("1000")
        with library.client() as client:
            print(client.pid())
        assert int(score.read_text()) == 1000 and os.umask(0) == 0o227
        """)
    pid = int(pid)
    for name in SOFT_LIMITS:
        limit = getattr(resource, f"RLIMIT_{name}")
        soft, hard = resource.prlimit(pid, limit)
        assert soft == hard and hard in (resource.getrlimit(limit)[1], resource.RLIM_INFINITY)
    assert resource.prlimit(pid, resource.RLIMIT_STACK)[0] == 8 << 20
    assert os.sched_getscheduler(pid) == os.SCHED_OTHER
    assert "Umask:\t0027" in Path(f"/proc/{pid}/status").read_text()
    ours, theirs = (int(Path(f"/proc/{p}/oom_score_adj").read_text()) for p in ("self", pid))
    assert theirs in (0, ours)


def test_a_daemon_whose_limits_stop_workers_makes_way_for_another(client):
    first = client.pid()
    # No program can start on so small a stack, and the daemon's own have grown already.
    resource.prlimit(first, resource.RLIMIT_STACK, (4096, 4096))
    with pytest.raises(CubindError, match="under the limits that the daemon inherited"):
        client.compile(named("held_back"))
    wait_until(lambda: client.pid() != first)
    assert client.compile(named("held_back")).origin == "compiled"


@pytest.mark.parametrize("has_home", [True, False])
def test_a_deleted_state_folder_comes_back_private(sandbox, library, monkeypatch, has_home):
    if not has_home:  # The cache is then in that folder too.
        monkeypatch.setenv("CUBIND_CACHE_DIR", "")
        monkeypatch.setenv("HOME", "")
    folder = sandbox.runtime / f"cubind-{os.geteuid()}"
    umask = os.umask(0o002)
    try:
        with library.client() as client:
            first = client.pid()
            folder.rename(sandbox.root / "deleted")
            client.compile(named("during"))
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
            wait_until(lambda: first not in sandbox.daemons())
            assert client.compile(named("after")).origin == "compiled"
    finally:
        os.umask(umask)


def test_a_state_folder_that_others_could_only_read_is_made_private(sandbox, client):
    folder = sandbox.runtime / f"cubind-{os.geteuid()}"
    folder.mkdir()
    folder.chmod(0o755)
    client.pid()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
