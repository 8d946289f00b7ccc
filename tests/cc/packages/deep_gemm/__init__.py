"""Chooses its toolkit as it is imported, as DeepGEMM did until it moved to DeepJIT."""

import os

from . import _C

_C.init(os.path.dirname(__file__), os.environ["CUDA_HOME"])
