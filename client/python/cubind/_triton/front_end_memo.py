"""Lets a tuning's candidates share a run of the front end, if it read no option that differs.

`num_warps` and `num_stages` mostly matter only to the later stages. But a kernel can ask for them,
and Gluon always does, so each run records which options it has read.
"""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from . import side_effects
from .compile_call import CompileCall

# Runs the front end with these options. Returns its output, and whether that is repeatable.
Make = Callable[[Any], tuple[bytes, bool]]


@dataclass
class _Runs:
    """The runs for one value of everything but the options."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    # The options that each has read, with their values, and its output.
    outputs: list[tuple[dict[str, str], bytes]] = field(default_factory=list)


class Memo:
    def __init__(self) -> None:
        self._runs: dict[str, _Runs] = {}

    def get_or_make(self, call: CompileCall, make: Make) -> tuple[bytes, bool]:
        """Returns the output, and whether another candidate's run made it."""
        # A job's wrapper of the front end gets the options themselves, since it may do anything.
        if side_effects.is_wrapped(call.source):
            return make(call.options)[0], False
        options = {name: repr(value) for name, value in vars(call.options).items()}
        runs = self._runs.setdefault(repr([call.target, call.knobs, call.inputs]), _Runs())
        # The holder waits for nothing, and front ends cannot run in parallel anyway.
        with runs.lock:
            for read, output in runs.outputs:
                if read.items() <= options.items():
                    return output, True
            names: set[str] = set()
            output, is_repeatable = make(_recording(call.options, names))
            if is_repeatable:
                # Through `__dict__` and its like, it may have read any option.
                has_read_all = any(name.startswith("__") for name in names - {"__class__"})
                read = {name: options[name] for name in options if has_read_all or name in names}
                runs.outputs.append((read, output))
            return output, False


# Set on the threads that compile one tuning's candidates.
current: ContextVar[Memo | None] = ContextVar("cubind_front_end_memo", default=None)


def _recording(options: Any, names: set[str]) -> Any:
    """A copy of the options that adds the name of each attribute that is read to `names`."""

    def get(self: object, name: str) -> Any:
        names.add(name)
        return object.__getattribute__(self, name)

    kind = type(options)
    copy: Any = object.__new__(type(kind.__name__, (kind,), {"__getattribute__": get}))
    object.__setattr__(copy, "__dict__", dict(vars(options)))
    return copy
