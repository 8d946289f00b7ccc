"""`cubind run`, `cubind.enable()` and the environment."""

import re
import signal
import subprocess
import sys

import pytest
from jobs_rig import BOOT, python_with

ONE = "from kernels import *; report(engine(scaled()))"
SPENT = r"cubind: [\d.]+ s spent: front end [\d.]+ s, compiles [\d.]+ s \(2\)\n"
SUMMARY = r"cubind: (\d+) kernels?, (\d+) hits?, (\d+\.\d) s of compile time saved\n"


def test_run_covers_every_rank_and_ends_with_a_summary(jobs, sandbox):
    code = """
        import subprocess
        if not sys.argv[1:]:
            ranks = [subprocess.Popen([sys.executable, __file__, "rank"]) for _ in range(3)]
            sys.exit(max(rank.wait() for rank in ranks))
        from kernels import *
        report([engine(scaled()), engine(product())])
    """
    outcome = jobs.run(code, plugin=False, wrapper=[sandbox.command, "run", "--"])
    assert outcome.value == ["triton", "triton"]
    kernels, hits, saved = re.fullmatch(SPENT + SUMMARY, outcome.stderr).groups()
    # The ranks would have compiled side by side, so their hits on each other save no wall time.
    assert (kernels, hits, saved) == ("2", "4", "0.0")
    assert not list(sandbox.runtime.glob("cubind-run-*"))


def test_run_lets_one_rank_warn_for_all(jobs, sandbox):
    twice = [sandbox.command, "run", "--", "sh", "-c", '"$@" && "$@"', "sh"]
    env = {"CUBIND_ADDRESS": f"unix:{sandbox.root}/nobody"}
    outcome = jobs.run(ONE, plugin=False, wrapper=twice, env=env)
    assert outcome.value == "job" and len(outcome.warnings) == 1


@pytest.mark.parametrize(
    "command, status",
    [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill $$"], -15), (["no-such"], 127), (["/"], 126)],
)
def test_run_ends_as_the_job_did(cubind, command, status):
    assert cubind("run", "--", *command, check=False).returncode == status


def test_run_leaves_the_jobs_arguments_and_streams_alone(cubind):
    result = cubind("run", "sh", "-c", 'cat; echo "$@"', "sh", "--help", "--", "a  b", input="in\n")
    assert result.stdout == "in\n--help -- a  b\n"
    assert re.fullmatch(SUMMARY, result.stderr).groups() == ("0", "0", "0.0")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_run_forwards_signals(sandbox, number):
    code = f"""if True:
        import signal, sys, time
        signal.signal({number.value}, lambda *_: sys.exit(42))
        print(flush=True)
        for _ in range(3000):  # A signal that comes just before a sleep does not interrupt it.
            time.sleep(0.1)
    """
    with sandbox.start("run", "--", sys.executable, "-c", code, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.send_signal(number)
        assert run.wait() == 42


@pytest.mark.parametrize(
    "arguments, env, cause",
    [
        (["--"], {}, "COMMAND is required"),
        (["true"], {"CUBIND_ENGINE": "fast"}, "CUBIND_ENGINE is 'fast'"),
    ],
)
def test_run_refuses_wrong_usage(cubind, arguments, env, cause):
    result = cubind("run", *arguments, env=env, check=False)
    assert result.returncode == 2 and cause in result.stderr


def test_an_unknown_engine_is_a_warning_without_the_command(jobs):
    outcome = jobs.run(ONE, env={"CUBIND_ENGINE": "fast"})
    assert outcome.value == "triton" and "'fast'" in outcome.warnings[0]


def test_the_jobs_own_sitecustomize_still_runs_and_nothing_heavy_is_imported(jobs, sandbox):
    (sandbox.root / "site").mkdir()
    (sandbox.root / "site/sitecustomize.py").write_text("MINE = True")
    code = "import sitecustomize as site; report([site.MINE, 'ctypes' in sys.modules])"
    assert jobs.value(code, path=[sandbox.root / "site"]) == [True, False]
    assert sandbox.daemons() == []


def test_the_variable_turns_it_off(jobs):
    assert jobs.value(ONE, env={"CUBIND_ENABLE": 0}) == "job"


@pytest.mark.parametrize("before", ["pass", "import kernels; from triton import compile"])
def test_enable_works_before_and_after_tritons_import(jobs, sandbox, before):
    code = f"{before}; import cubind; cubind.enable(); cubind.enable(); {ONE}"
    path = [sandbox.prefix / "share/cubind/python"]
    assert jobs.value(code, plugin=False, path=path) == "triton"
    assert sandbox.stats()["requests"] == 1


def test_once_installed_the_package_needs_one_variable(jobs, sandbox):
    site = sandbox.root / "site"
    package = (sandbox.prefix / BOOT).parents[1]
    pip = [python_with("3.6"), "-m", "pip", "install", "-q", "--target", site, package]
    subprocess.check_call(pip)
    code = f"import site; site.addsitedir({str(site)!r}); {ONE}"
    env = {"PATH": f"{sandbox.prefix}/bin"}
    assert jobs.value(code, plugin=False, env=env) == "job"
    assert jobs.value(code, plugin=False, env=env | {"CUBIND_ENABLE": 1}) == "triton"
    outcome = jobs.run(code, plugin=False, env={"CUBIND_ENABLE": 1})
    assert outcome.value == "job" and "no `cubind` is on PATH" in outcome.warnings[0]


def test_the_package_has_the_commands_version(jobs, cubind):
    assert jobs.value("import cubind; report(cubind.__version__)") in cubind("--version").stdout


def test_a_job_is_told_of_a_daemon_with_other_settings(jobs):
    assert jobs.run(ONE, env={"CUBIND_TENANT": "vision"}).stderr == ""
    outcome = jobs.run(ONE, env={"CUBIND_TENANT": "speech"})
    assert outcome.value == "triton"
    assert outcome.stderr.count("was started without your CUBIND_TENANT;") == 1
