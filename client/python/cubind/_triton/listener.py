"""Tells the job's compilation listener of a kernel, as Triton's own compile does."""

from typing import Any

import triton


def notify(
    kernel: Any, microseconds: int, stage_microseconds: dict[str, int], was_hit: bool
) -> None:
    if not hasattr(triton, "knobs") or not (listener := triton.knobs.compilation.listener):
        return
    stages = [] if was_hit else list(stage_microseconds.items())
    rest = microseconds - sum(spent for _, spent in stages)
    listener(
        src=kernel.src,
        metadata=kernel.metadata._asdict(),
        metadata_group=getattr(kernel, "metadata_group", {}),
        times=triton.knobs.CompileTimes(max(rest, 0), stages, 0),
        cache_hit=was_hit,
    )
