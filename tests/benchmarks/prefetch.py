"""A job that asks for its kernels in turn from a distant tier, on a fresh node and a warm one."""

import argparse
import contextlib
import os
import statistics
import time
from pathlib import Path

from library.binding import Library
from library.support import named
from s3_rig import BUCKET, Relay, S3Server, aws_variables
from sandbox import Sandbox, wait_until
from valkey_rig import SlowLink, Valkey


def run_job(node, env, kernels):
    """Returns the seconds, without the start of a new daemon, and that daemon's counters."""
    env = env | {"CUBIND_REMOTE_KEY": "a-key-of-sixteen-or-more"}
    env["CUBIND_REMOTE_TIMEOUT"] = os.environ.get("CUBIND_REMOTE_TIMEOUT")
    node.run("cache", "ls", "0" * 64, env=env)  # This starts the daemon.
    os.environ["CUBIND_RUNTIME_DIR"] = str(node.runtime)
    with Library(node.prefix).client(cache_dir=node.cache) as client:
        began = time.perf_counter()
        for number in range(kernels):
            client.compile(named(f"kernel_{number}"))
        seconds = time.perf_counter() - began
    wait_until(lambda: node.stats()["remote_backlog"] == 0, "the uploads")
    stats = node.stats()
    node.run("stop")
    return seconds, stats


def measure(prefix, name, near, far, kernels, rounds):
    """`near` and `far` are variables that name the tier, without the delay and with it."""
    with Sandbox(prefix) as first:
        run_job(first, near, kernels)
    fresh, warm = [], []
    for _ in range(rounds):
        with Sandbox(prefix) as node:
            seconds, stats = run_job(node, far, kernels)
            assert stats["remote_hits"] == kernels, stats
            fresh.append(seconds)
            warm.append(run_job(node, far, kernels)[0])
    with Sandbox(prefix) as node:
        without = run_job(node, far | {"CUBIND_REMOTE_PREFETCH": 0}, kernels)[0]
    fresh, warm = statistics.median(fresh), statistics.median(warm)
    print(
        f"| {name} | {warm:.2f} | {fresh:.2f} | {without:.2f} | {1.5 * warm + 1:.2f} |", flush=True
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.prefetch", description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path, help="a tree from ./dev install")
    parser.add_argument("--kernels", type=int, default=500)
    parser.add_argument("--delay", metavar="MS", type=float, default=50)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    prefix, delay = arguments.prefix.resolve(), arguments.delay / 1e3
    sizes = arguments.kernels, arguments.rounds

    print("| Seconds | A warm node | A fresh one | The same without prefetching | 1.5 x warm + 1 |")
    print("| --- | --- | --- | --- | --- |")
    with Sandbox(prefix) as scratch, contextlib.ExitStack() as stack:

        def started(server):
            return stack.enter_context(contextlib.closing(server))

        valkey = started(Valkey(scratch.root / "valkey"))
        link = started(SlowLink(valkey, delay))
        measure(
            prefix, "Valkey", {"CUBIND_REMOTE": valkey.url}, {"CUBIND_REMOTE": link.url}, *sizes
        )

        s3 = started(S3Server(scratch.root / "s3"))
        relay = started(Relay(s3, delay))
        url = {"CUBIND_REMOTE": f"s3://{BUCKET}/prefetch"}
        near, far = (url | aws_variables(each.endpoint) for each in (s3, relay))
        measure(prefix, "S3", near, far, *sizes)


if __name__ == "__main__":
    main()
