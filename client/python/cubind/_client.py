"""A Python wrapper of libcubind's client. Threads and forked children may share one client."""

import contextlib
import ctypes
import enum
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from . import _abi, _interruption

INPUT_KINDS = {"source": 1, "ttir": 2, "ttgir": 3}
_LANGUAGES = {"TRITON": 1, "GLUON": 2}
_ENGINES = {"triton": 2, "auto": 3, "native": 3}
_KEEP_SOURCE_PATHS, _PREFER_NATIVE, _CACHED_ONLY, _CALLER_REPORTS = 3, 4, 5, 6
ORIGIN_JOINED, _ORIGIN_COMPILED, ORIGIN_REMOTE = 3, 4, 5


class Code(enum.IntEnum):
    INVALID_IR = 1
    INVALID_OPTION = 2
    ASSEMBLER = 7
    WORKER_CRASHED = 8
    NO_SUCH_VALUE = 11
    NOT_CACHED = 12
    FIRST_WITHOUT_ANSWER = 100
    FROZEN = 104
    REFUSED = 107
    DEADLINE = 110


class Kind(enum.IntEnum):
    KERNEL = 2
    GRAPH = 3
    TRACE = 4
    TUNING = 5
    LAUNCHER = 6


class Outcome(enum.IntEnum):
    HIT = 1
    STORED = 2
    NOT_STORED = 3
    FAILED = 4
    NOT_CACHED = 6


@dataclass
class CallFailed(Exception):
    code: int
    message: str
    signal: int
    # The daemon runs none of this job's tools, which is no fault.
    is_declined: bool = False

    def __str__(self) -> str:
        return f"the daemon gave no kernel: {self.message}"


@dataclass
class Report:
    """cubind.h explains the fields, under `cubind_work`."""

    kind: Kind
    outcome: Outcome
    name: str
    # A value's key, or that of a kernel from the daemon.
    key: bytes | str
    began: int
    duration: int
    front_end: int = 0
    origin: int = 0
    serial_cost: int = 0
    parallel_cost: int = 0
    detail: str = ""
    inputs: Sequence[tuple[str, str]] = ()


@dataclass
class Request:
    kind: str
    language: str
    arch: str
    engine: str
    # The job's Triton: its Python, its folder and its fingerprint.
    triton: tuple[str, str, str]
    options: dict[str, Any]
    knobs: dict[str, str]
    libraries: dict[str, bytes]
    # The assembler's path and digest, or None for the engine's own assembler.
    ptxas: tuple[str, str] | None
    # The IR, or else the key of a value that ends in it.
    ir: bytes = b""
    ir_key: bytes = b""
    cached_only: bool = False
    # Earlier hits, which travel with the request.
    reports: Sequence[Report] = ()


@dataclass
class Kernel:
    key: str
    origin: int
    metadata: dict[str, Any]
    # The stages are in pipeline order, so the last is the binary.
    stages: dict[str, bytes]
    microseconds: dict[str, int]
    warnings: list[str]
    fallback_cause: str
    ir_value: bytes

    @property
    def was_hit(self) -> bool:
        return self.origin != _ORIGIN_COMPILED


@dataclass(frozen=True)
class NativeEngine:
    fingerprint: str
    cuda_version: int


