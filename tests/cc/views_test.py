"""Builds in the counters, the journal and the summary, in strict mode, and in caches that move."""

import json
import re
import shlex
import signal
import urllib.request

import pytest
from sandbox import deliver

UNIT = {
    "a.c": '#include "h.h"\nint f(void) { return VALUE; }\n',
    "h.h": "#define VALUE 1\n",
    "now.c": "const char* now = __TIME__;\n",
    "bad.c": "int f(void) { return undeclared; }\n",
}
# An unchanged command is counted only if the daemon answers within a hundredth of this.
PATIENT = {"CUBIND_PING_TIMEOUT_MS": 6_000_000}
ALL = {"CUBIND_STRICT": "all"}


@pytest.fixture
def tree(checkout):
    return checkout(UNIT)


@pytest.fixture
def build(tree, gcc):
    return lambda *words, **options: tree.check(gcc, "-c", *words or ["a.c"], **options)


def test_commands_are_counted_by_cause(sandbox, tree, gcc, launch):
    daemon = launch(config='metrics_address: "127.0.0.1:0"')
    env = PATIENT | {"CUBIND_ADDRESS": daemon.address()}
    for words in "-c a.c", "-c a.c", "-c now.c", "-c bad.c", "-c a.c -fstack-usage", "--version":
        tree.run(gcc, *words.split(), env=env)
    stats = sandbox.stats(env)
    assert {name: count for name, count in stats.items() if name.startswith("builds_")} == {
        "builds_running": stats["builds_running"],  # The last may not have been released yet.
        "builds_waiting": 0,
        "builds_not_stored": 2,
        "builds_not_stored_compiler_failed": 1,
        "builds_not_stored_time_macro": 1,
        "builds_unchanged": 2,
        "builds_unchanged_flag": 1,
        "builds_unchanged_not_one_unit": 1,
    }
    names = "builds", "build_hits", "claims", "value_hits", "requests"
    assert [stats[name] for name in names] == [3, 1, 0, 0, 0]

    text = sandbox.run("stats", env=env).stdout
    assert "1 found, 3 run" in text and "not stored 1 compiler_failed, 1 time_macro" in text
    port = re.search(r"metrics on port (\d+)", daemon.log())[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    metrics = opener.open(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
    assert 'cubind_builds_unchanged_total{cause="flag"} 1' in metrics
    assert 'cubind_builds_not_stored_total{cause="time_macro"} 1' in metrics


def test_causes_from_clients_are_few_and_plain(client):
    report = {"kind": "WORK_KIND_BUILD", "outcome": "OUTCOME_UNCHANGED"}
    for cause in [b'A "b"\xff', *(b"%d" % n for n in range(70))]:
        client.call("Report", cause=cause, **report)
    counts = {each.cause: each.count for each in client.stats().builds_unchanged}
    assert (len(counts), counts["a__b__"], counts["other"]) == (65, 1, 7)
    assert "kind or outcome" in client.start("Report").exception().details()


def test_a_probe_starts_no_daemon_and_does_not_wait_for_a_frozen_one(sandbox, tree, gcc, build):
    assert tree.check(gcc, "--version", env=ALL) == "unchanged" and not sandbox.daemons()
    build()
    deliver(*sandbox.daemons(), signal.SIGSTOP)
    # To wait for this long would overrun the test's own limit.
    assert tree.check(gcc, "--version", env={"CUBIND_PING_TIMEOUT_MS": 400_000}) == "unchanged"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("header", r"file \S*h\.h: \w+ -> \w+"),
        ("flag", r"flag -DMORE: \(none\) -> given"),
        ("variable", r"variable SOURCE_DATE_EPOCH: \(none\) -> 7"),
    ],
)
def test_explain_and_strict_mode_name_what_changed(cubind, tree, gcc, build, change, said):
    build()
    assert "No earlier build of this name" in cubind("explain", "a.c").stdout
    if change == "header":
        tree.write("h.h", "#define VALUE 2\n")
    words = ["a.c", "-DMORE"] if change == "flag" else ["a.c"]
    env = {"SOURCE_DATE_EPOCH": 7} if change == "variable" else {}
    for _ in range(2):
        refused = tree.run(gcc, "-c", *words, env=env | ALL)
        assert (refused["status"], "unit.out" in refused) == (1, False)
        assert re.search(f"a.c is not cached.*{said}", refused["err"].decode())
    cubind("stop")
    assert build(*words, env=env) == "stored"
    text = cubind("explain", "-n", 1).stdout
    assert re.match(r"a\.c, \w+ at .*: built\n", text) and re.search(said, text), text


def test_explain_says_why_a_build_was_not_stored(cubind, tree, gcc):
    for source in "now.c", "bad.c":
        tree.run(gcc, "-c", source)
    assert re.search("not stored, since .*__TIME__", cubind("explain", "now.c").stdout)
    assert "The compiler failed" in cubind("explain", "bad.c").stdout


