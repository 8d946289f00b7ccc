"""Finds code that a job has put into PyTorch, which no key describes.

Such code is a replaced function or class, or an entry in one of the compiler's tables: a
decomposition, a lowering, a pattern or a kernel for one of PyTorch's operators.
"""

import functools
import itertools
import re
import sys
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

from .._wrappers import is_code
from . import operators, provenance, release
from .options import is_plain
from .provenance import address
from .unshared import Unshared

# These modules run no code once Dynamo has made its graph, so a patch there shows in the graph.
_BEFORE_THE_CACHE = re.compile(
    r"torch\.(_dynamo(?!\.(utils|device_interface|backends\.common)$)"
    r"|distributed(?!\._functional_collectives)|nn\.(modules|init|parallel|utils)"
    r"|utils\.(data|tensorboard|cpp_extension|hooks)|autograd\.profiler\w*"
    r"|_inductor\.runtime\.compile_tasks"
    r"|ao|hub|jit|_jit_internal|multiprocessing|onnx|optim|package|profiler|serialization|testing"
    r")(\.|$)"
)
_NAMES_BEFORE_THE_CACHE = {"torch.compile", "torch.load", "torch.manual_seed", "torch.save"}
# The modules whose variables hold the compiler's tables.
_HAS_TABLES = re.compile(
    r"torch\.(_inductor|_functorch|_decomp|_refs|_prims|_meta_registrations|_higher_order_ops"
    r"|_subclasses\.fake_impls)\b"
)
# A pattern's handler lies in a list of passes, a pass, its dict, a list and an entry.
_TABLE_DEPTH = 6
_OPERATORS = "the operators"


class _Scan:
    """A scan of one module or table that found only PyTorch's code.

    Scanning all of PyTorch takes a fifth of a second, and each graph needs it. So a scan keeps
    the containers that it went through, and is repeated only if one of them has changed.
    """

    def __init__(self) -> None:
        self.tables: dict[str, object] = {}
        self._containers: list[Iterable[object]] = []
        self._addresses: list[int] = []
        # Holding what was checked keeps a replacement from getting the same address.
        self._checked: dict[int, object] = {}

    def is_current(self) -> bool:
        values = itertools.chain.from_iterable(self._containers)
        return self._addresses == list(map(address, values))

    def add_attributes(self, owner: str, attributes: Mapping[str, object]) -> None:
        self._watch(attributes.values())
        for name, value in list(attributes.items()):
            if is_code(value):
                self._checked[address(value)] = value
                is_own = provenance.is_own(value, self._watch)
                if not (is_own or f"{owner}.{name}" in _NAMES_BEFORE_THE_CACHE):
                    raise Unshared(f"patched {owner}.{name}")

    def add_table(self, name: str, value: Any, depth: int = _TABLE_DEPTH) -> None:
        if address(value) in self._checked:
            return
        if _is_table(value):
            self._checked[address(value)] = value
            for part in self._parts_of(value) if depth else ():
                self.add_table(name, part, depth - 1)
        elif callable(value):
            self._checked[address(value)] = value
            if not provenance.is_own(value, self._watch):
                raise Unshared(f"foreign code in {name}")

    def _parts_of(self, table: Any) -> list[object]:
        """What is registered for a custom operator has no effect on a graph that is shared."""
        if isinstance(table, list | tuple | set):
            return self._watch(table)
        mapping = table if isinstance(table, dict) else getattr(table, "__dict__", {})
        self._watch(mapping.values())
        return [
            entry
            for key, entry in list(mapping.items())
            if not any(map(operators.is_custom, key if type(key) is tuple else [key]))
        ]

    def _watch(self, container: Iterable[object]) -> list[object]:
        values = list(container)
        self._containers.append(container)
        self._addresses += map(address, values)
        return values


# By the name of a module, the address of a table, or _OPERATORS.
_scans: dict[str | int, _Scan] = {}
_first_lowerings: dict[object, object] = {}


def remember_lowerings(lowering: Any) -> None:
    """A job can replace a lowering with code of PyTorch's own, as make_fallback does."""
    if release.is_checked():
        _first_lowerings.update(lowering.lowerings)


