"""The messages of proto/worker.proto, by hand: the user's Python may have no Protobuf."""

import enum
from collections import defaultdict
from dataclasses import dataclass
from io import BytesIO
from typing import IO

_VARINT, _LENGTH_DELIMITED = 0, 2
_EXTENSIONS = {1: "source", 2: "ttir", 3: "ttgir"}
_LANGUAGES = {0: None, 1: "TRITON", 2: "GLUON"}


class Kind(enum.IntEnum):
    INVALID_IR = 1
    INVALID_OPTION = 2
    LIMIT_EXCEEDED = 4
    TOOLCHAIN = 6
    ASSEMBLER = 7
    INTERNAL = 10


@dataclass
class Failure(Exception):
    kind: Kind
    message: str
    line: int = 0
    column: int = 0
    signal: int = 0


@dataclass
class Job:
    ir: bytes
    extension: str
    language: str | None
    options_json: str
    libraries: dict[str, bytes]


@dataclass
class Stage:
    name: str
    text: bytes
    microseconds: int


@dataclass
class Kernel:
    binary: bytes
    name: str
    stages: list[Stage]
    metadata_json: str


def read_job(channel: IO[bytes]) -> Job | None:
    """None once the daemon has closed the channel."""
    try:
        numbers, texts = _decode(channel.read(_read_varint(channel)))
    except EOFError:
        return None
    libraries = [_decode(library)[1] for library in texts[5]]
    return Job(
        ir=b"".join(texts[1]),
        extension=_EXTENSIONS[numbers[2]],
        language=_LANGUAGES[numbers[3]],
        options_json=b"".join(texts[4]).decode(),
        libraries={b"".join(fields[1]).decode(): b"".join(fields[2]) for fields in libraries},
    )


def write_greeting(
    channel: IO[bytes], digest: bytes, package: bytes, options_json: str, needs: list[bytes]
) -> None:
    paths = ((5, path) for path in needs)
    _write(channel, _encode((1, digest), (3, package), (4, options_json), *paths))


def write_kernel(channel: IO[bytes], kernel: Kernel, warnings: list[str]) -> None:
    body = _encode(
        (1, kernel.binary),
        (2, kernel.name),
        *((6, _encode((1, warning))) for warning in warnings),
        *((7, _encode((1, s.name), (2, s.text), (3, s.microseconds))) for s in kernel.stages),
        (8, kernel.metadata_json),
    )
    _write(channel, _encode((1, body)))


def write_failure(channel: IO[bytes], failure: Failure) -> None:
    cause = _encode((1, failure.message), (2, failure.line), (3, failure.column))
    _write(channel, _encode((2, _encode((1, failure.kind), (2, cause), (3, failure.signal)))))


def _write(channel: IO[bytes], message: bytes) -> None:
    channel.write(_varint(len(message)) + message)
    channel.flush()


def _encode(*fields: tuple[int, int | str | bytes]) -> bytes:
    pieces = []
    for number, value in fields:
        if isinstance(value, int):
            pieces += [_varint(number << 3 | _VARINT), _varint(value)]
        else:
            body = value.encode(errors="replace") if isinstance(value, str) else value
            pieces += [_varint(number << 3 | _LENGTH_DELIMITED), _varint(len(body)), body]
    return b"".join(pieces)


def _decode(message: bytes) -> tuple[dict[int, int], dict[int, list[bytes]]]:
    """The integer fields and the others, by number. An absent one reads as empty."""
    numbers: dict[int, int] = defaultdict(int)
    texts: dict[int, list[bytes]] = defaultdict(list)
    stream = BytesIO(message)
    while stream.tell() < len(message):
        number, wire_type = divmod(_read_varint(stream), 8)
        if wire_type == _VARINT:
            numbers[number] = _read_varint(stream)
        else:
            texts[number].append(stream.read(_read_varint(stream)))
    return numbers, texts


def _varint(value: int) -> bytes:
    rest, low = divmod(value, 128)
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])


def _read_varint(stream: IO[bytes]) -> int:
    if not (byte := stream.read(1)):
        raise EOFError
    return byte[0] if byte[0] < 128 else byte[0] - 128 + 128 * _read_varint(stream)
