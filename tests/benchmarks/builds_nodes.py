"""A node that builds with the compiler alone, or through cubind, ccache or sccache."""

import contextlib
import functools
import itertools
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from benchmarks.builds_watch import NODE_VARIABLE
from sandbox import Sandbox, wait_until
from valkey_rig import Valkey

ALONE, CUBIND = "alone", "cubind"
SIDES = (ALONE, CUBIND, "ccache", "sccache")
# The budget of each daemon in a cluster. Two nodes share this machine.
WORKERS = max(1, len(os.sched_getaffinity(0)) // 2)
BUDGET_MEGABYTES = 8000


class Cluster(contextlib.ExitStack):
    """The nodes of one side, and the Valkey that they may share. Closing it stops them all."""

    def __init__(self, prefix: Path, side: str, search_path: str) -> None:
        super().__init__()
        self.side, self.search_path = side, search_path
        self.sandbox = self.enter_context(Sandbox(prefix))
        self._numbers = itertools.count()

    @functools.cached_property
    def valkey(self) -> Valkey:
        return self.enter_context(contextlib.closing(Valkey(self.sandbox.root / "valkey")))

    def new_folder(self, kind: str) -> Path:
        folder = self.sandbox.root / f"{kind}{next(self._numbers)}"
        folder.mkdir()
        return folder


class Node:
    """It starts with an empty cache. `launcher` goes before a compiler, and `runner` a job."""

    def __init__(self, cluster: Cluster, shares: bool = False) -> None:
        self.cluster, self.side = cluster, cluster.side
        self.folder = cluster.new_folder("node")
        self.env = cluster.sandbox.environment(
            {"PATH": cluster.search_path, NODE_VARIABLE: self.folder}
        )
        self.launcher: list[str] = []
        self.runner: list[str] = []
        remote = cluster.valkey.url if shares and self.side != ALONE else None
        if self.side == CUBIND:
            self._start_daemon(remote)
        elif self.side == "ccache":
            self.launcher = [shutil.which("ccache")]
            self.env |= {"CCACHE_DIR": str(self.folder), "CCACHE_REMOTE_STORAGE": remote or ""}
            # By default, FlashInfer's ranks miss because their working directories differ.
            self.env["CCACHE_NOHASHDIR"] = "1"
        elif self.side == "sccache":
            self._start_sccache(remote)

    def wrap(self, compiler: str) -> Path:
        """A script for packages that take only a compiler's path. It is in a toolkit's bin/."""
        real = Path(shutil.which(compiler, path=self.cluster.search_path) or compiler)
        script = self.folder / compiler / "bin" / compiler
        if not script.exists():
            script.parent.mkdir(parents=True)
            script.write_text(f'#!/bin/sh\nexec {shlex.join([*self.launcher, str(real)])} "$@"\n')
            script.chmod(0o755)
            for name in ("include", "lib64"):
                (script.parents[1] / name).symlink_to(real.parents[1] / name)
        return script

    def _start_daemon(self, remote: str | None) -> None:
        sandbox = self.cluster.sandbox
        settings = {
            "CUBIND_REMOTE": remote,
            "CUBIND_REMOTE_KEY": "0123456789abcdef" * 2,
            "CUBIND_TENANT": "benchmark",
            "CUBIND_WORKER_MEMORY_BUDGET": f"{BUDGET_MEGABYTES}MB",
        }
        flags, env = (["--workers", WORKERS], settings) if remote else ([], {})
        env["CUBIND_CACHE_DIR"] = self.folder / "cache"
        socket = self.folder / "socket"
        with (self.folder / "log").open("w") as log:
            daemon = sandbox.start(
                "serve", "--listen", f"unix:{socket}", *flags, env=env, stderr=log
            )
        self.cluster.callback(daemon.wait)
        self.cluster.callback(daemon.terminate)
        self.env["CUBIND_ADDRESS"] = f"unix:{socket}"
        wait_until(socket.exists, "the daemon to listen")
        self.launcher = [str(sandbox.command), "cc"]
        self.runner = [str(sandbox.command), "run", "--"]

    def _start_sccache(self, remote: str | None) -> None:
        self.launcher = [shutil.which("sccache")]
        self.env |= {
            "SCCACHE_SERVER_UDS": str(self.folder / "socket"),
            "SCCACHE_IDLE_TIMEOUT": "0",
            **({"SCCACHE_REDIS_ENDPOINT": remote} if remote else {"SCCACHE_DIR": str(self.folder)}),
        }
        tell = functools.partial(subprocess.run, env=self.env, stdout=subprocess.DEVNULL)
        tell([*self.launcher, "--start-server"], check=True, stderr=subprocess.DEVNULL)
        self.cluster.callback(tell, [*self.launcher, "--stop-server"])