def check() -> None:
    """Raises Unshared."""
    from torch._inductor import lowering
    from torch._inductor.virtualized import V

    tables: dict[int, tuple[str, object]] = {}
    for name, module in sys.modules.copy().items():
        if _runs_after_dynamo(name) and issubclass(type(module), ModuleType):
            for table_name, table in _scan_module(name, vars(module)).tables.items():
                tables.setdefault(address(table), (table_name, table))
    for name, table in tables.values():
        _scan_table(name, table)
    for gone in [key for key in _scans if type(key) is int and key not in tables]:
        _scans.pop(gone, None)
    _scan_operators()
    operators.check_libraries()
    if any(lowering.lowerings.get(op) is not first for op, first in _first_lowerings.items()):
        raise Unshared("replaced lowering")
    if not provenance.is_own(type(V.choices)):
        raise Unshared("custom heuristics")


def aliases() -> list[str]:
    """Lists the public functions that replace others, as after `torch.sin = torch.cos`."""
    import torch

    return sorted(
        f"{name}={target}"
        for owner in (torch, torch.Tensor, torch.nn.functional, torch._refs)
        for name, value in vars(owner).copy().items()
        if callable(value)
        and (target := _stable_repr(value, name)) != name
        and provenance.is_own(value)
    )


def _stable_repr(value: Any, default: str) -> str:
    """Describes a value without addresses, since those differ between jobs."""
    if type(value) is functools.partial:
        arguments = [*enumerate([value.func, *value.args]), *value.keywords.items()]
        return str([(name, _stable_repr(each, type(each).__name__)) for name, each in arguments])
    if is_plain(value) or type(value).__name__ in ("dtype", "device"):
        return repr(value)
    return str(getattr(value, "__name__", default))


@functools.cache
def _runs_after_dynamo(module: str) -> bool:
    return module.partition(".")[0] == "torch" and not _BEFORE_THE_CACHE.match(module)


def _is_table(value: object) -> bool:
    kind: type = type(value)
    return _is_table_class(kind)


@functools.cache
def _is_table_class(kind: type) -> bool:
    """Inductor's objects count, except the trees that patterns are made of, which hold no code."""
    if issubclass(kind, dict | list | tuple | set):
        return True
    is_callable = any("__call__" in vars(base) for base in kind.__mro__)
    is_inductors = kind.__module__.startswith("torch._inductor.")
    return is_inductors and not is_callable and not hasattr(kind, "pattern_eq")


def _scan_module(name: str, namespace: dict[str, Any]) -> _Scan:
    if name in _scans and _scans[name].is_current():
        return _scans[name]
    scan = _Scan()
    scan.add_attributes(name, namespace)
    has_tables = _HAS_TABLES.match(name)
    for attribute, value in list(namespace.items()):
        if issubclass(type(value), type) and value.__module__ in (name, "torch"):
            scan.add_attributes(f"{value.__module__}.{attribute}", vars(value))
        elif has_tables and _is_table(value) and not attribute.startswith("__"):
            scan.tables[f"{name}.{attribute}"] = value
    _scans[name] = scan
    return scan


def _scan_table(name: str, table: object) -> None:
    if not (address(table) in _scans and _scans[address(table)].is_current()):
        scan = _Scan()
        scan.add_table(name, table)
        _scans[address(table)] = scan


def _scan_operators() -> None:
    import torch

    if _OPERATORS in _scans and _scans[_OPERATORS].is_current():
        return
    scan = _Scan()
    for operator in torch._ops._higher_order_ops.values():
        if provenance.is_own(operator):
            scan.add_table("torch.ops.higher_order", operator.py_kernels)
    for namespace in operators.OWN_NAMESPACES:
        packets = vars(getattr(torch.ops, namespace))
        scan.add_attributes(f"torch.ops.{namespace}", packets)
        for packet in filter(operators.namespace_of, list(packets.values())):
            scan.add_table(f"torch.ops.{namespace}", packet._dir)
            for kernels in operators.python_kernels(packet):
                scan.add_table(f"torch.ops.{namespace}", kernels)
    _scans[_OPERATORS] = scan
