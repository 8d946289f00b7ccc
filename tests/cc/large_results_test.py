"""Results that are larger than an entry of the shared tier may be."""

import random
import subprocess

import pytest
from builds_rig import locked, tier_of


@pytest.fixture
def command(sandbox):
    """Links 20 MB that do not compress."""
    (sandbox.root / "noise").write_bytes(random.Random(0).randbytes(20_000_000))
    source = sandbox.root / "noise.s"
    source.write_text(f'.globl noise\nnoise: .incbin "{sandbox.root}/noise"\n')
    gcc = locked("bin/gcc")
    library = sandbox.root / "libnoise.a"
    subprocess.run([gcc, "-c", "-Wa,--noexecstack", source, "-o", library], check=True)
    return [gcc, "a.c", "-shared", "-fPIC", f"-L{sandbox.root}", "-lnoise"]


def test_a_large_result_reaches_another_node(checkout, command, launch, valkey):
    tree = checkout({"a.c": "int x;\n"})
    nodes = [launch(name=name, env=tier_of(valkey), alone=True) for name in ("left", "right")]
    outcomes = [tree.check(*command, env={"CUBIND_ADDRESS": node.address()}) for node in nodes]
    assert outcomes == ["stored", "hit"]


def test_a_result_that_has_lost_a_part_is_built_once_more(sandbox, cubind, checkout, command):
    tree = checkout({"a.c": "int x;\n"})
    assert tree.check(*command) == "stored"
    cubind("stop")
    max(sandbox.cache.rglob("*"), key=lambda path: path.stat().st_size).unlink()
    assert [tree.check(*command) for _ in range(2)] == ["stored", "hit"]
