"""Has Triton and torch.compile use cubind, a compile daemon for GPU kernels."""

from ._activation import enable
from ._errors import BuildFailed, CompilerCrashed

__all__ = ["BuildFailed", "CompilerCrashed", "enable"]
__version__ = "0.1.0"