def test_strict_mode_warns_of_a_build_and_all_needs_the_daemon(sandbox, tree, gcc, build):
    strict = {"CUBIND_STRICT": 1}
    warned = tree.run(gcc, "-c", "a.c", env=strict)
    assert warned["status"] == 0 and b"strict mode allowed a build of a.c" in warned["err"]
    assert [build(env=env) for env in (strict, ALL, {"CUBIND_STRICT": " All "})] == ["hit"] * 3
    assert b"__TIME__" in tree.run(gcc, "-c", "now.c", env=ALL)["err"]
    unknown = tree.run(gcc, "-c", "a.c", "-fstack-usage", env=ALL)
    assert unknown["status"] == 1 and b"-fstack-usage is not understood" in unknown["err"]
    absent = ALL | {"CUBIND_ADDRESS": f"unix:{sandbox.root}/absent.sock"}
    refused = tree.run(gcc, "-c", "a.c", env=absent)
    assert refused["status"] == 1 and b"no daemon listens" in refused["err"]


def test_all_is_strict_for_kernels_too(sandbox):
    (sandbox.root / "k.ttir").write_text("no kernel")
    result = sandbox.run("compile", "k.ttir", "--arch", "sm_90a", "-o", "out", env=ALL, check=False)
    assert "not cached" in result.stderr


def job(sandbox, gcc, *commands):
    """The words of a shell that runs the commands, and hides what they print, as ninja may."""
    launcher = shlex.join(map(str, [sandbox.command, "cc", gcc]))
    return ["--", "sh", "-c", "; ".join(f"{launcher} {each} >/dev/null 2>&1" for each in commands)]


def test_the_summary_of_a_run_has_builds(sandbox, tree, gcc):
    commands = "-c a.c", "-c a.c", "-c now.c", "-c a.c -fstack-usage", "--version"
    result = sandbox.run("run", "--strict", *job(sandbox, gcc, *commands), cwd=tree.root)
    assert re.sub(r"cubind: |[\d.]+ s ", "", result.stderr).splitlines()[:-1] == [
        "warning: strict mode allowed 3 builds, which --strict=all would not: a unit, a.c, now.c",
        "1 compiler command ran unchanged: flag (1)",
        "1 build not stored: time macro (1)",
        "spent: builds (2)",
        "2 builds, 1 build hit",
    ]
    words = job(sandbox, gcc, "-c a.c -O2", "--version")  # The job itself succeeds.
    result = sandbox.run("run", *words, cwd=tree.root, env=ALL, check=False)
    assert result.returncode == 1 and "flag -O2: (none) -> given" in result.stderr


def test_a_fresh_run_builds_each_unit_once_more(sandbox, tree, gcc, build):
    build()
    result = sandbox.run("run", "--fresh", *job(sandbox, gcc, "-c a.c", "-c a.c"), cwd=tree.root)
    assert "1 build, 1 build hit" in result.stderr
    [unit] = json.loads(sandbox.run("report", "--json").stdout)["work"]
    assert (unit["misses"], unit["hits"], unit["variants"]) == (2, 1, 1)
    assert build() == "hit"


@pytest.mark.parametrize("way", ["recorded build", "recorded hit", "bundle", "seed"])
def test_a_cache_that_moved_serves_and_explains_in_strict_mode(sandbox, checkout, gcc, build, way):
    recording = {"CUBIND_RECORD": sandbox.root / "recording"}
    build(env=recording if way == "recorded build" else {})
    there = {"CUBIND_CACHE_DIR": sandbox.root / "there"}
    if way == "recorded hit":
        assert build(env=recording) == "hit"
    if way == "seed":
        there["CUBIND_SEED_DIRS"] = sandbox.cache
    elif way == "bundle":
        sandbox.run("cache", "export", "bundle")
        sandbox.run("cache", "import", "bundle", env=there)
    else:
        assert "3 values stored" in sandbox.run("warm", "recording", env=there).stdout

    other = checkout(UNIT, "other")
    assert other.check(gcc, "-c", "a.c", env=there | ALL) == "hit"
    other.write("h.h", "#define VALUE 2\n")
    assert re.search(rb"file \S*h\.h", other.run(gcc, "-c", "a.c", env=there | ALL)["err"])
    assert " in the cache, in:" in sandbox.run("explain", env=there).stdout
    assert re.search(r" build .* a\.c", sandbox.run("cache", "ls", "a.c", env=there).stdout)


def test_a_unit_is_forgotten_by_its_name(cubind, tree, build):
    tree.write("b.c", "int b;\n")
    assert [build(source) for source in ("a.c", "b.c")] == ["stored"] * 2
    assert cubind("cache", "forget", "a.c").stdout.count("removed build") == 3
    assert [build(source) for source in ("a.c", "b.c")] == ["stored", "hit"]
    assert "evicted, removed or damaged" in cubind("explain", "-n", 1).stdout


def test_the_report_and_the_trace_have_builds(sandbox, cubind, tree, gcc):
    hostile = tree.write("<b>&.c", "int b;\n").name
    for source in "a.c", "a.c", "now.c", "bad.c", hostile:
        tree.run(gcc, "-c", source)
    cubind("report", "-o", "report.html")
    page = (sandbox.root / "report.html").read_text()
    for words in "<b>1</b> hits", "<b>3</b> misses", "compile error", "&lt;b&gt;&amp;.c":
        assert words in page
    assert hostile not in page and "but not stored" in page
    events = json.loads(cubind("trace", "-o", "-").stdout)["traceEvents"]
    built = [each["name"] for each in events if each.get("cat") == "build"]
    assert built == ["a.c", "now.c", "bad.c", hostile]
    assert "a.c (memory)" in [each["name"] for each in events]
