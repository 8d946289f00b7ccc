"""Runs compiled kernels on the CPU and compares them with plain NumPy references.

Whatever a test leaves open (the form of the IR, the target, the warp count, alignment, memory
orders, data) is drawn from its name and CUBIND_TEST_SEED, so each seed tests other combinations.
CUBIND_TEST_PROGRAMS sets the number of random programs. CUBIND_TEST_GPU=1 runs the kernels on
a real GPU instead.
"""

import os
import zlib

import cuda_device
import numpy as np
import pytest
from emulated_gpu import ARCHS, WARP_COUNTS, Gpu


@pytest.fixture
def rng(request):
    seed = int(os.environ.get("CUBIND_TEST_SEED", 0))
    return np.random.default_rng([seed, zlib.crc32(request.node.name.encode())])


@pytest.fixture
def gpu(request, session_sandbox, tmp_path, rng):
    on_device = os.environ.get("CUBIND_TEST_GPU") == "1"
    if on_device and request.node.get_closest_marker("emulator"):
        pytest.skip("it needs the emulator")
    archs = list(filter(cuda_device.can_run, ARCHS)) if on_device else ARCHS
    with np.errstate(all="ignore"):
        yield Gpu(
            session_sandbox,
            tmp_path,
            rng,
            form=str(rng.choice(["source", "ttir"])),
            arch=str(rng.choice(archs)),
            warps=int(rng.choice(WARP_COUNTS, p=[0.2, 0.2, 0.3, 0.15, 0.1, 0.05])),
            aligned=rng.random() < 0.75,
            on_device=on_device,
        )
