"""libcubind.so through ctypes, for tests and benchmarks. Types come from its header."""

import contextlib
import ctypes
import json
import re
from dataclasses import dataclass
from pathlib import Path

SCALARS = {
    "void": None,
    "double": ctypes.c_double,
    "int": ctypes.c_int,
    "size_t": ctypes.c_size_t,
    "int64_t": ctypes.c_int64,
    "uint32_t": ctypes.c_uint32,
    "uint64_t": ctypes.c_uint64,
    "const char*": ctypes.c_char_p,
}

ORIGINS = ["memory", "disk", "joined", "compiled", "remote", "seed", "direct"]


def c_headers(prefix):
    return "".join(path.read_text() for path in Path(prefix).glob("include/*.h"))


def declarations(prefix):
    """Each function of the header, by name: its result's type, then its arguments'."""
    header = re.sub(r"/\*.*?\*/", "", c_headers(prefix), flags=re.S)
    return {
        name: [result] + [word.rsplit(None, 1)[0].strip() for word in arguments.split(",")]
        for result, name, arguments in re.findall(r"^(\w.*) (cubind_\w+)\(([^)]*)\);", header, re.M)
    }


class CubindError(Exception):
    def __init__(self, kind, message, line, column):
        super().__init__(f"{kind}: {message}")
        self.kind, self.message, self.line, self.column = kind, message, line, column


@dataclass
class Kernel:
    binary: bytes
    metadata: dict
    key: str
    origin: str
    texts: dict
    microseconds: dict


class Library:
    """`library.ping` is the C function `cubind_ping`, and `library.INPUT_TTIR` a constant."""

    def __init__(self, prefix, path=None):
        loaded = ctypes.CDLL(str(path or Path(prefix, "lib/libcubind.so")))
        for name, (result, *arguments) in declarations(prefix).items():
            function = getattr(loaded, name)
            function.restype = SCALARS.get(result, ctypes.c_void_p)
            function.argtypes = [SCALARS.get(a, ctypes.c_void_p) for a in arguments if a != "void"]
            setattr(self, name.removeprefix("cubind_"), function)
        for name, value in re.findall(r"CUBIND_(\w+) = (\d+)", c_headers(prefix)):
            setattr(self, name, int(value))

    def check(self, error):
        if error:
            kind, message = self.error_kind(error).decode(), self.error_message(error).decode()
            place = self.error_line(error), self.error_column(error)
            self.error_free(error)
            raise CubindError(kind, message, *place)

    @contextlib.contextmanager
    def obtain(self, function, free, *arguments):
        handle = ctypes.c_void_p()
        self.check(function(*arguments, ctypes.byref(handle)))
        try:
            yield handle
        finally:
            free(handle)

    @contextlib.contextmanager
    def client(self, address=None, cache_dir=None, ping_timeout_ms=None, direct=False):
        config = self.config_new()
        self.config_set_direct(config, direct)
        if address is not None:
            self.config_set_address(config, address.encode())
        if cache_dir is not None:
            self.config_set_cache_dir(config, bytes(cache_dir))
        if ping_timeout_ms is not None:
            self.config_set_ping_timeout_ms(config, ping_timeout_ms)
        try:
            with self.obtain(self.client_new, self.client_free, config) as handle:
                yield Client(self, handle)
        finally:
            self.config_free(config)

    @contextlib.contextmanager
    def request(self, ir, arch="sm_90a", emit=(), ptxas="", **options):
        request = self.request_new()
        self.request_set_input(request, self.INPUT_TTIR, ir, len(ir))
        self.request_set_arch(request, arch.encode())
        self.request_set_ptxas(request, str(ptxas).encode())
        for name, value in options.items():
            self.request_set_option(request, name.encode(), json.dumps(value).encode())
        for stage in emit:
            self.request_emit(request, stage.encode())
        try:
            yield request
        finally:
            self.request_free(request)


class Client:
    def __init__(self, library, handle):
        self.library, self.handle = library, handle
        self.address = library.client_address(handle).decode()

    def compile(self, ir, **settings):
        with self.library.request(ir, **settings) as request:
            return self.send(request)

    def send(self, request):
        c = self.library
        with c.obtain(c.compile, c.kernel_free, self.handle, request) as kernel:
            size = ctypes.c_size_t()
            binary = c.kernel_binary(kernel, ctypes.byref(size))
            stages = {
                c.kernel_stage_name(kernel, i).decode(): i
                for i in range(c.kernel_stage_count(kernel))
            }
            return Kernel(
                ctypes.string_at(binary, size.value),
                json.loads(c.kernel_metadata(kernel)),
                c.kernel_key(kernel).decode(),
                ORIGINS[c.kernel_origin(kernel) - c.ORIGIN_MEMORY],
                {name: c.kernel_stage_text(kernel, i, None) for name, i in stages.items()},
                {name: c.kernel_stage_microseconds(kernel, i) for name, i in stages.items()},
            )

    def store(self, key, value, kernel_name=b"", replace=False):
        """Returns the value that stays."""
        c = self.library
        arguments = key, len(key), value, len(value), kernel_name, replace
        with c.obtain(c.store_with_options, c.value_free, self.handle, *arguments) as kept:
            return self._bytes(kept)

    def find(self, key):
        c = self.library
        with c.obtain(c.find, c.value_free, self.handle, key, len(key)) as value:
            return self._bytes(value)

    @contextlib.contextmanager
    def claim(self, key):
        """Gives the key's value, or None while the caller has its claim."""
        c, value = self.library, ctypes.c_void_p()
        arguments = self.handle, key, len(key), ctypes.byref(value)
        with c.obtain(c.find_or_claim, c.claim_free, *arguments):
            found = self._bytes(value)
            c.value_free(value)
            yield found

    def _bytes(self, value):
        if not value:
            return None
        size = ctypes.c_size_t()
        return ctypes.string_at(self.library.value_bytes(value, ctypes.byref(size)), size.value)

    def pid(self):
        """Starts the daemon if need be."""
        c = self.library
        with c.obtain(c.ping, c.daemon_info_free, self.handle) as info:
            return c.daemon_info_pid(info)

    def stats(self):
        c = self.library
        with c.obtain(c.get_stats, c.stats_free, self.handle) as stats:
            indices = range(c.stats_count(stats))
            return {c.stats_name(stats, i).decode(): c.stats_value(stats, i) for i in indices}

    def stop(self):
        self.library.check(self.library.stop(self.handle))
