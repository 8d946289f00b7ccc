"""Stats, metrics, logs, explanations, traces and reports."""

import collections
import html.parser
import itertools
import json
import re
import sys
import urllib.request
from pathlib import Path

import pytest
from gated_ptxas import PTXAS
from service_rig import kernel

HOSTILE = kernel().replace("@fill", '@"<script>&\\1B\x1b[2J"')


def test_stats_are_for_people(build, cubind):
    build(1), build(1, 1, "module {", check=False)
    text = cubind("stats").stdout
    for line in r"cache +1 entry, [\d.]+ kB", r"  hits +2 +50%", r"time .* compiling, .* saved":
        assert re.search(f"^{line}$", text, re.M), text


def scrape(daemon):
    port = re.search(r"serving metrics on port (\d+)", daemon.log())[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return direct.open(f"http://127.0.0.1:{port}/metrics").read().decode()


def test_metrics_count_by_tier_kind_and_stage(launch, valkey):
    env = {"CUBIND_REMOTE": valkey.url, "CUBIND_REMOTE_TIMEOUT": "1m"}
    launch(name="other", env=env, alone=True).connect().upload(kernel(2))
    daemon = launch(config='metrics_address: "127.0.0.1:0"', env=env)
    client = daemon.connect()
    for ir in kernel(1), kernel(1), kernel(2), "module {":
        client.upload(ir)
    text = scrape(daemon)
    values = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    expected = {
        "requests_total": 4,
        'hits_total{tier="memory"}': 1,
        'hits_total{tier="disk"}': 0,
        'hits_total{tier="remote"}': 1,
        "joins_total": 0,
        'errors_total{kind="invalid_ir"}': 1,
        "queue_wait_seconds_count": 2,
        'stage_seconds_count{engine="native",stage="ptx"}': 1,
        "cache_entries": 2,
        "cache_bytes": client.stats().cache_bytes,
        "remote_uploads_total": 1,
        'work_total{kind="kernel",outcome="hit"}': 2,
        'work_total{kind="kernel",outcome="failure"}': 1,
    }
    assert {name: float(values["cubind_" + name]) for name in expected} == expected
    assert "fill" not in text and "cubind_remote_prefetches_total" in values

    dashboard = (Path(__file__).parents[2] / "deploy/grafana/cubind.json").read_text()
    assert set(re.findall(r"cubind_\w+", dashboard)) <= {name.split("{")[0] for name in values}


def test_a_taken_metrics_port_is_named(launch):
    first = launch(env={"CUBIND_METRICS_ADDRESS": "127.0.0.1:0"})
    first.address()
    address = "127.0.0.1:" + re.search(r"on port (\d+)", first.log())[1]
    second = launch(name="second", env={"CUBIND_METRICS_ADDRESS": address})
    assert second.wait() == 1 and f'cannot serve metrics at "{address}"' in second.log()


def test_every_line_of_a_json_log_is_an_object(launch):
    daemon = launch(env={"CUBIND_LOG_FORMAT": "json"})
    client = daemon.connect()
    key = client.compile(kernel()).key
    client.compile(HOSTILE)
    client.compile(b'tt.func @"\xff\n')
    lines = [json.loads(line) for line in daemon.log().splitlines()]
    assert all({"time", "pid", "level", "message"} <= set(line) for line in lines)
    assert [line["kernel"] for line in lines if line.get("key") == key] == ["fill"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"flags": ["--num-warps", 8]}, "option num_warps: 4 -> 8"),
        ({"env": {"TRITON_PTXAS_PATH": PTXAS}}, "ptxas: the engine's own -> "),
        ({"env": {"TRITON_DISABLE_LINE_INFO": 1}}, "line info: on -> off"),
        ({"ir": kernel(7)}, "IR line 3:\n      - %value = arith.constant 1 : i32\n      + %value"),
        ({"ir": kernel().replace(":4:4", ":5:4")}, "IR line 4 (only source locations differ):"),
    ],
)
def test_explain_names_the_one_difference_also_after_a_restart(build, cubind, change, said):
    build(1)
    build(5, flags=["--num-stages", 2, "--num-warps", 2])  # Later, but further.
    cubind("stop")
    change = dict(change)
    build(change.pop("ir", 1), **change)
    text = cubind("explain", "-n", 1).stdout
    assert said in text and len(re.findall(r"^    \S", text, re.M)) == 1, text


def test_explain_knows_the_triton_engine(build, cubind):
    env = {"CUBIND_TRITON_PYTHON": sys.executable}
    build(1, flags=["--engine", "triton"], env=env)
    build(1, flags=["--engine", "triton"], env=env | {"DISABLE_MMA_V3": 1})
    assert "variable DISABLE_MMA_V3: (none) -> 1" in cubind("explain", "fill").stdout


def test_explain_tells_a_first_request_from_an_eviction_and_a_failure(build, cubind):
    assert "has no miss" in cubind("explain").stdout
    build(1), cubind("cache", "purge"), build(1)
    for _ in range(2):
        build("tt.func @broken(", check=False)
    text = cubind("explain").stdout
    assert re.search("first request.*evicted.*first request.*Failures are not cached", text, re.S)
    assert "fill" not in cubind("explain", "broken").stdout
    build(HOSTILE, check=False)
    assert "\x1b" not in cubind("explain").stdout


