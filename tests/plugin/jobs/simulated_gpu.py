"""Gives the driver of `absent_gpu` a simulated clock, so that Triton's `do_bench` works on it.

The host queues work, and the GPU starts each piece when it is queued and the one before is done.
A job replaces `duration` and `stall` to say how long a launch takes on each side, in milliseconds.
"""

import functools
from types import SimpleNamespace

import absent_gpu
import triton

clock = SimpleNamespace(host=0.0, gpu=0.0, is_cache_cold=False)
launches = absent_gpu.launches
# The number of launches that were timed with a warm cache.
counts = SimpleNamespace(warm=0, open_events=0)


def duration(metadata, *arguments):
    return 0.1


def stall(metadata):
    return 0.0


def queue(milliseconds, host=0.01):
    clock.host += host
    clock.gpu = max(clock.gpu, clock.host) + milliseconds


def synchronize():
    clock.host = max(clock.host, clock.gpu)


def launch(metadata, *arguments):
    launches.append(metadata)
    counts.warm += counts.open_events and not clock.is_cache_cold
    clock.is_cache_cold = False
    # Triton passes nine values of its own before the kernel's arguments.
    queue(duration(metadata, *arguments[9:]), host=0.03 + stall(metadata))


class Event:
    def __init__(self, enable_timing):
        self.time = None

    def record(self):
        queue(0)
        self.time = clock.gpu
        counts.open_events ^= 1

    def query(self):
        return self.time <= clock.host

    def elapsed_time(self, end):
        assert end.query()
        return end.time - self.time


class Driver(absent_gpu.Driver):
    def get_device_interface(self):
        named = vars(super().get_device_interface())
        return SimpleNamespace(Event=Event, synchronize=synchronize, **named)

    def get_benchmarker(self):
        return triton.testing.do_bench

    def get_empty_cache_for_benchmark(self):
        return None

    def clear_cache(self, cache):
        queue(0.085)
        clock.is_cache_cold = True

    def launcher_cls(self, source, metadata):
        return functools.partial(launch, metadata)


triton.runtime.driver.set_active(Driver())
