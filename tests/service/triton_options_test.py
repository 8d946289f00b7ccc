"""The options table, held against Triton itself."""

import json

import pytest
import triton
from service_rig import kernel
from stock_client import origin
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend


@pytest.mark.parametrize(
    ("capability", "arch"),
    [(75, "sm_75"), (80, "sm_80"), (89, "sm_89"), (90, "sm_90a"), (120, "sm_120a")],
)
def test_the_defaults_are_tritons(client, capability, arch):
    options = make_backend(GPUTarget("cuda", capability, 32)).parse_options({})
    tritons = json.loads(json.dumps(vars(options)))
    reply = client.compile(kernel(), arch=arch)
    ours = json.loads(reply.kernel.metadata_json)
    # Libraries travel by content, and Triton's name for a target drops the "a".
    assert {name: ours[name] for name in tritons} == tritons | {"arch": arch, "extern_libs": None}
    assert client.compile(kernel(), tritons, arch="").key == reply.key


def test_tritons_own_metadata_file_supplies_the_options(client, sandbox, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(sandbox.root / "triton"))
    source = sandbox.root / "fill.ttir"
    source.write_text(kernel())
    options = {"num_warps": 2, "maxnreg": 64, "launch_pdl": True}
    triton.compile(str(source), GPUTarget("cuda", 90, 32), options)
    [file] = sandbox.root.glob("triton/*/[!_]*fill.json")
    tritons = json.loads(file.read_text())

    reply = client.compile(kernel(), arch="", metadata_json=file.read_text(), emit=["ptx"])
    ours = json.loads(reply.kernel.metadata_json)
    for name in [*options, "name", "shared", "target"]:
        assert ours[name] == tritons[name]
    assert ours["n_regs"] > 0
    assert b".maxnreg 64" in reply.kernel.stages[3].text
    assert origin(client.compile(kernel(), metadata_json=reply.kernel.metadata_json)) == "memory"
