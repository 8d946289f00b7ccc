"""Real valkey-server processes on loopback, and a link that can be made slow."""

import contextlib
import queue
import random
import socket
import subprocess
import threading
import time

from sandbox import wait_until

HOST = "127.0.0.1"


class ServerError(Exception):
    pass


def read_reply(stream):
    line = stream.readline()
    if not line:
        raise ConnectionError
    kind, rest = line[:1], line[1:-2]
    if kind == b"-":
        raise ServerError(rest.decode())
    if kind == b"+":
        return rest
    if (number := int(rest)) < 0 and kind != b":":
        return None
    if kind == b"*":
        return [read_reply(stream) for _ in range(number)]
    return stream.read(number + 2)[:-2] if kind == b"$" else number


class Valkey:
    """`config` may name {port} and {other_port}, which are chosen here."""

    def __init__(self, folder, config="port {port}", flags=()):
        self.folder, self._flags = folder, flags
        folder.mkdir()
        # Below the ports of outgoing connections. One that is taken costs another try.
        for _ in range(20):
            self.port, self.other_port = random.SystemRandom().sample(range(10000, 32000), 2)
            text = config.format(port=self.port, other_port=self.other_port)
            (folder / "config").write_text(f'bind {HOST}\nsave ""\nunixsocket socket\n{text}\n')
            if self.start():
                break
        else:
            raise AssertionError((folder / "log").read_text())
        self.address = f"{HOST}:{self.port}"
        self.url = f"redis://{self.address}"

    def start(self):
        """Also after `close`, on the same port. Returns whether it came up."""
        log = self.folder / "log"
        with log.open("w") as output:
            command = ["valkey-server", "./config", *self._flags]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output)

        def is_ready():
            return any(sign in log.read_text() for sign in ("Ready to accept", "Sentinel ID"))

        wait_until(lambda: is_ready() or self.process.poll() is not None, "valkey to start")
        return self.process.poll() is None

    def __call__(self, *words):
        words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(60)
            link.connect(str(self.folder / "socket"))
            link.sendall(b"*%d\r\n" % len(words))
            link.sendall(b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words))
            with link.makefile("rb") as stream:
                return read_reply(stream)

    def info(self, *command):
        lines = self(*command or ["INFO", "everything"]).decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def name_of(self, key):
        """The name under which it holds a cache key."""
        [name] = self("KEYS", f"cubind:*:{key}")
        return name

    def close(self):
        self.process.kill()
        self.process.wait()


CLUSTER_NODE = """
port {port}
cluster-enabled yes
cluster-port {other_port}
repl-diskless-sync-delay 0
"""


def join_cluster(masters, replicas=()):
    """Gives each master an equal share of the slots, and the nth replica to the nth master."""
    nodes = [*masters, *replicas]
    for number, master in enumerate(masters):
        first, end = (16384 * n // len(masters) for n in (number, number + 1))
        master("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        master("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
    for number, node in enumerate(nodes):
        for peer in nodes[:number]:
            node("CLUSTER", "MEET", HOST, peer.port, peer.other_port)

    def all_see(sign, count):
        return all(node("CLUSTER", "NODES").count(sign) == count for node in nodes)

    wait_until(lambda: all_see(b"master", len(nodes)), "the nodes to meet")
    for master, replica in zip(masters, replicas, strict=False):
        replica("CLUSTER", "REPLICATE", master("CLUSTER", "MYID"))
        wait_until(lambda replica=replica: replica.info()["master_link_status"] == "up")
    wait_until(lambda: all_see(b"slave", len(replicas)), "the replicas to be known")
    wait_until(lambda: all(n.info("CLUSTER", "INFO")["cluster_state"] == "ok" for n in nodes))


class SlowLink:
    """Leads to a server, and holds each of its replies back for `delay` seconds.

    With a `rate`, it carries that many bytes a second each way.
    """

    def __init__(self, server, delay, rate=None):
        self.delay, self.rate = delay, rate
        self._sockets = [socket.create_server((HOST, 0))]
        self.url = f"redis://{HOST}:{self._sockets[0].getsockname()[1]}"
        self._spawn(self._accept, server.port)

    def _spawn(self, function, *arguments):
        def run():
            with contextlib.suppress(OSError):
                function(*arguments)

        threading.Thread(target=run, daemon=True).start()

    def _accept(self, port):
        while True:
            client, server = self._sockets[0].accept()[0], socket.create_connection((HOST, port))
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets.append(end)
            # Through a queue, so that replies overlap on their way as they do on a wire.
            replies = queue.SimpleQueue()
            self._spawn(self._pass_on, client, server)
            self._spawn(self._receive, server, replies)
            self._spawn(self._deliver, replies, client)

    def _read(self, source):
        data = source.recv(1 << 18)
        if self.rate:
            time.sleep(len(data) / self.rate)
        return data

    def _pass_on(self, source, target):
        while data := self._read(source):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)

    def _receive(self, source, replies):
        while data := self._read(source):
            replies.put((time.monotonic() + self.delay, data))
        replies.put(None)

    def _deliver(self, replies, target):
        for due, data in iter(replies.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)

    def close(self):
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
