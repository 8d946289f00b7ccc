"""Runs compiled kernels on the CPU and compares them with plain NumPy references.

Whatever a test leaves open (the form of the IR, the target, the warp count, alignment, memory
orders, data, whether Hopper uses wgmma and TMA, the blocks in a cluster) is drawn from its name and
CUBIND_TEST_SEED, so each seed tests other combinations. CUBIND_TEST_PROGRAMS sets the number of
random programs. CUBIND_TEST_CTAS=N uses clusters of N blocks wherever a test allows them.
CUBIND_TEST_GPU=1 runs the kernels on a real GPU instead.
"""

import os
import zlib

import cuda_device
import numpy as np
import pytest
from emulated_gpu import ARCHS, CLUSTER_ARCHS, WARP_COUNTS, Gpu

HOPPER = "sm_90a"
HOPPER_OPTIONS = ["enable_wgmma", "enable_tma"]
# One test in six runs in clusters, if its target has them.
CTA_SHARES = {1: 50 / 60, 2: 5 / 60, 4: 4 / 60, 8: 1 / 60}


@pytest.fixture
def rng(request):
    seed = int(os.environ.get("CUBIND_TEST_SEED", 0))
    return np.random.default_rng([seed, zlib.crc32(request.node.name.encode())])


@pytest.fixture(autouse=True)
def on_device(request):
    on_device = os.environ.get("CUBIND_TEST_GPU") == "1"
    if on_device and request.node.get_closest_marker("emulator"):
        pytest.skip("it needs the emulator")
    return on_device


@pytest.fixture
def gpu(session_sandbox, tmp_path, rng, on_device):
    archs = list(filter(cuda_device.can_run, ARCHS)) if on_device else ARCHS
    ctas = int(rng.spawn(1)[0].choice(list(CTA_SHARES), p=list(CTA_SHARES.values())))
    if "CUBIND_TEST_CTAS" in os.environ:
        ctas = int(os.environ["CUBIND_TEST_CTAS"])
        archs = [arch for arch in archs if ctas == 1 or arch in CLUSTER_ARCHS]
    # Hopper has two ways to do each dot and each descriptor, so it gets more than its share.
    arch = HOPPER if HOPPER in archs and rng.random() < 0.4 else str(rng.choice(archs))
    options = {name: rng.random() < 0.8 for name in HOPPER_OPTIONS if arch == HOPPER}
    shares = [0.2, 0.2, 0.3, 0.15, 0.1, 0.05]
    if options.get("enable_wgmma"):
        # It takes four warps.
        shares = [0.05, 0.05, 0.45, 0.3, 0.1, 0.05]
    with np.errstate(all="ignore"):
        yield Gpu(
            session_sandbox,
            tmp_path,
            rng,
            form=str(rng.choice(["source", "ttir"])),
            arch=arch,
            warps=int(rng.choice(WARP_COUNTS, p=shares)),
            # TMA faults on a descriptor whose base is not aligned, which Triton forbids.
            aligned=options.get("enable_tma") or rng.random() < 0.75,
            on_device=on_device,
            options=options,
            ctas=ctas,
        )


@pytest.fixture
def one_block(gpu):
    """Like `gpu`, but with no clusters, for a test of the code or the traffic of a single block."""
    return gpu.using(ctas=1)


@pytest.fixture
def hopper(one_block, rng):
    """Like `one_block`, but every dot and descriptor that can use wgmma or TMA does."""
    gpu = one_block
    if gpu.on_device and not cuda_device.can_run(HOPPER):
        pytest.skip(f"this GPU cannot run {HOPPER}")
    options = dict.fromkeys(HOPPER_OPTIONS, True)
    return gpu.using(arch=HOPPER, warps=int(rng.choice([4, 8])), aligned=True, options=options)
