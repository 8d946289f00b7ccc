"""The summary, stats, the metrics, the report and `explain`, for the work of real jobs."""

import json
import os
import re
import signal
import urllib.request

import pytest
from sandbox import deliver

TOKEN = "a-token-of-sixteen-or-more"
# Reports give up after a fifth of this.
PATIENT = {"CUBIND_PING_TIMEOUT_MS": 600_000}


@pytest.fixture
def node(launch, sandbox):
    """Starts a daemon, and gives it with a job's variables.

    A token puts the job in the Helm chart's arrangement: it is a tenant, and not the daemon's user.
    """
    (sandbox.root / "token").write_text(TOKEN)
    config = 'grant { token_file: "../token" tenant: "team" } metrics_address: "127.0.0.1:0"'

    def start(name="daemon", in_pod=True, env=None):
        daemon = launch(name=name, config=config, env=env, alone=True)
        token = {"CUBIND_TOKEN": TOKEN} if in_pod else {}
        return daemon, PATIENT | token | {"CUBIND_ADDRESS": daemon.address()}

    return start


def metrics_of(daemon):
    port = re.search(r"serving metrics on port (\d+)", daemon.log())[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    lines = direct.open(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name.removeprefix("cubind_"): float(value) for name, value in pairs}


def total(metrics, name):
    return sum(value for series, value in metrics.items() if series.startswith(name + "{"))


TUNE = """
    sys.modules["torch"] = None  # Triton would spend seconds on importing it.
    import absent_gpu, time
    from kernels import *
    def tune(n=100, warps=(1, 2)):
        bench = lambda launch, quantiles: (launch(), time.sleep(0.3), [1.0] * 3)[-1]
        configs = [triton.Config({"BLOCK": 64}, num_warps=each) for each in warps]
        tuned = triton.autotune(configs, ["n"], do_bench=bench)(softmax)
        tuned[(1,)](absent_gpu.Tensor(), absent_gpu.Tensor(), n)
"""
TRAIN = f"""{TUNE}
    def count_assemblers(event, arguments):
        if event == "subprocess.Popen" and any(str(w).endswith(".ptx") for w in arguments[1]):
            with open("assembled", "a") as log:
                log.write("x")
    sys.addaudithook(count_assemblers)
    for factor in 2, 3, 4:
        scaled(factor)
    tune()
    report(0)
"""


@pytest.mark.parametrize("in_pod", [True, False], ids=["pod", "own daemon"])
def test_every_view_agrees_with_the_others_and_with_real_compiles(jobs, sandbox, node, in_pod):
    daemon, env = node(in_pod=in_pod)

    def run(ranks, **more):
        script = "".join(f'RANK={rank} "$@" & ' for rank in range(ranks)) + "wait"
        wrapper = [sandbox.command, "run", "--", "sh", "-c", script, "sh"]
        outcome = jobs.run(TRAIN, plugin=False, wrapper=wrapper, env=env | more)
        assert outcome.warnings == []
        return outcome.stderr

    (sandbox.root / "assembled").touch()
    cold, warm = run(1, CUBIND_JOB="cold <b>"), run(2)
    assert len((sandbox.root / "assembled").read_text()) == 5 * in_pod
    assert daemon.log().count(": compiled ") == 5 * (not in_pod)
    spent = re.fullmatch(
        r"cubind: [\d.]+ s spent: front end (.*) s, compiles (.*) s \(5\), timing (.*) s \(1\)\n"
        r"cubind: 5 kernels, 0 hits, 0.0 s of compile time saved\n",
        cold,
    )
    # Each rank needs three kernels and the tuning's winner.
    told = re.fullmatch(r"cubind: 4 kernels, 8 hits, 2 tuning results reused, (.*) s of .*\n", warm)
    assert spent and told and float(spent[3]) >= 0.6, cold + warm

    stats, metrics = sandbox.stats(env), metrics_of(daemon)
    report = json.loads(sandbox.run("report", "--json", env=env).stdout)
    counters = "requests", "hits", "errors", "compiles", "job_compiles"
    assert [stats[name] for name in counters] == [13, 8, 0, 5 * (not in_pod), 5 * in_pod]
    assert (metrics["requests_total"], total(metrics, "hits_total")) == (13, 8)
    assert (metrics["job_compiles_total"], total(metrics, "errors_total")) == (5 * in_pod, 0)
    for kind, expected in ("kernel", [8, 5, 0]), ("tuning", [2, 1, 0]):
        series = [f'work_total{{kind="{kind}",outcome="{o}"}}' for o in ("hit", "miss", "failure")]
        assert [metrics[name] for name in series] == expected
        assert [stats[f"{kind}_{n}"] for n in ("hits", "misses", "failures")] == expected
        assert [report["kinds"][kind][n] for n in ("hits", "misses", "failures")] == expected
    text = sandbox.run("stats", env=env).stdout
    for line in (
        "  hits +8 +62%",
        "  compiles +5 +38%",
        "  errors +0 +0%",
        "tunings +2 found, 1 timed",
    ):
        assert re.search(f"^{line}$", text, re.M), text

    saved = report["saved_seconds"]
    assert saved > 0 and float(told[1]) == pytest.approx(saved, abs=0.051)
    assert stats["saved_milliseconds"] / 1e3 == pytest.approx(saved, abs=0.002)
    assert metrics["saved_seconds_total"] == pytest.approx(saved, abs=0.002)

    first, second = report["jobs"]
    assert (first["name"], second["name"], first["saved_seconds"]) == ("cold <b>", "sh job0.py", 0)
    assert [rank["rank"] for rank in second["ranks"]] == ["0", "1"]
    assert saved == max(rank["saved_seconds"] for rank in second["ranks"])
    in_report = [first["spent_seconds"][part] for part in ("front_end", "compiles", "timing")]
    assert in_report == pytest.approx([*map(float, spent.groups())], abs=0.051)
    work = {(each["kind"], each["name"]): each for each in report["work"]}
    assert [work["kernel", "softmax"][n] for n in ("variants", "misses", "hits")] == [2, 2, 2]
    assert (report["worker_start_seconds"] > 0) != in_pod
    page = sandbox.run("report", "-", env=env).stdout
    assert "cold &lt;b&gt;" in page and "rank 1" in page and "most expensive tunings" in page

    shown = sandbox.run(
        "inspect", work["kernel", "scale"]["longest_key"][:12], env=env, check=False
    )
    assert "is a value" in shown.stderr if in_pod else "registers" in shown.stdout


ASK = f"""{TUNE}
    import cubind
    said = []
    for step in os.environ["STEPS"].split(";"):
        try:
            eval(step)
        except cubind.NotCached as error:
            said.append(str(error))
    report(said)
"""


@pytest.mark.parametrize("way", ["seed", "bundle", "recorded hits", "shared tier"])
def test_a_fresh_node_explains_in_the_users_terms(jobs, sandbox, node, start_valkey, way):
    in_pod = way in ("seed", "shared tier")
    tier = {}
    if way == "shared tier":
        tier = {"CUBIND_REMOTE": start_valkey().url, "CUBIND_REMOTE_TIMEOUT": "1m"}
        tier["CUBIND_REMOTE_KEY"] = TOKEN
    first, env = node("first", in_pod, tier)
    steps = {"STEPS": "scaled(2); scaled(3, options={'num_warps': 8}); tune(100)"}
    jobs.value(ASK, env=env | steps)
    if way == "recorded hits":
        jobs.value(ASK, env=env | steps | {"CUBIND_RECORD": sandbox.root / "recording"})
    if way == "bundle":
        sandbox.run("cache", "export", "bundle", env={"CUBIND_CACHE_DIR": first.cache})
        sandbox.run("cache", "import", "bundle", env={"CUBIND_CACHE_DIR": "fresh-cache"})
    _, env = node("fresh", in_pod, {"CUBIND_SEED_DIRS": first.cache} if way == "seed" else tier)
    if way == "recorded hits":
        sandbox.run("warm", "recording", env=env)

    [said] = jobs.value(ASK, env=env | {"STEPS": "scaled(2); scaled(5)", "CUBIND_STRICT": 1})
    assert said.endswith("has no scale: it differs from an earlier compile in FACTOR: 2 -> 5")
    stats = sandbox.stats(env)
    assert (stats["remote_hits" if tier else "hits"], stats["errors"]) == (1, 1)
    if tier:
        return
    jobs.value(ASK, env=env | {"STEPS": "scaled(3, options={'num_warps': 2}); tune(101)"})
    text = sandbox.run("explain", "scale", "-n", 1, env=env).stdout
    assert text.endswith(" in the cache, in:\n    option num_warps: 8 -> 2\n"), text
    text = sandbox.run("explain", "softmax", "-n", 1, env=env).stdout
    assert text.startswith("tuning of softmax") and text.endswith("in:\n    n: 100 -> 101\n"), text


def test_a_kernel_that_fails_in_a_pod_is_one_error(jobs, sandbox, node):
    _, env = node()
    code = """
        from kernels import *
        try:
            build(assembly, "*i32", TEXT="no.such $0, $1;")
        except triton.TritonError as error:
            report(type(error).__name__)
    """
    assert jobs.value(code, env=env) == "PTXASError"
    stats = sandbox.stats(env)
    assert [stats[name] for name in ("requests", "errors", "kernel_failures")] == [1, 1, 1]
    assert "The compiler failed" in sandbox.run("explain", env=env).stdout


def test_a_frozen_daemon_does_not_hold_up_a_job_that_has_only_reports_left(jobs, node):
    daemon, env = node(in_pod=False)
    code = "from kernels import *; scaled(); scaled(); report(0); input(); report(1)"
    job = jobs.start(code, env=env | {"CUBIND_PING_TIMEOUT_MS": 10_000})
    job.next_report()
    deliver(daemon.process.pid, signal.SIGSTOP)
    job.resume()
    outcome = job.finish()
    os.kill(daemon.process.pid, signal.SIGCONT)
    assert (outcome.value, outcome.stderr) == (1, "")


def test_graphs_are_counted_and_explained(jobs, sandbox, triton):
    code = """
        from inductor_rounds import *
        train(), train()
        run(square, torch.ones(3, 3)), run(square, torch.ones(4, 4))
        with torch._inductor.config.patch(debug_fusion=True):
            report(run().unshared)
    """
    [cause] = jobs.value(code, triton=triton, env=PATIENT)
    stats = sandbox.stats()
    assert (stats["graph_hits"], stats["graph_misses"], stats["requests"]) == (2, 5, 0)
    unshared = sandbox.run("explain", "-n", 1).stdout
    assert "but not stored" in unshared and cause in unshared
    text = sandbox.run("explain", "-n", 2).stdout.removesuffix(unshared)
    assert text.startswith("graph of square, ") and len(text.splitlines()) == 3, text
    assert re.search(r"input 0: float32\[3, 3\] on cpu.* -> float32\[4, 4\] on cpu", text)
    work = json.loads(sandbox.run("report", "--json").stdout)["work"]
    assert {each["name"] for each in work} == {"square", "square (backward)"}


@pytest.mark.parametrize("in_pod", [True, False], ids=["pod", "own daemon"])
def test_no_cycle_keeps_the_arguments_of_a_launch(jobs, node, in_pod):
    """A tensor would hold its GPU memory until the next collection."""
    code = """
        sys.modules["torch"] = None
        import absent_gpu, gc, weakref
        from kernels import *
        def is_freed(launch):
            tensor = absent_gpu.Tensor()
            launch(tensor)
            reference, tensor = weakref.ref(tensor), None
            return reference() is None
        bench = lambda launch, quantiles: [1.0] * 3
        configs = [triton.Config({"FACTOR": factor}) for factor in (4, 5)]
        tuned = triton.autotune(configs, ["n"], do_bench=bench)(scale)
        scale[(1,)](absent_gpu.Tensor(), 100, 2)  # Imports leave cycles of their own.
        gc.disable()
        launches = lambda x: scale[(1,)](x, 100, 3), lambda x: tuned[(1,)](x, 100)
        report([*map(is_freed, launches)])
    """
    _, env = node(in_pod=in_pod)
    for more in {}, {}, {"CUBIND_STRICT": 1}:
        assert jobs.value(code, env=env | more) == [True, True]


def test_the_helpers_of_a_process_belong_to_its_job(jobs, sandbox):
    """Inductor compiles in such processes. As jobs of their own, they would each save time."""
    code = """
        import subprocess, triton
        helper = [sys.executable, "-c", "from kernels import *; scaled()"]
        report([subprocess.call(helper) for _ in range(2)])
    """
    assert jobs.value(code, env=PATIENT) == [0, 0]
    report = json.loads(sandbox.run("report", "--json").stdout)
    assert [(job["name"], job["saved_seconds"]) for job in report["jobs"]] == [
        ("python job0.py", 0)
    ]


def test_a_tuner_that_times_by_itself_is_explained(jobs, sandbox):
    code = """
        sys.modules["torch"] = None
        import absent_gpu
        from kernels import *
        configs = [triton.Config({"FACTOR": factor}) for factor in (4, 5)]
        tuned = triton.autotune(configs, ["n"], do_bench=print)(scale)
        tuned._bench = lambda *args, config, **meta: [config.kwargs["FACTOR"]] * 3
        tuned[(1,)](absent_gpu.Tensor(), 100)
        report(tuned.best_config.kwargs)
    """
    assert jobs.value(code, env=PATIENT) == {"FACTOR": 4}
    assert sandbox.stats()["tuning_misses"] == 1
    assert "since the job's own `_bench` timed" in sandbox.run("explain").stdout


def test_a_miss_spends_time_on_a_graphs_key_as_a_hit_does(jobs, sandbox):
    code = """
        import time, torch
        from cubind._inductor import graph_reports
        torch._inductor.config.cpp.vec_isa_ok = False  # Saves half a minute of probing.
        stock = graph_reports.note_look_up
        def note_late(key):
            graph_reports.note_look_up = stock
            time.sleep(2)
            return stock(key)
        graph_reports.note_look_up = note_late
        def power(x):
            for _ in range(60):
                x = x @ x
            return x
        torch.compile(power)(torch.ones(4, 4))
        report(0)
    """
    jobs.value(code, env=PATIENT), jobs.value(code, env=PATIENT)
    cold, warm = json.loads(sandbox.run("report", "--json").stdout)["jobs"]
    spent = [job["spent_seconds"]["graphs"] for job in (cold, warm)]
    assert min(spent) > 2
    assert cold["saved_seconds"] == 0
