"""Ways in which two jobs that compile the same function can differ. Each is a context manager."""

import contextlib
import functools
import os
from unittest import mock

import torch
import torch._inductor.compile_fx
from torch._inductor import config, decomposition, lowering, pattern_matcher
from torch._inductor.choices import InductorChoices
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.fx_passes import post_grad
from torch._inductor.scheduler import Scheduler
from torch._inductor.virtualized import V
from torch.nn.attention import SDPBackend, sdpa_kernel

aten = torch.ops.aten
PATCHED_SCHEDULER = "patched torch._inductor.scheduler.Scheduler"


@contextlib.contextmanager
def setting(change, value, usual):
    change(value)
    try:
        yield
    finally:
        change(usual)


@contextlib.contextmanager
def registered_pattern():
    patterns = post_grad.pass_patterns[1]
    pattern = pattern_matcher.CallFunction(aten.erfc.default, pattern_matcher.Arg())
    pattern_matcher.register_graph_pattern(pattern, pass_dict=patterns)(lambda match, x: None)
    yield
    patterns.patterns["call_function", aten.erfc.default].pop()


@contextlib.contextmanager
def registered_kernel():
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("erfc", lambda x: x, "AutogradCPU")
        yield


def wrapped(owner, name):
    stock = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *args, **kwargs: stock(*args, **kwargs))


def as_method(descriptor, name):
    stock = getattr(Scheduler, name)
    return mock.patch.object(Scheduler, name, descriptor(lambda self, *args: stock(self, *args)))


def in_context(name):
    decorator = contextlib.contextmanager(lambda: (yield))()
    return mock.patch.object(Scheduler, name, decorator(getattr(Scheduler, name)))


def dispatched(name):
    dispatcher = functools.singledispatch(stock := getattr(Scheduler, name))
    dispatcher.register(Scheduler, lambda self: stock(self))
    return mock.patch.object(Scheduler, name, dispatcher)


class Descriptor:
    def __init__(self, function):
        self.function = function

    def __get__(self, instance, owner):
        return self.function.__get__(instance, owner)


class Proxy(Descriptor):
    """It claims the class and the module that one from the package wrapt does."""

    __module__, __class__ = "builtins", type(wrapped)


class Pass(CustomGraphPass):
    def __call__(self, graph):
        pass

    def uuid(self):
        return "the same after every edit"


class Choices(InductorChoices):
    pass


threads = torch.get_num_threads()

# The graph is shared between jobs that have the change, and not with those that lack it.
KEYED = {
    "instruction set": lambda: mock.patch.dict(os.environ, ATEN_CPU_CAPABILITY="default"),
    "thread count": lambda: setting(torch.set_num_threads, threads + 1, threads),
    "default dtype": lambda: setting(torch.set_default_dtype, torch.float64, torch.float32),
    "denormals": lambda: setting(torch.set_flush_denormal, True, False),
    "attention back end": lambda: sdpa_kernel(SDPBackend.MATH),
    "oneDNN": lambda: setting(torch._C._set_mkldnn_enabled, False, True),
    "variable": lambda: mock.patch.dict(os.environ, TORCH_LINEAR_FLATTEN_3D="1"),
    "shape option": lambda: torch.fx.experimental._config.patch(backed_size_oblivious=True),
    "Triton knob": lambda: mock.patch.dict(os.environ, TRITON_F32_DEFAULT="ieee"),
    "swapped function": lambda: mock.patch.object(torch, "erf", torch.erfc),
    "bound argument": lambda: mock.patch.object(
        torch, "add", functools.partial(torch.add, alpha=2)
    ),
}

# The graph is shared with the jobs that lack the change.
HARMLESS = {
    "workers": lambda: config.patch(worker_start_method="spawn"),
    "log settings": lambda: mock.patch.dict(os.environ, TORCH_NCCL_DEBUG_INFO_TEMP_FILE="/a"),
    "patched loader": lambda: wrapped(torch, "load"),
}

# The graph is not shared, and this is the cause that is counted.
UNSHARED = {
    "PyTorch release": lambda: mock.patch.object(torch, "__version__", "2.99.0"),
    "option _sync_decision_cross_ranks": lambda: torch._functorch.config.patch(
        _sync_decision_cross_ranks=True
    ),
    "option post_grad_custom_post_pass": lambda: config.patch(post_grad_custom_post_pass=Pass()),
    "option reorder_for_compute_comm_overlap": lambda: config.patch(
        reorder_for_compute_comm_overlap=True
    ),
    "patched torch.nn.functional.gelu": lambda: wrapped(torch.nn.functional, "gelu"),
    "patched torch.Tensor.erfc": lambda: wrapped(torch.Tensor, "erfc"),
    f"{PATCHED_SCHEDULER}.can_fuse": lambda: as_method(functools.partialmethod, "can_fuse"),
    f"{PATCHED_SCHEDULER}.merge_loops": lambda: as_method(Descriptor, "merge_loops"),
    f"{PATCHED_SCHEDULER}.codegen": lambda: as_method(Proxy, "codegen"),
    f"{PATCHED_SCHEDULER}.fuse_nodes": lambda: in_context("fuse_nodes"),
    f"{PATCHED_SCHEDULER}.compute_ancestors": lambda: dispatched("compute_ancestors"),
    "foreign code in decompositions": lambda: mock.patch.dict(
        decomposition.decompositions, {aten.erfc.default: lambda x: x}
    ),
    "foreign code in lowerings": lambda: mock.patch.dict(
        lowering.lowerings, {aten.erfc.default: lambda x: x}
    ),
    "foreign code in pass_patterns": registered_pattern,
    "foreign code in aten": lambda: mock.patch.dict(
        aten.erfc.default.py_kernels, {torch._C.DispatchKey.Autograd: lambda x: x}
    ),
    "replaced lowering": lambda: mock.patch.dict(
        lowering.lowerings, {aten.erfc.default: lowering.lowerings[aten.erf.default]}
    ),
    "replaced kernel": registered_kernel,
    "custom heuristics": lambda: V.set_choices_handler(Choices()),
}
