"""What a shared tier that is down, frozen, slow or refusing costs, beside a daemon without one."""

import argparse
import contextlib
import os
import subprocess
import time
from pathlib import Path

from library.binding import Library
from library.support import named
from s3_rig import S3Server
from sandbox import Sandbox, wait_until
from tier_rig import DirectoryTier, S3Tier, ValkeyTier

STORES = ["Valkey", "S3", "Directory"]


def measure(prefix, env, count):
    """The seconds that a daemon with that tier loses on `count` compiles, and takes to stop."""
    with contextlib.ExitStack() as stack:
        clients, daemons = [], []
        for changes in env, None:
            node = stack.enter_context(Sandbox(prefix))
            daemons.append(node.start("serve", env=changes, stderr=subprocess.DEVNULL))
            wait_until(lambda node=node: list(node.runtime.rglob("*.sock")), "the daemon")
            os.environ["CUBIND_RUNTIME_DIR"] = str(node.runtime)
            clients.append(stack.enter_context(Library(prefix).client(cache_dir=node.cache)))
            assert clients[-1].pid() == daemons[-1].pid
        # The daemons alternate, so that a change in the machine's speed affects both equally.
        seconds = [0.0, 0.0]
        for number in range(count):
            for side, client in enumerate(clients):
                began = time.perf_counter()
                client.compile(named(f"kernel_{number}"))
                seconds[side] += time.perf_counter() - began
        began = time.perf_counter()
        daemons[0].terminate()
        daemons[0].wait()
        return *seconds, time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sick_tier", description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument("--compiles", type=int, default=100)
    parser.add_argument("--delays", metavar="MS", type=float, nargs="*", default=[20, 50, 100, 550])
    parser.add_argument("--stores", nargs="+", choices=STORES, default=STORES)
    arguments = parser.parse_args()
    prefix = arguments.prefix.resolve()
    states = [("Healthy", None, 0), ("Down", "down", 0), ("Refusing", "refusing", 0)]
    states += [(f"Slow by {delay:g} ms", "slow", delay / 1e3) for delay in arguments.delays]
    states += [("Frozen", "frozen", 0)]

    def cell(make_tier, state, delay):
        with contextlib.ExitStack() as stack:
            scratch = stack.enter_context(Sandbox(prefix))
            tier = make_tier(scratch, lambda thing: stack.enter_context(contextlib.closing(thing)))
            if state:
                tier.sicken(state, delay)
            ours, peer, stop = measure(prefix, tier.env, arguments.compiles)
            return f"{ours / peer:.2f}x, {ours - peer:.2f} s, {stop:.1f} s"

    print("The ratio to a daemon without a tier, the time lost, and the time to stop.\n")
    print(f"| The tier is | {' | '.join(arguments.stores)} |")
    print("| --- " * (1 + len(arguments.stores)) + "|")
    with Sandbox(prefix) as scratch, contextlib.ExitStack() as servers:
        makers = {"Valkey": ValkeyTier, "Directory": DirectoryTier}
        if "S3" in arguments.stores:
            s3 = servers.enter_context(contextlib.closing(S3Server(scratch.root / "s3")))
            makers["S3"] = lambda _, closing: S3Tier(s3, closing)
        kinds = [makers[name] for name in arguments.stores]
        for title, *state in states:
            print(f"| {title} | {' | '.join(cell(kind, *state) for kind in kinds)} |", flush=True)


if __name__ == "__main__":
    main()
