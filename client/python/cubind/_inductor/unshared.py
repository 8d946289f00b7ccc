"""Counts the graphs that are not shared, by cause."""

from .._report import tally

# A key may be an object's address, so the value keeps that object alive.
_counted: dict[object, object] = {}
# By PyTorch's key for the graph.
causes: dict[str, str] = {}


class Unshared(Exception):
    """Something decides a result and cannot be keyed. The message names it in a few words."""


def count(cause: str, key: str) -> None:
    """A traced graph and its forward and backward graphs have one compile ID, and count once."""
    from torch._guards import CompileContext

    causes[key] = cause
    # Dynamo starts its IDs again when it is reset, and makes a new object for each.
    compile_id = CompileContext.current_compile_id()
    name = key if compile_id is None else id(compile_id)
    if name not in _counted:
        _counted[name] = compile_id
        tally("unshared", cause)
