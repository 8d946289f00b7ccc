"""The Triton and auto engines, as any gRPC client sees them."""

import json
import sys

import pytest
from service_rig import ENGINES, kernel
from stock_client import enum_name, failure, origin

TRITON = ENGINES["triton"]


def test_what_changes_code_changes_the_key(client):
    requests = [
        {},
        {"arch": "sm_80"},
        {"arch": "gfx942"},
        {"options": {"num_warps": 8}},
        {"knobs": {"DISABLE_LLVM_OPT": "1"}},
        {"disable_line_info": True},
        {"keep_source_paths": True},
        {"kind": "INPUT_KIND_SOURCE"},
        {"engine": "ENGINE_NATIVE"},
    ]
    assert {origin(client.compile(kernel(), **TRITON | each)) for each in requests} == {"compiled"}
    same = [
        {"arch": "sm_90"},
        {"options": {"num_warps": 4}},
        {"knobs": {"DISABLE_LLVM_OPT": "True"}},
        {"knobs": {"TRITON_DISABLE_LINE_INFO": "on"}},
    ]
    for each in same:
        assert origin(client.compile(kernel(), **TRITON | each)) == "memory", each
    assert origin(client.compile(kernel(file="other.py"), **TRITON)) == "memory"


def test_bad_requests_get_their_cause_and_leave_the_worker_well(client):
    cases = [
        ({"ir": "module {}"}, "invalid_ir: the module has no public tt.func"),
        ({"kind": "INPUT_KIND_TTGIR"}, "invalid_ir: a ttgir module needs"),
        ({"kind": "INPUT_KIND_PTX"}, "unsupported: the Triton engine reads"),
        ({"arch": "volta"}, 'invalid_option: unknown arch "volta"'),
        ({"options": {"num_warps": 3}}, "invalid_option: Triton refuses the options: num_warps"),
        ({"options": {"warps": 4}}, 'invalid_option: unknown option "warps"'),
        ({"options": {"ir_override": "/etc/passwd"}}, "unsupported: ir_override must be unset"),
        ({"options": {"ptx_options": "--no-such-flag"}}, "assembler: "),
        ({"options": {"ptx_options": "-O1 -optf f"}}, 'invalid_option: ptx_options: "-optf" is'),
        ({"options": {"ptx_options": "--options-file=f"}}, "invalid_option: ptx_options: "),
        ({"knobs": {"LD_PRELOAD": "x"}}, 'unsupported: "LD_PRELOAD" is no knob'),
        ({"knobs": {"MLIR_DUMP_PATH": "x"}}, 'unsupported: "MLIR_DUMP_PATH" is no knob'),
        ({"triton": {"python": "python"}}, "invalid_option: triton.python"),
        ({"triton": {"python": "/bin/false"}}, "toolchain: there is no Triton to run; /bin/false"),
        ({"triton": {"fingerprint": "abc"}}, "invalid_option: triton.fingerprint must be"),
        ({"triton": {"python": sys.executable, "fingerprint": "0" * 64}}, "toolchain: "),
    ]
    for fields, expected in cases:
        assert failure(client.compile(**{"ir": kernel()} | TRITON | fields)).startswith(expected)
    broken = client.compile(kernel().replace("tt.store", "tt.stroe"), **TRITON)
    assert "tt.stroe" in failure(broken) and broken.failure.cause.line == 4
    assert origin(client.compile(kernel(), **TRITON)) == "compiled"


def test_over_tcp_only_a_configured_triton_runs(launch):
    bare = launch(name="bare", listen="127.0.0.1:0").connect()
    assert "only the daemon's own user" in failure(bare.compile(kernel(), **TRITON))
    configured = launch("--triton-python", sys.executable, listen="127.0.0.1:0").connect()
    assert origin(configured.compile(kernel(), engine="ENGINE_TRITON")) == "compiled"


@pytest.mark.parametrize(
    "fields, engine, counter",
    [
        ({}, "native", None),
        ({"arch": "sm_90"}, "native", None),
        ({"arch": "sm_120f", "prefer_native": True}, "native", None),
        ({"arch": "sm_80", "prefer_native": True}, "native", None),
        ({"arch": "sm_80"}, "triton", "unmeasured"),
        ({"options": {"num_ctas": 2}}, "native", None),
        ({"knobs": {"DISABLE_LLVM_OPT": "1"}}, "triton", "unsupported"),
    ],
)
def test_auto_says_which_engine_ran_and_counts_why(client, fields, engine, counter):
    for _ in "miss", "hit":
        reply = client.compile(kernel(), **TRITON | {"engine": "ENGINE_AUTO"} | fields).kernel
        assert enum_name(reply, "engine") == f"ENGINE_{engine.upper()}"
        assert json.loads(reply.metadata_json)["engine"] == engine
        assert bool(reply.fallback_cause) == bool(counter)
    counted = {field.name: value for field, value in client.stats().ListFields()}
    fallbacks = {name: value for name, value in counted.items() if name.startswith("fallbacks_")}
    assert fallbacks == ({f"fallbacks_{counter}": 1} if counter else {})
    assert counted["compiles"] == 1
