"""The three kinds of shared tier behind one interface, for the contract's tests and benchmarks.

Each has `env`, which points a daemon at it, and `sicken(state, delay)`, which changes `env` to
lead to a tier that is "down", "frozen", "slow" or "refusing". `closing(thing)` must return the
thing, and close it later.
"""

import os
import socket
import threading
import uuid

from s3_rig import BUCKET, Relay, aws_variables, error
from stalled_storage import StalledStorage
from valkey_rig import HOST, SlowLink, Valkey

SICK_STATES = ["down", "frozen", "slow", "refusing"]
FOR_EVER = 3600


def closed_port(closing):
    unheard = closing(socket.socket())
    unheard.bind((HOST, 0))
    return unheard.getsockname()[1]


class ValkeyTier:
    def __init__(self, sandbox, closing):
        self._closing = closing
        self.server = closing(Valkey(sandbox.root / "valkey-tier"))
        self.env = {"CUBIND_REMOTE": self.server.url}

    def names(self):
        """Those of entries and leases."""
        return self.server("KEYS", "cubind:*")

    def read(self, key):
        return self.server("GET", self.server.name_of(key))

    def write(self, key, data):
        self.server("SET", self.server.name_of(key), data)

    def sicken(self, state, delay=0):
        if state == "down":
            self.env["CUBIND_REMOTE"] = f"redis://{HOST}:{closed_port(self._closing)}"
        elif state == "refusing":
            self.server("ACL", "SETUSER", "default", "-@all")
        else:
            link = SlowLink(self.server, delay if state == "slow" else FOR_EVER)
            self.env["CUBIND_REMOTE"] = self._closing(link).url


class S3Tier:
    """A prefix of its own on `server`."""

    def __init__(self, server, closing):
        self.server, self._closing = server, closing
        self.prefix = f"{uuid.uuid4()}/kernels"
        self.env = {"CUBIND_REMOTE": f"s3://{BUCKET}/{self.prefix}"}
        self.env |= aws_variables(server.endpoint)

    def names(self):
        return self.server.names(f"{self.prefix}/")

    def name_of(self, key):
        [name] = [name for name in self.names() if name.endswith(f"/{key}.entry")]
        return name

    def read(self, key):
        return self.server.get(self.name_of(key))

    def write(self, key, data):
        self.server.put(self.name_of(key), data)

    def relay(self, delay=0, **options):
        """Daemons that get `env` from now on call through the relay that this returns."""
        relay = self._closing(Relay(self.server, delay, **options))
        self.env["AWS_ENDPOINT_URL"] = relay.endpoint
        return relay

    def sicken(self, state, delay=0):
        if state == "down":
            self.env["AWS_ENDPOINT_URL"] = f"http://{HOST}:{closed_port(self._closing)}"
        elif state == "refusing":
            self.relay().handle = lambda call: error(503, "SlowDown")
        else:
            self.relay(delay if state == "slow" else FOR_EVER)


class DirectoryTier:
    def __init__(self, sandbox, closing):
        self._sandbox, self._closing = sandbox, closing
        self.path = sandbox.root / "shared tier"
        self.env = {"CUBIND_REMOTE": f"file://{self.path}"}

    def names(self):
        return [str(path) for path in self.path.glob("*/*/[!.]*")]

    def path_of(self, key):
        [path] = self.path.glob(f"*/*/{key}.entry")
        return path

    def read(self, key):
        return self.path_of(key).read_bytes()

    def write(self, key, data):
        self.path_of(key).write_bytes(data)

    def stall(self):
        """Daemons that get `env` from now on block in the tier once the result's `begin` is run."""
        storage = StalledStorage(self._sandbox)
        self.env |= storage.env
        return storage

    def sicken(self, state, delay=0):
        if state == "down":
            self.path.symlink_to(self._sandbox.root / "unmounted/tier")
        elif state == "refusing":
            self.path.write_text("Not a folder, so that not even root can use it.")
        else:
            storage = self.stall()
            storage.begin("open", self.path)
            if state == "slow":
                self._closing(Trickle(storage, delay))


class Trickle:
    """Lets stalled operations go on once in every `delay` seconds."""

    def __init__(self, storage, delay):
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(storage.folder / "fifo", delay))
        self._thread.start()

    def _run(self, fifo, delay):
        while not self._closed.wait(delay):
            os.close(os.open(fifo, os.O_RDWR))

    def close(self):
        self._closed.set()
        self._thread.join()