@pytest.fixture
def mixed(build):
    build(1, 2, 3)
    build(1, HOSTILE, "tt.func @broken(<b>", check=False)


@pytest.mark.usefixtures("mixed")
def test_a_trace_has_every_request_and_its_slices_nest(cubind):
    cubind("stop")
    events = json.loads(cubind("trace", "-o", "-").stdout)["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    counts = collections.Counter(each["cat"] for each in slices)
    assert (counts["request"], counts["compile"]) == (6, 5) and counts["stage"] >= 15
    for a, b in itertools.permutations(slices, 2):
        straddles = a["ts"] < b["ts"] < a["ts"] + a["dur"] < b["ts"] + b["dur"]
        assert not (a["tid"] == b["tid"] and straddles), (a, b)
    assert ": 0 requests" in cubind("trace", "--since", "0s").stderr


@pytest.mark.usefixtures("mixed")
def test_a_report_is_whole_despite_failures_and_needs_nothing_else(cubind, sandbox):
    cubind("report", "-o", "report.html")
    tags, texts = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed(page := (sandbox.root / "report.html").read_text())
    assert page.endswith("</html>\n") and tags.count("table") == 4
    assert not {"script", "src", "href"} & set(tags) and "url(" not in page
    assert texts.count("fill") == 1 and "invalid ir" in texts and "broken" in texts
    assert any(text.startswith("<script>&") for text in texts)


@pytest.mark.usefixtures("mixed")
def test_a_report_in_json_sums_by_name_and_agrees_with_stats(cubind, sandbox):
    report, stats = json.loads(cubind("report", "--json").stdout), sandbox.stats()
    [fill] = [each for each in report["work"] if each["name"] == "fill"]
    assert [fill[name] for name in ("variants", "misses", "hits")] == [3, 3, 1]
    assert sum(each["count"] for each in report["failures"]) == stats["errors"] > 0
    assert report["kinds"]["kernel"]["seconds"] * 1e3 == pytest.approx(
        stats["compile_milliseconds"], abs=1
    )
    # The worker's start is not a part of the first compile.
    assert fill["seconds"] == pytest.approx(sum(fill["stage_seconds"].values()))
    assert report["worker_start_seconds"] > 0
    assert cubind("report", "--json", "-o", "r.json").stdout == ""
    assert json.loads((sandbox.root / "r.json").read_text()) == report


@pytest.mark.parametrize("way", ["seed", "bundle", "first release"])
def test_explain_compares_with_kernels_that_the_journal_never_saw(build, cubind, sandbox, way):
    there = {"CUBIND_CACHE_DIR": sandbox.root / "there"}
    build(1), build(5, flags=["--num-warps", 2])
    if way == "seed":
        there["CUBIND_SEED_DIRS"] = sandbox.cache
    elif way == "bundle":
        cubind("cache", "export", "bundle"), cubind("cache", "import", "bundle", env=there)
    else:
        cubind("cache", "import", Path(__file__).with_name("first_release") / "bundle", env=there)
    build(1, flags=["--num-warps", 8], env=there), build(9, env=there)
    text = cubind("explain", env=there).stdout
    said = "without its inputs" if way == "first release" else "in:\n    option num_warps: 4 -> 8\n"
    assert said in text.partition("\nfill")[0] + "\n", text


def test_inspect_takes_a_short_key_also_from_one_who_may_not_list_kernels(launch, cubind, sandbox):
    token = "a-token-of-sixteen-or-more"
    (sandbox.root / "token").write_text(token)
    daemon = launch(config='grant { token_file: "../token" tenant: "team" }')
    key = daemon.connect(headers={"authorization": f"Bearer {token}"}).compile(kernel()).key
    for env in {}, {"CUBIND_TOKEN": token}:
        env["CUBIND_ADDRESS"] = daemon.address()
        assert key in cubind("inspect", key[:8].upper(), env=env).stdout
        unknown = cubind("inspect", key[8:20], env=env, check=False)
        assert unknown.returncode == 1 and "no kernel's key starts with" in unknown.stderr


def test_reports_with_impossible_fields_are_bounded_or_refused(launch, cubind):
    daemon = launch()
    client = daemon.connect()
    huge = dict.fromkeys(["duration", "front_end", "serial_cost", "parallel_cost"], 2**64 - 1)
    hit = {"kind": "WORK_KIND_GRAPH", "outcome": "OUTCOME_HIT", "name": b"\xff<"}
    client.call("Report", began=-(2**63), job={"id": b"\xff", "rank": b"\0" * 999}, **hit, **huge)
    assert "kernel_key" in client.start("Report", kernel_key=b"k", **hit).exception().details()
    env = {"CUBIND_ADDRESS": daemon.address()}
    report = json.loads(cubind("report", "--json", env=env).stdout)
    assert report["kinds"]["graph"]["hits"] == 1 and report["saved_seconds"] == 24 * 3600


def test_a_report_of_nothing_is_a_page_too(cubind):
    assert "Nothing was compiled" in cubind("report", "-").stdout
