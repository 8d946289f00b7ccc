"""The library's tuner, on a stand-in for the driver whose clock is simulated."""

import json

import pytest
from cpp_programs import stand_in_driver

RACE = {"CUBIND_TUNING": "race"}

# TIMES has each candidate's microseconds. A candidate with 0 does not compile, and one with a
# negative time fails from its fifth launch on.
TUNE = """
    import contextlib, ctypes, json, struct
    from library.binding import CubindError
    c, times = library, json.loads(os.environ["TIMES"])
    launches = [0] * len(times)
    ptx = ".version 8.0 .target sm_90a .address_size 64 .visible .entry k%d() .reqntid 32 { %s; }"

    @ctypes.CFUNCTYPE(*[ctypes.c_void_p] * 2, ctypes.c_size_t, *[ctypes.c_void_p] * 2)
    def trial(_, index, function, stream):
        launches[index] += 1
        config = struct.pack("3IP8I", abs(times[index]), 1, 1, 0, *[0] * 8)
        surplus = times[index] < 0 and launches[index] >= 5
        return c.launch(function, config, (ctypes.c_void_p * 1)(), surplus)

    with contextlib.ExitStack() as stack:
        client = stack.enter_context(c.client()).handle
        requests = [stack.enter_context(c.request(b"")) for _ in times]
        for index, request in enumerate(requests):
            text = (ptx % (index, "ret" if times[index] else "oops")).encode()
            c.request_set_input(request, c.INPUT_PTX, text, len(text))
        candidates = (ctypes.c_void_p * len(times))(*requests)
        arguments = client, b"key", candidates, len(times), c.TIMING_EVENTS, trial, None, None
        try:
            with c.obtain(c.tune, c.tuning_free, *arguments) as tuning:
                indices = range(len(times))
                print(json.dumps({
                    "winner": c.tuning_winner(tuning),
                    "launches": sum(launches),
                    "times": [round(c.tuning_microseconds(tuning, i)) for i in indices],
                    "failed": [i for i in indices if c.tuning_failure(tuning, i)],
                }))
        except CubindError as error:
            print(json.dumps(error.message))
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return stand_in_driver(tmp_path_factory.mktemp("driver"), "timing_driver")


@pytest.fixture
def tune(job, driver):
    return lambda times, env: json.loads(job(TUNE, driver | env | {"TIMES": json.dumps(times)}))


def test_a_race_gives_the_same_result_with_fewer_launches(tune):
    times = [300, 0, 110, -50, 100, 120, 200]
    raced, exhaustive = tune(times, RACE), tune(times, {"CUBIND_TUNING": "exhaustive"})
    assert 0 < raced.pop("launches") < exhaustive.pop("launches") / 2
    expected = {"winner": 4, "times": [300, -1, 110, -1, 100, 120, 200], "failed": [1, 3]}
    assert raced == exhaustive == expected


@pytest.mark.parametrize("unset", [{}, {"CUBIND_TUNING": ""}])
def test_a_race_is_the_default(tune, unset):
    times = [300, 100, 200]
    # Exhaustive timing would have taken its own earlier winner, and launched nothing.
    default, exhaustive = tune(times, unset), tune(times, {"CUBIND_TUNING": "exhaustive"})
    assert 0 < default["launches"] < exhaustive["launches"] / 2
    assert default["winner"] == exhaustive["winner"] == 1


def test_a_races_winner_stays_for_other_races(tune):
    assert tune([200, 100], RACE)["winner"] == 1
    assert tune([100, 200], {"CUBIND_TUNING": "exhaustive"})["winner"] == 0
    again = tune([100, 200], RACE)
    assert (again["winner"], again["launches"]) == (1, 0)


def test_a_race_takes_the_winner_of_exhaustive_timing(tune):
    assert tune([200, 100], {"CUBIND_TUNING": "exhaustive"})["winner"] == 1
    raced = tune([100, 200], RACE)
    assert (raced["winner"], raced["launches"]) == (1, 0)


def test_errors_name_their_cause(tune):
    assert tune([0, 0], RACE).startswith("no candidate works\n0: ")
    assert "CUBIND_TUNING is 'quick'" in tune([1, 2], {"CUBIND_TUNING": "quick"})
