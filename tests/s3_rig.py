"""A real S3 server (SeaweedFS) on loopback, and a relay that delays, refuses or alters calls."""

import contextlib
import dataclasses
import functools
import hashlib
import hmac
import http.client
import http.server
import json
import random
import re
import socket
import ssl
import subprocess
import threading
import time
from pathlib import Path
from urllib.parse import quote

from sandbox import wait_until

HERE = Path(__file__).resolve().parent
HOST = "127.0.0.1"
BUCKET = "kernels"
REGION = "us-east-1"
SECRET = "not-a-real-secret"
# Each user's name is also its access key.
USERS = {
    "admin": ["Admin", "Read", "Write", "List"],
    "writer": ["Read", "Write", "List"],
    "reader": ["Read", "List"],
}


@functools.cache
def weed():
    command = [HERE.parent / "dev", "conda-env", HERE / "s3_server.yml"]
    return Path(subprocess.check_output(command, text=True).strip(), "bin/weed")


def aws_variables(endpoint, user="writer"):
    """With these, a daemon asks no other host for a region or for credentials."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": user,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def signed_headers(method, target, host):
    """Signature Version 4 for the admin. `target` is quoted, and its query is sorted."""
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope = f"{now[:8]}/{REGION}/s3/aws4_request"
    headers = {"host": host, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
    path, _, query = target.partition("?")
    names = ";".join(headers)
    lines = [method, path, query, *map(":".join, headers.items()), "", names, "UNSIGNED-PAYLOAD"]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{SECRET}".encode()
    for step in *scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{digest}":
        key = hmac.digest(key, step.encode(), "sha256")
    fields = f"Credential=admin/{scope}, SignedHeaders={names}, Signature={key.hex()}"
    return headers | {"authorization": f"AWS4-HMAC-SHA256 {fields}"}


class S3Server:
    """Has the bucket BUCKET. It takes 15 s to start, so tests share one, under prefixes."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        identities = [
            {"name": name, "actions": actions}
            | {"credentials": [{"accessKey": name, "secretKey": SECRET}]}
            for name, actions in USERS.items()
        ]
        (folder / "users.json").write_text(json.dumps({"identities": identities}))
        # A port that is taken costs another try.
        if not any(self._start(folder / f"data{number}") for number in range(5)):
            raise AssertionError((folder / "log").read_text())

    def _start(self, data):
        data.mkdir()
        parts = ("s3", "master", "volume", "filer")
        flags = [f"-{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        # Below the ports of outgoing connections.
        self._ports = random.SystemRandom().sample(range(10000, 32000), len(flags))
        self.port = self._ports[0]
        self.endpoint = f"http://{HOST}:{self.port}"
        command = [weed(), "-logtostderr", "server", "-s3", f"-dir={data}"]
        command += [f"-ip={HOST}", f"-ip.bind={HOST}", f"-s3.ip.bind={HOST}", "-s3.port.iceberg=0"]
        command += [f"{flag}={port}" for flag, port in zip(flags, self._ports, strict=True)]
        command += ["-master.telemetry=false", "-master.peers=none", "-s3.iam=false"]
        command += ["-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0"]
        command += [f"-s3.config={self.folder}/users.json"]
        env = {"HOME": str(self.folder), "AWS_EC2_METADATA_DISABLED": "true"}
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=data, env=env, stdout=log, stderr=log)

        def stores():
            with contextlib.suppress(OSError):
                self.call("PUT", "")
                # A new server takes one write, and may then hold others back for 15 s.
                return all(self.call("PUT", f"/ready{n}", b"ready")[0] == 200 for n in range(2))

        try:
            wait_until(lambda: self.process.poll() is not None or stores(), "the S3 server")
        except BaseException:
            self.close()
            raise
        return self.process.poll() is None

    def call(self, method, path, body=None):
        """`path` is quoted, and follows the bucket's. Returns the status and the body."""
        target = f"/{BUCKET}{path}"
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=60)) as link:
            link.request(
                method, target, body, signed_headers(method, target, f"{HOST}:{self.port}")
            )
            reply = link.getresponse()
            return reply.status, reply.read()

    def get(self, name):
        status, body = self.call("GET", f"/{quote(name)}")
        assert status == 200, body
        return body

    def put(self, name, data):
        status, body = self.call("PUT", f"/{quote(name)}", data)
        assert status == 200, body

    def names(self, prefix):
        """The first thousand."""
        status, body = self.call("GET", f"?list-type=2&prefix={quote(prefix, safe='')}")
        assert status == 200, body
        return re.findall(r"<Key>(.*?)</Key>", body.decode())

    def close(self):
        self.process.kill()
        self.process.wait()
        for port in self._ports:
            for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                path.unlink()


@dataclasses.dataclass
class Call:
    method: str
    target: str
    headers: dict  # The names are in lower case.
    body: bytes

    def sign_again(self):
        """For a call that a test has changed. Its conditions are dropped."""
        self.headers = signed_headers(self.method, self.target, self.headers["host"])


def error(status, code):
    """A reply in S3's form."""
    return status, {}, f"<Error><Code>{code}</Code><Message>A test's.</Message></Error>".encode()


class Relay:
    """Leads to a server, and holds each call back for `delay` seconds. Calls overlap.

    `handle(call)` gives a reply's status, headers and body. A test may replace it, and call
    `forward`. `calls` lists each call's method and target. `tls` is a certificate and its key.
    """

    def __init__(self, server, delay=0, tls=None):
        self.delay, self.handle, self.calls = delay, self.forward, []
        self._port = server.port
        self._links = threading.local()
        self._closed = threading.Event()
        relay = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                relay._serve(self)

            do_PUT = do_DELETE = do_GET

            def log_message(self, *_):
                pass

            def handle(self):
                with contextlib.suppress(OSError):  # The daemon may have stopped waiting.
                    super().handle()
                if link := getattr(relay._links, "link", None):
                    link.close()

        class Server(http.server.ThreadingHTTPServer):
            request_queue_size = socket.SOMAXCONN

        self._server = Server((HOST, 0), Handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.endpoint = f"{'https' if tls else 'http'}://{HOST}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def forward(self, call):
        if not hasattr(self._links, "link"):
            self._links.link = http.client.HTTPConnection(HOST, self._port)
        self._links.link.request(call.method, call.target, call.body, call.headers)
        reply = self._links.link.getresponse()
        return reply.status, dict(reply.getheaders()), reply.read()

    def _serve(self, handler):
        headers = {name.lower(): value for name, value in handler.headers.items()}
        body = handler.rfile.read(int(headers.get("content-length", 0)))
        self.calls.append((handler.command, handler.path))
        if self._closed.wait(self.delay):
            raise ConnectionAbortedError
        status, headers, body = self.handle(Call(handler.command, handler.path, headers, body))
        handler.send_response_only(status)
        for name, value in headers.items():
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                handler.send_header(name, value)
        handler.send_header("Content-Length", str(len(body)))
        handler.end_headers()
        handler.wfile.write(body)

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
