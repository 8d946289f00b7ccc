"""Warm hits through the library, beside empty calls on the same connection."""

import ctypes
import statistics
import time

from benchmarks.corpus import Case
from library.binding import Client

ROUNDS = 25


def measure(cases: list[Case], client: Client) -> tuple[list[float], float]:
    """Returns each case's median hit and the median empty call, in microseconds."""
    library, clock = client.library, time.perf_counter_ns
    kernel = ctypes.c_void_p()
    out = ctypes.byref(kernel)
    compiles = client.stats()["compiles"]
    hits, pings = [], []
    for case in cases:
        samples = []
        with library.request(case.ir, **case.options) as request:
            for _ in range(ROUNDS):
                start = clock()
                ping_error = library.ping(client.handle, None)
                middle = clock()
                hit_error = library.compile(client.handle, request, out)
                end = clock()
                library.check(ping_error or hit_error)
                library.kernel_free(kernel)
                pings.append((middle - start) / 1e3)
                samples.append((end - middle) / 1e3)
        hits.append(statistics.median(samples))
    assert client.stats()["compiles"] == compiles
    return hits, statistics.median(pings)
