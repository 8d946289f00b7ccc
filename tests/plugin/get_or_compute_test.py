"""`cubind.get_or_compute`, and the back end for Helion."""

import sys

import pytest

# The daemon would pass over a holder after five minutes, which must not hide a wait.
PATIENT = 'claim_time_limit: "1h"'
ASK = """
    import cubind
    def compute():
        report("computing")
        fate = input()
        if fate == "raise":
            raise KeyError
        if fate == "fork and die":
            if os.fork() == 0:
                input()
            os._exit(0)
        return fate.encode()
    report("asking")
    try:
        report(cubind.get_or_compute("key", compute).decode())
    except KeyError:
        report("raised")
        input()
"""


@pytest.fixture
def env(launch):
    return {"CUBIND_ADDRESS": launch(config=PATIENT).address()}


@pytest.fixture
def ask(jobs, env):
    def ask():
        job = jobs.start(ASK, env=env)
        assert job.next_report() == "asking"
        return job

    return ask


def test_one_process_computes_for_all(ask, sandbox, env):
    holder = ask()
    assert holder.next_report() == "computing"
    waiters = [ask() for _ in range(3)]
    holder.resume("made")
    assert [job.next_report() for job in (holder, *waiters, ask())] == ["made"] * 5
    assert sandbox.stats(env)["claims"] == 1


@pytest.mark.parametrize("fate", ["raise", "fork and die"])
def test_the_next_caller_takes_over(ask, fate):
    holder = ask()
    assert holder.next_report() == "computing"
    waiter = ask()
    holder.resume(fate)
    assert waiter.next_report() == "computing"
    waiter.resume("second")
    assert waiter.next_report() == "second"
    if fate == "raise":
        assert holder.next_report() == "raised"
    holder.resume()


def test_the_function_may_call_it_again_and_fork(jobs, env):
    code = """
        from cubind import get_or_compute
        def outer():
            if (child := os.fork()) == 0:
                sys.exit(get_or_compute("a", lambda: b"child") != b"child")
            assert os.waitpid(child, 0)[1] == 0
            return get_or_compute("a", lambda: b"same ") + get_or_compute("b", lambda: b"other")
        calls = ("a", outer), (b"a", bytes), ("b", bytes)
        report([get_or_compute(*call).decode() for call in calls])
    """
    assert jobs.value(code, env=env) == ["same other", "same other", "other"]


def test_two_holders_that_want_each_others_keys(jobs, env):
    code = """
        from cubind import get_or_compute
        def compute():
            report("holding")
            return get_or_compute(input(), lambda: b"inner")
        report(get_or_compute(input(), compute).decode())
    """
    first, second = jobs.start(code, env=env), jobs.start(code, env=env)
    for job, key in (first, "a"), (second, "b"):
        job.resume(key)
        assert job.next_report() == "holding"
    first.resume("b")
    second.resume("a")
    assert first.finish().value == second.finish().value == "inner"


def test_without_a_daemon_each_call_computes(jobs, sandbox):
    code = """
        import cubind
        report([cubind.get_or_compute("key", lambda: text).decode() for text in (b"1", b"2")])
    """
    outcome = jobs.run(code, env={"CUBIND_ADDRESS": f"unix:{sandbox.root}/absent"})
    assert (outcome.value, len(outcome.warnings)) == (["1", "2"], 1)


def test_sizes_and_types(jobs):
    code = """
        from cubind import get_or_compute
        def outcome(key, result):
            try:
                return len(get_or_compute(key, lambda: result))
            except TypeError as error:
                return str(error)
        long = "k" * 100_000
        calls = [(long, b""), (long, b"x"), ("big", bytes(65 << 20)), ("big", bytearray(2))]
        report([outcome(*call) for call in [*calls, ("big", b""), (1, b""), ("text", "")]])
    """
    errors = ["the key must be str or bytes, not int", "the function must return bytes, not str"]
    assert jobs.value(code) == [0, 0, 65 << 20, 2, 2, *errors]


def test_verifying_finds_a_key_that_omits_something(jobs, sandbox):
    code = """
        import cubind
        print(cubind.get_or_compute("key", lambda: sys.argv[1].encode()).decode())
    """
    job = "--", sys.executable, jobs.script(code)
    assert sandbox.run("run", *job, "old").stdout == sandbox.run("run", *job, "new").stdout
    result = sandbox.run("run", "--verify", *job, "new", check=False)
    assert (result.returncode, result.stdout) == (1, "new\n")
    assert "difference: the value of 'key'" in result.stderr


def test_helions_results_are_shared_by_equal_installations(jobs, sandbox):
    """Helion is in no locked environment, so this has the four names that the back end uses."""
    package = sandbox.root / "packages/helion/autotuner"
    package.mkdir(parents=True)
    (package / "remote_cache.py").write_text("class RemoteCacheBackend: pass")
    (package / "base_cache.py").write_text(
        "import os\nhelion_key = torch_key_wrapper = str\n"
        "def triton_key_wrapper(): return os.environ['RELEASE']"
    )
    code = """
        from cubind.helion import Backend
        found = Backend().get("hash")
        Backend().put("hash", os.environ["WINNER"])
        report(found)
    """

    def tune(release, winner):
        env = {"RELEASE": release, "WINNER": winner}
        return jobs.value(code, env=env, path=[package.parents[1]])

    runs = ("1", "a"), ("2", "b"), ("1", "c"), ("1", "d")
    assert [tune(*run) for run in runs] == [None, None, "a", "c"]
