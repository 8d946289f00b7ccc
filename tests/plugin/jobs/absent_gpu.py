"""A Triton driver for machines without a GPU. It loads and launches nothing, and keeps a log."""

import os
from types import SimpleNamespace

import kernels
import triton

launches = []


class Tensor:
    dtype = triton.language.float32

    def data_ptr(self):
        return 1024


class Driver:
    utils = SimpleNamespace(
        get_device_properties=lambda device: {"max_shared_mem": int(os.getenv("SHARED", 232448))},
        load_binary=lambda *_: (1, 1, 32, 0, 1024),
        unload_module=lambda module: None,
    )

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return kernels.HOPPER

    def get_device_interface(self):
        return SimpleNamespace(get_device_name=lambda device: os.getenv("MODEL", "H100"))

    def launcher_cls(self, source, metadata):
        return lambda *_: launches.append(metadata)


triton.runtime.driver.set_active(Driver())
