"""`cubind compile` on a cache folder exactly as stock Triton wrote it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

KEPT = ["name", "num_warps", "num_stages", "maxnreg", "enable_fp_fusion", "target"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("triton")
    script = Path(__file__).with_name("fill_triton_cache.py")
    env = {"PATH": os.defpath, "HOME": folder}
    subprocess.check_call([sys.executable, script], env=env)
    return folder / ".triton/cache"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stems(cache):
    return sorted(str(path.relative_to(cache).with_suffix("")) for path in cache.rglob("*.cubin"))


@pytest.mark.parametrize("flags", [[], ["--from", "ttir"]])
def test_each_kernel_keeps_its_options_and_its_target(work, cache, flags):
    before = contents(cache)
    result = work.run(cache, "-o", "out", *flags)
    assert result.stdout.startswith("3 kernels: ")
    assert work.cubins() == stems(cache)
    for stem in stems(cache):
        stock, ours = json.loads((cache / f"{stem}.json").read_text()), work.metadata(stem)
        assert [ours[key] for key in KEPT] == [stock[key] for key in KEPT]
    assert contents(cache) == before


def test_a_cache_from_another_machine_for_another_target(work, cache):
    moved = shutil.copytree(cache, work.root / "moved")
    for path in moved.rglob("*.json"):
        assert sys.prefix in path.read_text() or path.name.startswith("__grp__")
        path.write_text(path.read_text().replace(sys.prefix, "/no/such/environment"))
    work.run("moved", "--arch", "sm_120a", "-o", "out")
    assert [work.metadata(stem)["arch"] for stem in stems(cache)] == ["sm_120a"] * 3


def test_the_cache_is_no_place_for_the_outputs(work, cache):
    before = contents(cache)
    assert "would overwrite" in work.run(cache, "-o", cache, status=2).stderr
    assert contents(cache) == before
