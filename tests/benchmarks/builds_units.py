"""A hit and a miss of one command. The sides take turns, so a slow moment affects them all."""

import statistics
import subprocess
import time

from benchmarks.builds_nodes import Node

KERNEL = """\
#include <cub/block/block_reduce.cuh>
extern "C" __global__ void __launch_bounds__(256) total(const float* x, float* out) {
  using Reduce = cub::BlockReduce<float, 256>;
  __shared__ typename Reduce::TempStorage storage;
  const float sum = Reduce(storage).Sum(x[blockIdx.x * 256 + threadIdx.x]);
  if (threadIdx.x == 0) out[blockIdx.x] = sum + NUMBER;
}
"""
_HITS = 11


def hits(nodes: list[Node]) -> list[float]:
    """Median seconds. Without a cache, that is the time of one build."""
    medians = {node: _build(node, 0) for node in nodes}
    cached = [node for node in nodes if node.launcher]
    rounds = [[_build(node, 0) for node in cached] for _ in range(_HITS)]
    medians |= zip(cached, map(statistics.median, zip(*rounds, strict=True)), strict=True)
    return list(medians.values())


def misses(nodes: list[Node], count: int) -> list[float]:
    """Median seconds, for a kernel that is new each time."""
    rounds = [[_build(node, 1 + number) for node in nodes] for number in range(count)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def _build(node: Node, number: int) -> float:
    """Each kernel has its own name, or a launcher would know its headers from the last one."""
    source = node.folder / f"total{number}.cu"
    if not source.exists():
        source.write_text(KERNEL.replace("NUMBER", str(number)))
    command = [*node.launcher, "nvcc", "-c", "-arch=sm_90", source.name, "-o", "total.o"]
    began = time.perf_counter()
    subprocess.run(command, cwd=node.folder, env=node.env, check=True)
    return time.perf_counter() - began
