"""The race's rules, on seeded simulations of noisy timings."""

import importlib
import math
import random
import sys

import pytest

SEEDS = range(150)
FLUSH = 0.085
TRITONS_MILLISECONDS = 125


@pytest.fixture(scope="module")
def race(prefix):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(prefix / "share/cubind/python")
        patch.setattr(sys, "dont_write_bytecode", True)
        return importlib.import_module("cubind._race").Race


def steady(rng, now):
    return rng.gauss(1, 0.005)


def jittery(rng, now):
    return rng.lognormvariate(0, 0.04)


def interrupted(rng, now):
    """Another process takes the GPU now and then."""
    return steady(rng, now) * (1 + 20 * rng.random() * (rng.random() < 0.1))


def waking(rng, now):
    """The clocks of an idle GPU take a while to rise."""
    return steady(rng, now) * (5 if now < 20 else 1)


def throttling(rng, now):
    return steady(rng, now) * (1 + 0.1 * min(now / 500, 1))


def with_slow_phases(length):
    """For a fifth of the time, in phases of so many milliseconds, launches take 15% longer."""
    factors = {}

    def noise(rng, now):
        factor = factors.setdefault(now // length, 1.15 if rng.random() < 0.2 else 1)
        return factor * rng.gauss(1, 0.015)

    return noise


def simulate(race, times, noise, rng, late=0):
    """Returns the winner's true time, and how long the race took. Some enter after a heat."""
    now = 0.0

    def measure(time, count):
        nonlocal now
        samples = []
        for _ in range(count):
            # Events count in steps of 32 ns.
            samples.append(round(time * noise(rng, now) / 32e-6) * 32e-6)
            now += samples[-1] + FLUSH
        return samples

    running = race()
    entered = {}
    for number, time in enumerate(times):
        if number == len(times) - late:
            running.run_heat()
        entered[running.enter(lambda n, time=time: measure(time, n))] = time
    return entered[running.run()], now


def field(rng, spread):
    """Kernels of 3 us to 3 ms. Some are twins, as when `num_stages` makes no difference."""
    base = 0.003 * 1000 ** rng.random()
    times = [base * spread ** rng.random() for _ in range(rng.randrange(2, 24))]
    times += rng.choices(times, k=len(times) // 2)
    rng.shuffle(times)
    return times


@pytest.mark.parametrize("late", [0, 2])
@pytest.mark.parametrize("spread", [1.1, 5])
@pytest.mark.parametrize("noise", [steady, jittery, interrupted, waking, throttling])
def test_the_winners_are_as_good(race, noise, spread, late):
    ratios = []
    for seed in SEEDS:
        rng = random.Random(seed)
        times = field(rng, spread)
        time, _ = simulate(race, times, noise, rng, late)
        assert time <= max(1.05 * min(times), min(times) + 0.001), f"seed {seed}"
        ratios.append(time / min(times))
    assert sum(ratios) / len(ratios) <= 1.005


@pytest.mark.parametrize("length", [0.3, 3, 30])
def test_slow_phases_rarely_cost_the_best_candidate(race, length):
    """A phase slows all of a candidate's turn, so its samples are not independent."""
    poor = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        times = [0.015 * 2 ** rng.random() for _ in range(48)]
        time, _ = simulate(race, times, with_slow_phases(length), rng)
        poor += time > min(times) + 0.001
    assert poor <= len(SEEDS) / 50


@pytest.mark.parametrize("noise, share", [(steady, 1 / 8), (jittery, 1 / 5), (interrupted, 1 / 3)])
def test_a_race_takes_a_small_share_of_tritons_time(race, noise, share):
    spent = exhaustive = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        times = field(rng, 5)
        spent += simulate(race, times, noise, rng)[1]
        exhaustive += len(times) * TRITONS_MILLISECONDS
    assert spent <= share * exhaustive


@pytest.mark.parametrize("time", [0, 0.01, 30, 5000])
def test_a_tie_ends_no_later_than_tritons_timing(race, time):
    _, spent = simulate(race, [time] * 4, jittery, random.Random(0))
    # Triton also launches each candidate six times to estimate its time.
    assert spent <= 4 * (TRITONS_MILLISECONDS + 6 * time)


@pytest.mark.parametrize("winner_fails", [False, True])
def test_a_heats_losers_come_back_only_if_its_winner_fails(race, winner_fails):
    running, launched, has_broken = race(), set(), False

    def measure(time, count):
        launched.add(time)
        return [] if has_broken and time == 1 else [time] * count

    entered = {running.enter(lambda n, time=time: measure(time, n)): time for time in range(1, 10)}
    running.run_heat()
    entered[running.enter(lambda n: measure(5.5, n))] = 5.5
    launched.clear()
    has_broken = winner_fails
    assert entered[running.run()] == (2 if winner_fails else 1)
    assert launched == ({*range(1, 10), 5.5} if winner_fails else {1, 5.5})


def test_no_candidate_and_one(race):
    assert race().run() is None
    time, spent = simulate(race, [2.0], steady, random.Random(0))
    assert time == 2.0 and math.isclose(spent, 2.0, rel_tol=0.1)
