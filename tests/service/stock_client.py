"""Python's own gRPC library as a client. It learns the messages from the daemon, by reflection."""

import json

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from sandbox import TIMEOUT_SECONDS, wait_until

SERVICE = "cubind.v1.Compiler"


def enum_name(message, field):
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    return values[getattr(message, field)].name


def origin(reply):
    """Where the reply's kernel came from, such as "memory"."""
    assert reply.kernel.binary.startswith(b"\x7fELF"), reply.failure
    return enum_name(reply, "origin").removeprefix("ORIGIN_").lower()


def failure(reply):
    """Such as "invalid_ir: expected a type"."""
    assert reply.HasField("failure")
    kind = enum_name(reply.failure, "kind").removeprefix("KIND_").lower()
    return f"{kind}: {reply.failure.cause.message}"


def refusal(call):
    """Such as "permission_denied: ...", for the future of a call that gets a gRPC error."""
    error = call.exception()
    assert error, call.result()
    return f"{error.code().name.lower()}: {error.details()}"


class Client:
    """One connection."""

    def __init__(self, address, options=(), headers=None, tls=None):
        """`tls` is gRPC's channel credentials."""
        own_connection = ("grpc.use_local_subchannel_pool", 1)
        no_proxy = ("grpc.enable_http_proxy", 0)
        options = [own_connection, no_proxy, *options]
        if tls:
            self.channel = grpc.secure_channel(address, tls, options)
        else:
            self.channel = grpc.insecure_channel(address, options)
        self.headers = list((headers or {}).items())
        self.reflection = ProtoReflectionDescriptorDatabase(self.channel)
        self.service = descriptor_pool.DescriptorPool(self.reflection).FindServiceByName(SERVICE)
        # GetMessageClass makes a missing class without a lock, and tests call from many threads.
        self._messages = {
            method.name: [*map(GetMessageClass, (method.input_type, method.output_type))]
            for method in self.service.methods
        }

    def _stub(self, kind, method):
        request, response = self._messages[method]
        return kind(f"/{SERVICE}/{method}", request.SerializeToString, response.FromString), request

    def start(self, method, **fields):
        """Begins a call, and returns its future."""
        call, request = self._stub(self.channel.unary_unary, method)
        return call.future(request(**fields), timeout=TIMEOUT_SECONDS, metadata=self.headers)

    def claim(self, key, **fields):
        """Begins the call, and returns its stream of replies."""
        call, request = self._stub(self.channel.unary_stream, "Claim")
        return call(request(key=key, **fields), timeout=TIMEOUT_SECONDS, metadata=self.headers)

    def call(self, method, **fields):
        return self.start(method, **fields).result()

    def start_compile(self, ir, options=None, **fields):
        defaults = {"kind": "INPUT_KIND_TTIR", "arch": "sm_90a"}
        options = {name: json.dumps(value) for name, value in (options or {}).items()}
        ir = ir.encode() if isinstance(ir, str) else ir
        return self.start("Compile", ir=ir, options=options, **defaults | fields)

    def compile(self, ir, options=None, **fields):
        return self.start_compile(ir, options, **fields).result()

    def stats(self):
        return self.call("Stats")

    def counts(self):
        """The request counters that are not zero."""
        stats = self.stats()
        names = "requests", "hits", "joined", "remote_hits", "compiles", "errors", "cache_errors"
        return {name: getattr(stats, name) for name in names if getattr(stats, name)}

    def upload(self, ir, **fields):
        """Compiles, and waits until the shared tier has the result."""
        reply = self.compile(ir, **fields)
        self.wait_for("remote_backlog", 0)
        return reply

    def wait_for(self, counter, value):
        wait_until(lambda: getattr(self.stats(), counter) == value, f"{counter} to be {value}")
