"""Of two jobs that differ in one thing that a kernel can read, each gets what stock gives it.

Each pair is built around one part of `pairs/parts.py` or `pairs/changes.py`. CUBIND_TEST_SEED
decides the rest of it. CUBIND_TEST_PAIRS sets each test's number of pairs, and uses all cores.

Every other pair asks for absolute paths, and must get stock's very bytes. The rest run each job in
a folder of its own, and are compared without their line tables.
"""

import itertools
import os
import queue
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import pytest
from jobs_rig import ABSOLUTE_PATHS, triton_package
from library.support import serving
from pairs import generator
from pairs.runner import Server

SEED = int(os.environ.get("CUBIND_TEST_SEED", 0))
CAMPAIGN = int(os.environ.get("CUBIND_TEST_PAIRS", 0))
# Who compiles, and how many pairs there are without a campaign.
WAYS = {"3.2-claim": 12, "3.6-claim": 12, "3.9-daemon": 24, "3.6-daemon": 48}
# Triton refuses many combinations of parts.
MOST_DRAWS = 60
MOST_REPORTS = 3


@dataclass
class Verdict:
    pair: generator.Pair
    stock_differs: bool
    faults: list


class Checker:
    def __init__(self, jobs, way, env):
        self.root = jobs.sandbox.root
        self.way, self.release = way, way.partition("-")[0]
        self.packages = triton_package(self.release).parent
        self.stock = Server(jobs, self.release, plugin=False, env={})
        self.cubind = Server(jobs, self.release, plugin=True, env=env)

    def draw(self, index, subject, folder):
        """Seeks a pair whose first job compiles on stock. Also returns that job's result."""
        numbers = random.Random(f"{SEED} {self.way} {index}")
        variety = numbers.choice([0, 0.15, 0.4] if CAMPAIGN else [0])
        for attempt in range(MOST_DRAWS):
            # Some parts go only with others that are not plain.
            pair = generator.draw(numbers, self.release, subject, max(variety, attempt // 8 / 20))
            if not (first := self.stock.run(pair, 0, folder)).raised:
                break
        return pair, first

    def check(self, index, subject):
        folder = self.root / f"pair{index}"
        pair, first = self.draw(index, subject, folder)
        if first.raised:
            return Verdict(pair, False, [f"stock refuses every such pair:\n{first.output[-600:]}"])
        stock = [first, self.stock.run(pair, 1, folder)]
        # A job that has changed Triton can also spoil the cache for one that has not.
        order = [1, 0] if CAMPAIGN and index % 3 == 2 and not stock[1].raised else [0, 1]
        faults = []
        for turn, which in enumerate(order + order[1:] * pair.is_plain):
            if index % 2:
                ours, theirs = self.cubind.run(pair, which, folder, ABSOLUTE_PATHS), stock[which]
            else:
                moved, packages = self.root / f"moved{index}.{turn}", self.packages
                ours = self.cubind.run(pair, which, moved).without_folders(moved, packages)
                theirs = stock[which].without_folders(folder, packages)
            if difference := ours.difference(theirs):
                faults.append(f"job {turn + 1} is not stock's:\n{difference}")
            if "cubind: warning" in ours.output and self.way != "3.6-claim" and not ours.raised:
                faults.append(f"job {turn + 1} got a warning:\n{ours.output}")
            if turn == 0 and not ours.ran_front_end:
                faults.append("the front end of a new kernel was not seen to run")
            if turn == 2 and ours.ran_front_end and not ours.raised:
                faults.append("the second job ran the front end when it was repeated")
        return Verdict(pair, stock[0].compared != stock[1].compared, faults)


@contextmanager
def daemon_that_may_run_no_triton(sandbox):
    """A client with a token may store values, but may not name a Python for the daemon to run."""
    token, config = sandbox.root / "token", sandbox.root / "config"
    token.write_text("the-token-that-may-compile")
    config.write_text('grant { token_file: "token" role: "compile" }')
    address = f"unix:{sandbox.root}/system.sock"
    with serving(sandbox, address, "--config", config):
        yield {"CUBIND_ADDRESS": address, "CUBIND_TOKEN_FILE": token}


def subjects_for(way):
    """A campaign goes through all parts in turn. Otherwise each way has its own few."""
    taken = []
    for other, count in WAYS.items():
        subjects = generator.subjects(other.partition("-")[0])
        random.Random(f"{SEED} {other}").shuffle(subjects)
        if not CAMPAIGN:
            left = [
                s for s in subjects if s not in taken and not generator.has(s[1], "new-process")
            ]
            subjects = [subject for subject in left if subject[1].plain][: count // 4]
            subjects += [subject for subject in left if not subject[1].plain][: count * 3 // 4]
            taken += subjects
        if other == way:
            return list(itertools.islice(itertools.cycle(subjects), CAMPAIGN or len(subjects)))


def check_all(jobs, way, env):
    count = len(os.sched_getaffinity(0)) if CAMPAIGN else 1
    idle = queue.SimpleQueue()
    for _ in range(count):
        idle.put(Checker(jobs, way, env))

    def check(index, subject):
        checker = idle.get()
        try:
            return checker.check(index, subject)
        finally:
            idle.put(checker)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(check, itertools.count(), subjects_for(way)))


@pytest.mark.parametrize("way", WAYS)
def test_each_job_of_a_pair_gets_what_stock_gives_it(jobs, sandbox, way):
    daemon = daemon_that_may_run_no_triton(sandbox) if way == "3.6-claim" else nullcontext({})
    with daemon as env:
        verdicts = check_all(jobs, way, env)
        compiles = sandbox.stats(env | {"CUBIND_TOKEN_FILE": None})["compiles"]

    faulty = [verdict for verdict in verdicts if verdict.faults]
    telling = sum(verdict.stock_differs for verdict in verdicts)
    plain = sum(verdict.pair.is_plain for verdict in verdicts)
    distinct = len({str(verdict.pair) for verdict in verdicts})
    print(
        f"\n{way}, seed {SEED}: {len(verdicts)} pairs, {distinct} distinct, {plain} plain; "
        f"stock's results differ in {telling}, and cubind is at fault in {len(faulty)}"
    )
    for verdict in faulty:
        print(f"{verdict.pair.name}: {verdict.faults[0].splitlines()[0]}")
    if faulty:
        reports = [f"{verdict.pair}\n{verdict.faults[0]}" for verdict in faulty[:MOST_REPORTS]]
        pytest.fail("\n\n".join(reports), pytrace=False)
    assert min(telling, distinct) >= 0.9 * len(verdicts)
    assert plain > 0
    assert (compiles > 0) == way.endswith("daemon")
