"""Random programs over shapes, types, layouts and control flow."""

import os

import numpy_triton
import pytest
import random_programs


@pytest.mark.parametrize("number", range(int(os.environ.get("CUBIND_TEST_PROGRAMS", 48))))
def test_random_program(gpu, rng, number):
    text, arguments = random_programs.generate(rng, max_elements=min(2048, 512 * gpu.warps))
    numpy_triton.check(gpu, text, random_programs.BLOCKS, arguments)
