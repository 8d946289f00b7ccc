"""Makes Triton and torch.compile use cubind, a compile daemon for GPU kernels."""

from ._activation import enable
from ._compute_once import get_or_compute
from ._errors import BuildFailed, CompilerCrashed, NotCached

__all__ = ["BuildFailed", "CompilerCrashed", "NotCached", "enable", "get_or_compute"]
__version__ = "0.1.0"
