"""Compiles kernels with the installed `cubind` command, and runs them on the emulator or a GPU."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import cpu_emulator
import cuda_device
import front_end
import machine_code
import numpy as np
import pytest
from elements import Near, assert_same
from sandbox import TIMEOUT_SECONDS, Sandbox

ARCHS = [f"sm_{number}" for number in (75, 80, 86, 87, 89, 90, "90a")]
ARCHS += [f"sm_{number}{kind}" for number in (100, 103, 110, 120, 121) for kind in ("", "a", "f")]
CLUSTER_ARCHS = [arch for arch in ARCHS if cuda_device.number_of(arch) >= 90]
WARP_COUNTS = [1, 2, 4, 8, 16, 32]

_CUBIND_OPT = Path(__file__).parents[2] / "bazel-bin/compiler/tools/cubind-opt"
_DEFAULT_STAGES = 3


@dataclass
class Compiled:
    llir: str
    ptx: str
    cubin: bytes
    metadata: dict
    layout: str = ""


class CompileError(Exception):
    """Holds what the command printed."""


def _typed(arguments):
    plain = {int: np.int32, float: np.float32, bool: np.bool_}
    return [plain[type(value)](value) if type(value) in plain else value for value in arguments]


@dataclass(frozen=True)
class Gpu:
    """A kernel is a `triton.jit` function or IR text. Its inputs and stages stay in `folder`."""

    sandbox: Sandbox
    folder: Path
    rng: np.random.Generator
    form: str
    arch: str
    warps: int
    # Whether pointers, and integers that are multiples of 16, are declared to be.
    aligned: bool
    on_device: bool
    options: dict = field(default_factory=dict)
    # The blocks that run each program, if the target has clusters.
    ctas: int = 1
    # Whether the emulator fails on a race in global memory. A kernel that is racy as written, such
    # as a scatter with duplicate indices, turns this off.
    detect_races: bool = True

    @property
    def cluster_size(self):
        return self.ctas if self.arch in CLUSTER_ARCHS else 1

    def using(self, **changes):
        return replace(self, **changes)

    def compile(self, kernel, *arguments, **constants):
        if not isinstance(kernel, str):
            settings = {"form": self.form, "aligned": self.aligned}
            settings["debug"] = self.options.get("debug", False)
            kernel = front_end.to_ir(kernel, _typed(arguments), constants, **settings)
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        source = folder / f"kernel.{self.form}"
        source.write_text(kernel)
        options = {"num_warps": self.warps} | self.options
        if self.cluster_size > 1:
            options |= {"num_ctas": self.ctas}
        source.with_suffix(".json").write_text(json.dumps(options))
        print(f"{source}: {self.arch}, {options}, aligned={self.aligned}")

        flags = ["--arch", self.arch, "--emit", "layout,llir,ptx", "-o", folder / "out"]
        result = self.sandbox.run("compile", source, *flags, check=False)
        if result.returncode != 0:
            raise CompileError(result.stderr)
        # A GPU's machine may have no build tree, and a campaign would take much longer.
        if not self.on_device and "CUBIND_TEST_PROGRAMS" not in os.environ:
            self._verify_each_pass(source, options)
        stem = folder / "out/kernel"
        if "wgmma.mma_async" in stem.with_suffix(".ptx").read_text():
            assert not machine_code.touches_in_flight(stem.with_suffix(".cubin"))
        return Compiled(
            llir=stem.with_suffix(".llir").read_text(),
            ptx=stem.with_suffix(".ptx").read_text(),
            cubin=stem.with_suffix(".cubin").read_bytes(),
            metadata=json.loads(stem.with_suffix(".json").read_text()),
            layout=stem.with_suffix(".layout").read_text(),
        )

    def launch(self, compiled, *arguments, grid=(1,), programs=(), alignment=None):
        """The emulator runs only `programs`, if there are any. A GPU runs the whole grid."""
        alignment = alignment or (16 if self.aligned else 1)
        if self.on_device:
            if not cuda_device.can_run(compiled.metadata["arch"]):
                pytest.skip("this GPU cannot run the target")
            return cuda_device.launch(compiled, grid, _typed(arguments), alignment=alignment)
        return cpu_emulator.launch(
            compiled.llir,
            compiled.metadata,
            grid,
            _typed(arguments),
            alignment=alignment,
            seed=int(self.rng.integers(2**32)),
            programs=programs,
            detect_races=self.detect_races,
        )

    def run(self, kernel, *arguments, grid=(1,), programs=(), **constants):
        compiled = self.compile(kernel, *arguments, **constants)
        self.launch(compiled, *arguments, grid=grid, programs=programs)
        return compiled

    def check(self, expected, *statements, **names):
        """Runs `statements` in a kernel, then compares each expression with its expected value.

        The arrays among `names` become tensors; the rest become globals. Every tensor is read or
        written in a memory order of its own.
        """
        inputs = {
            name: front_end.reordered(self.rng, names.pop(name))
            for name in list(names)
            if isinstance(names[name], np.ndarray)
        }
        outputs = {text: self._unlike(value) for text, value in expected.items()}
        pointers = [f"{name}_in" for name in inputs] + [f"out{i}" for i in range(len(outputs))]
        lines = [f"{x} = tl.load({x}_in + {front_end.offsets(inputs[x])})" for x in inputs]
        lines += statements
        for i, (text, array) in enumerate(outputs.items()):
            lines.append(f"tl.store(out{i} + {front_end.offsets(array)}, {text})")
        text = "\n    ".join([f"@triton.jit\ndef kernel({', '.join(pointers)}):", *lines]) + "\n"

        compiled = self.run(front_end.define(text, **names), *inputs.values(), *outputs.values())
        for text, array in outputs.items():
            assert_same(array, expected[text], f"`{text}`")
        return compiled

    def _verify_each_pass(self, source, options):
        """The installed compiler saves time by not verifying the IR after each pass."""
        flags = ["--frontend", "--all", f"--arch={self.arch}", f"--warps={options['num_warps']}"]
        flags.append(f"--stages={options.get('num_stages', _DEFAULT_STAGES)}")
        flags.append(f"--ctas={options.get('num_ctas', 1)}")
        flags += [f"--{name}" for name in ("wgmma", "tma") if options.get(f"enable_{name}", True)]
        result = subprocess.run(
            [_CUBIND_OPT, *flags, source], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
        assert result.returncode == 0, f"cubind-opt {' '.join(flags)} {source}: {result.stderr}"

    def _unlike(self, expected):
        """A buffer for a result, which differs from it everywhere."""
        expected = np.asarray(expected.value if isinstance(expected, Near) else expected)
        array = front_end.reordered(self.rng, expected)
        array.view(f"u{array.itemsize}")[...] ^= 1 << max(0, 8 * array.itemsize - 2)
        return array
