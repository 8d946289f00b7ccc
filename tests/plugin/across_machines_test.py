"""Jobs on other machines: through a shared tier, and from a recording."""

import json

import pytest
from autotune_test import TUNED

ONE = """
    import cubind
    from kernels import *
    try:
        report(digest(scaled(int(os.environ["FACTOR"]))))
    except cubind.NotCached as error:
        report(str(error))
"""


def test_two_jobs_with_a_triton_that_no_daemon_sees_compile_once_and_agree(
    jobs, launch, valkey, gate, sandbox
):
    """A token makes each job a stranger to its daemon, which so will not run the job's Triton."""
    token = "a-token-of-sixteen-or-more"
    (sandbox.root / "token").write_text(token)
    config = 'grant { token_file: "../token" tenant: "team" }'
    tier = {
        "CUBIND_REMOTE": valkey.url,
        "CUBIND_REMOTE_TIMEOUT": "1m",
        "CUBIND_REMOTE_KEY": token * 2,
    }
    daemons = [launch(name=name, config=config, env=tier, alone=True) for name in "ab"]
    gate.open()
    started = [
        jobs.start(
            TUNED,
            env={"CUBIND_ADDRESS": daemon.address(), "CUBIND_TOKEN": token, "PAUSE": 1}
            | {"FASTEST": fastest, "TRITON_PTXAS_PATH": gate.path},
        )
        for daemon, fastest in zip(daemons, (2, 8), strict=True)
    ]
    assert [job.next_report() for job in started] == ["timing"] * 2
    winners = []
    for job in started:
        job.resume()
        winners.append(job.finish().value)
    assert winners == [[2, [1, 2, 4, 8]]] * 2
    assert len(gate.script.with_suffix(".entered").read_text().split()) == 4
    assert [daemon.connect().stats().compiles for daemon in daemons] == [0, 0]


def test_one_key_and_one_name_share_a_teams_autotuning(jobs, valkey, sandbox):
    def on(machine):
        return {
            "CUBIND_CACHE_DIR": sandbox.root / machine,
            "CUBIND_REMOTE": valkey.url,
            "CUBIND_REMOTE_TIMEOUT": "1m",
            "CUBIND_REMOTE_KEY": "a-key-of-sixteen-or-more",
            "CUBIND_TENANT": "team",
        }

    assert jobs.value(TUNED, env=on("a") | {"FASTEST": 4}) == [4, [1, 2, 4, 8]]
    sandbox.run("stop", env=on("a"))
    assert jobs.value(TUNED, env=on("b") | {"FASTEST": 1}) == [4, []]
    assert sandbox.stats(on("b"))["compiles"] == 0


@pytest.mark.parametrize("release", ["3.6", "3.2"])
def test_a_recorded_job_runs_strictly_from_a_warmed_cache(jobs, sandbox, release):
    """The daemon hosts Triton 3.6, while 3.2 compiles in the job."""

    def run(factor, **env):
        return jobs.value(ONE, triton=release, env={"FACTOR": factor} | env)

    assert run(2) == run(2, CUBIND_RECORD=sandbox.root / "recording")
    there = {"CUBIND_CACHE_DIR": sandbox.root / "there"}
    sandbox.run("warm", "recording", env=there)
    assert run(2, **there, CUBIND_STRICT=1) == run(2)
    assert "strict mode, and has no scale" in run(3, **there, CUBIND_STRICT=1)
    assert sandbox.stats(there)["compiles"] == (release == "3.6")


def test_strict_mode_names_the_kernel_when_the_daemon_is_gone(jobs, sandbox):
    env = {"FACTOR": 2, "CUBIND_STRICT": 1, "CUBIND_ADDRESS": f"unix:{sandbox.root}/gone.sock"}
    assert "has no scale: no daemon listens" in jobs.value(ONE, env=env)


def test_the_flags_of_run_set_the_variables(cubind, sandbox):
    show = 'echo "[\\"$CUBIND_RECORD\\", $CUBIND_STRICT]"'
    for flags in ["--record", "r", "--strict", "--"], ["--strict", "--record=r"]:
        assert json.loads(cubind("run", *flags, "sh", "-c", show).stdout) == [
            f"{sandbox.root}/r",
            1,
        ]
