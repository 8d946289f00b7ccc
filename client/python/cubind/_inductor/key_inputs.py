"""Lists what the keys of Inductor's results cover in the user's terms, to explain a miss.

The lists are only shown and compared. They may show less than the keys cover.
"""

import collections
import re
import sys
from collections.abc import Iterator
from typing import Any

from .._interruption import ignoring_failure
from .._work import short_digest
from . import global_state, hardware, options, release

Input = tuple[str, str]

_MAX_LISTED_INPUTS = 100
_MAX_VALUE_CHARACTERS = 60
# One of PyTorch's lines about its key: a hash, the name of a part, and the part as text.
_KEY_LINE = re.compile(r"\[(\w+)\] ([^:\n]+): (.*)", re.DOTALL)
# The parts that are shown in other terms.
_DESCRIBED = ("gm", "example_inputs", "inductor_config", "torch_version", "system_info")


def name_of_graph(is_backward: bool) -> str:
    """The function that Dynamo traced."""
    from torch._guards import TracingContext

    name = "a graph"
    with ignoring_failure():
        code = TracingContext.get_traced_code()[0]
        name = getattr(code, "co_qualname", code.co_name)
    return f"{name} (backward)" if is_backward else name


def of_graph(module: Any, inputs: Any, key_lines: list[str]) -> Iterator[Input]:
    """The module must not have been compiled yet, since that changes it."""
    calls = (node for node in module.graph.nodes if node.op == "call_function")
    for name, count in collections.Counter(map(_operator, calls)).items():
        yield f"calls of {name}", str(count)
    yield "the graph's code", short_digest(module.code)
    shown = list(map(_shown, inputs))
    for place, text in enumerate(shown[:_MAX_LISTED_INPUTS]):
        yield f"input {place}", text
    if rest := shown[_MAX_LISTED_INPUTS:]:
        yield "further inputs", f"{len(rest)}, {short_digest(rest)}"
    for line in key_lines:
        if (part := _KEY_LINE.match(line)) and not part[2].startswith(_DESCRIBED):
            is_short = len(part[3]) <= _MAX_VALUE_CHARACTERS and " at 0x" not in part[3]
            yield f"PyTorch's {part[2]}", part[3] if is_short else part[1][:12]
    devices = {value.device.type for value in inputs if hasattr(value, "device")}
    yield from of_surroundings(has_gpu="cuda" in devices, has_cpu="cpu" in devices)
    for changed in options.changed().values():
        for name, value in changed.items():
            yield f"option {name}", value


def of_surroundings(has_gpu: bool, has_cpu: bool) -> Iterator[Input]:
    yield from global_state.in_users_terms()
    if has_gpu:
        yield "GPU", "; ".join(hardware.gpus())
    if has_cpu:
        model, capability, _, threads = hardware.cpu()
        yield "CPU", f"{capability} {short_digest(model)}"
        yield "CPU threads", str(threads)
    yield from of_software()


def of_software() -> Iterator[Input]:
    import torch

    yield "PyTorch", torch.__version__
    yield "Python", str(sys.implementation.cache_tag)
    yield (
        "the files of PyTorch and Triton, knobs and engine",
        short_digest(release.describe_software()),
    )


def _operator(node: Any) -> str:
    name = str(node.target)
    return str(getattr(node.target, "__name__", "a function")) if name.startswith("<") else name


def _shown(value: Any) -> str:
    """Printing a symbolic size adds no guard."""
    import torch

    if not isinstance(value, torch.Tensor):
        is_number = isinstance(value, int | float | torch.SymInt | torch.SymFloat)
        return str(value) if is_number else type(value).__name__
    text = f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)} on {value.device}"
    text += f", strides {list(value.stride())}"
    return f"{text}, requires grad" if value.requires_grad else text