class Client:
    def __init__(self) -> None:
        self._c = _abi.load()
        self._handle = ctypes.c_void_p()
        with self._owned("config") as config:
            config.value = self._c.cubind_config_new()
            # Without a daemon, the job's own Triton is faster than direct mode.
            self._c.cubind_config_set_direct(config, False)
            self._call(self._c.cubind_client_new, config, self._handle)

    def compile(self, request: Request) -> Kernel:
        with self._owned("request") as handle, self._owned("kernel") as kernel:
            self._fill(handle, request)
            self._call(self._c.cubind_compile, self._handle, handle, kernel)
            return self._read(kernel)

    def prepare(self, like: Request, compiles: int) -> None:
        with self._owned("request") as handle:
            self._fill(handle, like)
            self._call(self._c.cubind_prepare, self._handle, handle, compiles)

    def find(self, key: bytes, origins: list[int] | None = None) -> bytes | None:
        """This and `find_or_claim` append to `origins` where a value came from."""
        with self._owned("value") as value:
            self._call(self._c.cubind_find, self._handle, key, len(key), value)
            return self._found(value, origins)

    def find_or_claim(
        self, key: bytes, holder: contextlib.ExitStack, origins: list[int] | None = None
    ) -> bytes | None:
        """If this returns None, the caller holds the key's claim until `holder` closes."""
        claim = holder.enter_context(self._owned("claim"))
        with self._owned("value") as value:
            self._call(self._c.cubind_find_or_claim, self._handle, key, len(key), value, claim)
            return self._found(value, origins)

    def store(
        self, key: bytes, value: bytes, kernel_name: str = "", replace: bool = False
    ) -> bytes:
        """Returns the value that the cache keeps: the first one stored, unless `replace` is set."""
        arguments = key, len(key), value, len(value), kernel_name.encode(), replace
        with self._owned("value") as kept:
            self._call(self._c.cubind_store_with_options, self._handle, *arguments, kept)
            return self._bytes(self._c.cubind_value_bytes, kept)

    def check_settings(self) -> None:
        self._call(self._c.cubind_check_settings, self._handle)

    def describe_native(self) -> NativeEngine:
        with self._owned("daemon_info") as info:
            self._call(self._c.cubind_describe, self._handle, info)
            fingerprint = self._c.cubind_daemon_info_native_fingerprint(info).decode()
            return NativeEngine(fingerprint, self._c.cubind_daemon_info_cuda_version(info))

    def tally(self, report: Report) -> None:
        with self._work(report) as work:
            self._c.cubind_work_tally(work)

    def report(self, report: Report) -> str:
        """For a miss in strict mode, returns how its inputs differ from earlier ones."""
        with self._work(report) as work, self._owned("value") as clause:
            self._call(self._c.cubind_report, self._handle, work, clause)
            return (self._found(clause, None) or b"").decode(errors="replace")

    @contextlib.contextmanager
    def _work(self, report: Report) -> Iterator[ctypes.c_void_p]:
        c = self._c
        with self._owned("work") as work:
            work.value = c.cubind_work_new(report.kind, report.outcome, _text(report.name))
            if isinstance(report.key, str):
                c.cubind_work_set_kernel_key(work, report.key.encode())
            else:
                c.cubind_work_set_key(work, report.key, len(report.key))
            c.cubind_work_set_times(work, report.began, report.duration, report.front_end)
            c.cubind_work_set_hit(work, report.origin, report.serial_cost, report.parallel_cost)
            c.cubind_work_set_detail(work, _text(report.detail))
            for name, value in report.inputs:
                c.cubind_work_add_input(work, _text(name), _text(value))
            yield work

    def _found(self, value: ctypes.c_void_p, origins: list[int] | None) -> bytes | None:
        if not value:
            return None
        if origins is not None:
            origins.append(self._c.cubind_value_origin(value))
        return self._bytes(self._c.cubind_value_bytes, value)

    def _fill(self, handle: ctypes.c_void_p, request: Request) -> None:
        c = self._c
        handle.value = c.cubind_request_new()
        kind = INPUT_KINDS[request.kind]
        if request.ir:
            c.cubind_request_set_input(handle, kind, request.ir, len(request.ir))
        else:
            c.cubind_request_set_input_key(handle, kind, request.ir_key, len(request.ir_key))
        c.cubind_request_set_language(handle, _LANGUAGES[request.language])
        c.cubind_request_set_arch(handle, request.arch.encode())
        c.cubind_request_set_engine(handle, _ENGINES[request.engine])
        # A job needs every kernel, so even "native" falls back to Triton for some.
        c.cubind_request_set_flag(handle, _PREFER_NATIVE, request.engine == "native")
        # The plug-in has already chosen the files' names.
        c.cubind_request_set_flag(handle, _KEEP_SOURCE_PATHS, True)
        c.cubind_request_set_flag(handle, _CACHED_ONLY, request.cached_only)
        c.cubind_request_set_flag(handle, _CALLER_REPORTS, True)
        for report in request.reports:
            with self._work(report) as work:
                c.cubind_request_add_report(handle, work)
        c.cubind_request_set_triton(handle, *map(os.fsencode, request.triton))
        c.cubind_request_set_metadata(handle, json.dumps(request.options).encode())
        for name, value in request.knobs.items():
            c.cubind_request_set_knob(handle, name.encode(), os.fsencode(value))
        for name, content in request.libraries.items():
            c.cubind_request_add_library(handle, name.encode(), content, len(content))
        ptxas, digest = request.ptxas or ("", "")
        c.cubind_request_set_ptxas(handle, os.fsencode(ptxas))
        c.cubind_request_set_ptxas_digest(handle, digest.encode())
        c.cubind_request_emit(handle, b"all")

    def _read(self, kernel: ctypes.c_void_p) -> Kernel:
        c = self._c
        indices = range(c.cubind_kernel_stage_count(kernel))
        names = [c.cubind_kernel_stage_name(kernel, i).decode() for i in indices]
        stages = {names[i]: self._bytes(c.cubind_kernel_stage_text, kernel, i) for i in indices}
        return Kernel(
            key=c.cubind_kernel_key(kernel).decode(),
            origin=c.cubind_kernel_origin(kernel),
            metadata=json.loads(c.cubind_kernel_metadata(kernel)),
            stages=stages | {names[-1]: self._bytes(c.cubind_kernel_binary, kernel)},
            microseconds={names[i]: c.cubind_kernel_stage_microseconds(kernel, i) for i in indices},
            warnings=[
                c.cubind_kernel_warning(kernel, i, None, None).decode(errors="replace")
                for i in range(c.cubind_kernel_warning_count(kernel))
            ],
            fallback_cause=c.cubind_kernel_fallback_cause(kernel).decode(errors="replace"),
            ir_value=self._bytes(c.cubind_kernel_input_value, kernel),
        )

    @staticmethod
    def _bytes(accessor: Any, *arguments: object) -> bytes:
        size = ctypes.c_size_t()
        address = accessor(*arguments, size)
        return ctypes.string_at(address, size.value)

    @contextlib.contextmanager
    def _owned(self, kind: str) -> Iterator[ctypes.c_void_p]:
        handle = ctypes.c_void_p()
        try:
            yield handle
        finally:
            getattr(self._c, f"cubind_{kind}_free")(handle)

    def _call(self, function: Any, *arguments: object) -> None:
        if error := _interruption.call(self._c, function, *arguments):
            c = self._c
            message = c.cubind_error_message(error).decode(errors="replace")
            code, signal = c.cubind_error_code(error), c.cubind_error_signal(error)
            is_declined = bool(c.cubind_error_is_declined(error))
            c.cubind_error_free(error)
            # In a variable, it would form a cycle with the job's frames, and so keep its tensors.
            raise CallFailed(code, message, signal, is_declined)


def _text(text: str) -> bytes:
    return text.encode(errors="replace")
