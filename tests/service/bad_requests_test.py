"""A bad request gets a typed failure, the daemon lives, and nothing is cached."""

import grpc
from service_rig import kernel
from stock_client import failure, origin

MIB = 2**20


def test_bad_fields_are_refused_without_a_worker(client):
    cases = [
        ({"ir": kernel().encode("utf-16")}, "invalid_ir: the IR is UTF-16"),
        ({"ir": b"\x7fELF\x02\x01\x01\0"}, "invalid_ir: the IR is binary"),
        ({"ir": b" " * (64 * MIB + 1)}, "limit_exceeded: the IR has 67108865 bytes"),
        ({"arch": "sm_61"}, 'invalid_option: unknown arch "sm_61"; the choices are sm_75, '),
        ({"arch": ""}, "invalid_option: no arch is given"),
        ({"kind": 0}, "invalid_option: the request does not say what kind"),
        ({"kind": "INPUT_KIND_TTGIR"}, "unsupported: the native engine reads Triton's source"),
        ({"engine": "ENGINE_TRITON"}, "toolchain: there is no Triton to run"),
        ({"emit": ["sass"]}, 'invalid_option: unknown stage "sass"'),
        ({"options": {"num_warps": 3}}, "invalid_option: num_warps must be a power of two"),
        ({"options": {"num_ctas": 3}}, "invalid_option: num_ctas must be a power of two"),
        ({"options": {"é\n": 2}}, 'invalid_option: unknown option "é\\n"'),
        ({"metadata_json": '{"num_warps": '}, "invalid_option: the metadata is not valid JSON"),
        ({"metadata_json": "[4]"}, "invalid_option: the metadata is not a JSON object"),
        ({"ptxas_path": "/no/such/ptxas"}, "toolchain: ptxas is unusable: cannot find /no/such"),
    ]
    for fields, expected in cases:
        assert failure(client.compile(**{"ir": kernel()} | fields)).startswith(expected)
    assert client.counts() == {"requests": len(cases), "errors": len(cases)}


def test_bad_ir_fails_each_time_with_its_line(client):
    cases = [
        (kernel().replace("tt.store", "tt.stroe"), "invalid_ir", 4),
        (kernel().replace("tt.store", "tt.stroe").replace("\n", "\r\n"), "invalid_ir", 4),
        (kernel()[: kernel().index(", %value")], "invalid_ir", 4),
        ("\n" + "module {" * 100_000, "limit_exceeded", 2),
    ]
    for ir, kind, line in cases * 2:
        reply = client.compile(ir)
        assert failure(reply).startswith(kind)
        assert reply.failure.cause.line == line
    assert failure(client.compile("")).startswith("invalid_ir")
    total = 2 * len(cases) + 1
    assert client.counts() == {"requests": total, "compiles": total, "errors": total}
    assert client.stats().cache_entries == 0


def test_ir_at_the_size_limit_compiles(client):
    assert origin(client.compile(kernel().ljust(64 * MIB))) == "compiled"


def test_an_assemblers_failure_keeps_its_log(client, gate):
    gate.rewrite(r"printf 'out of caf\351'; exit 255")
    reply = client.compile(kernel(), ptxas_path=gate.path)
    assert failure(reply).startswith("assembler")
    assert "out of caf" in failure(reply)


def test_a_message_that_is_no_request_is_a_grpc_error(client):
    call = client.channel.unary_unary("/cubind.v1.Compiler/Compile").future(b"\xff\xff\xff")
    assert isinstance(call.exception(), grpc.RpcError)
    assert origin(client.compile(kernel())) == "compiled"
