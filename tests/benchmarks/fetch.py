"""A fresh node that fetches a corpus from a warm tier, beside one that compiles it."""

import argparse
import contextlib
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandbox import Sandbox, wait_until
from valkey_rig import SlowLink, Valkey

KEY = "a-key-of-sixteen-or-more"


def run_node(prefix, corpus, url, *flags):
    """The seconds that `cubind compile` takes, with the daemon's start; and the daemon's counts."""
    env = {"CUBIND_REMOTE": url, "CUBIND_REMOTE_KEY": KEY}
    env["CUBIND_REMOTE_TIMEOUT"] = os.environ.get("CUBIND_REMOTE_TIMEOUT")
    with Sandbox(prefix) as node:
        began = time.perf_counter()
        node.run("compile", corpus, "--arch", "sm_90a", "-o", "out", *flags, env=env, check=False)
        seconds = time.perf_counter() - began
        wait_until(lambda: node.stats()["remote_backlog"] == 0, "the uploads")
        return seconds, node.stats()


@contextlib.contextmanager
def load_on(valkey, rows, name, kernels):
    """Adds a row with what the server saw meanwhile, for each of that many kernels."""
    valkey("CONFIG", "RESETSTAT")
    before = valkey.info()
    yield
    after = valkey.info()

    def grown(*fields):
        return sum(float(after[field]) - float(before[field]) for field in fields) / kernels

    sent = grown("total_net_output_bytes") / 1e3
    rows.append(
        f"| {name} | {grown('total_commands_processed'):.2f} "
        f"| {grown('total_net_input_bytes') / 1e3:.1f} | {sent:.1f} "
        f"| {grown('used_cpu_sys', 'used_cpu_user') * 1e6:.0f} |"
    )


def keep_what_compiles(prefix, corpus, folder):
    """Links the kernels that compile into `folder`. The others would fail again on every node."""
    with Sandbox(prefix) as node:
        node.run("compile", corpus, "--from", "ttir", "--arch", "sm_90a", "-o", "out", check=False)
        for cubin in (node.root / "out").rglob("*.cubin"):
            stem = cubin.relative_to(node.root / "out")
            (folder / stem).parent.mkdir(parents=True, exist_ok=True)
            for path in stem.with_suffix(".ttir"), stem.with_suffix(".json"):
                if (corpus / path).exists():
                    (folder / path).symlink_to(corpus / path)
        return node.stats()["cache_entries"]


def measure(prefix, corpus, kernels, valkey, rounds, nodes):
    loads = []
    with load_on(valkey, loads, "Compiling alone, and uploading", kernels):
        run_node(prefix, corpus, valkey.url)
    print(f"{kernels} kernels take {int(valkey.info()['used_memory_dataset']) / 1e6:.1f} MB there.")
    with load_on(valkey, loads, "Fetching", kernels):
        run_node(prefix, corpus, valkey.url)

    with contextlib.closing(SlowLink(valkey, 0.001)) as distant:
        ways = {
            "Compiling, with no tier": None,
            "Fetching": valkey.url,
            "Fetching, with 1 ms more": distant.url,
        }
        times = {name: [] for name in ways}
        for _ in range(rounds):
            for name, url in ways.items():
                seconds, stats = run_node(prefix, corpus, url)
                assert stats["remote_hits" if url else "compiles"] == kernels, stats
                times[name].append(seconds)
    print("\n| A fresh node | Seconds | Times faster |\n| --- | --- | --- |")
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, seconds in medians.items():
        print(f"| {name} | {seconds:.2f} | {medians['Compiling, with no tier'] / seconds:.1f} |")

    valkey("FLUSHALL")
    with (
        load_on(valkey, loads, f"One of {nodes} cold nodes", kernels * nodes),
        ThreadPoolExecutor(nodes) as pool,
    ):
        together = list(pool.map(lambda _: run_node(prefix, corpus, valkey.url)[1], range(nodes)))
    print(f"\n{nodes} cold nodes compiled", " + ".join(str(each["compiles"]) for each in together))
    print("\n| For each kernel | Commands | kB to the tier | kB from it | Its CPU, us |")
    print("| --- | --- | --- | --- | --- |", *loads, sep="\n")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fetch", description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument("corpus", metavar="CORPUS", type=Path, help="a folder of .ttir files")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--nodes", type=int, default=8, help="how many start together")
    arguments = parser.parse_args()
    prefix = arguments.prefix.resolve()
    with Sandbox(prefix) as scratch, contextlib.closing(Valkey(scratch.root / "valkey")) as valkey:
        kernels = keep_what_compiles(prefix, arguments.corpus.resolve(), scratch.home)
        if not kernels:
            parser.error(f"cubind compiles no .ttir file in {arguments.corpus}")
        measure(prefix, scratch.home, kernels, valkey, arguments.rounds, arguments.nodes)


if __name__ == "__main__":
    main()
