"""The statements of random programs that use one buffer through descriptors and through pointers.

They keep TMA's rules, which Triton leaves to the kernel: bases, strides and the last coordinate
are multiples of 16 bytes, and a block that is written starts at no negative coordinate.
"""

import contextlib
import math
from dataclasses import dataclass

import elements
import numpy as np
from elements import FLOATS, TYPES
from front_end import offsets, reordered
from numpy_triton import REDUCTIONS
from placement import Descriptor

ELEMENTS = ["i8", "i16", "i32", "i32", "u32", "i64", "fp16", "fp16", "bf16", "fp32", "fp8e5"]
# Those that Triton's front end accepts on any target.
REDUCTIONS_OF = {"i32": [*REDUCTIONS], "u32": [*REDUCTIONS], "i64": [*REDUCTIONS][1:]}
REDUCTIONS_OF |= {name: ["add"] for name in ("fp16", "bf16", "fp32")}
MIN_BLOCK_BYTES = 128


@dataclass
class Region:
    """A dense array for each program. Descriptors may leave out its last rows and columns."""

    type: str
    block: tuple[int, ...]
    shape: list[int]
    # Elements in 16 bytes.
    unit: int
    is_written: bool
    # Arguments that point to it.
    bases: list[str]
    from_host: list[str]

    @property
    def strides(self):
        return [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]


class Descriptors:
    """A part of `random_programs.Program`."""

    def region(self):
        name, rank = self.choose(ELEMENTS), self.choose([1, 2, 2, 2, 2, 3, 3, 4, 5])
        size = np.dtype(TYPES[name]).itemsize
        # A smaller block turns TMA off for the whole kernel, so it is rare.
        least = MIN_BLOCK_BYTES if self.chance(0.95) else 0
        while True:
            outer = [1 << int(self.rng.integers(10 if rank == 2 else 4)) for _ in range(rank - 1)]
            block = (*outer, (16 << int(self.rng.integers(7))) // size)
            if least <= math.prod(block) * size and math.prod(block) <= 2 * self.max_elements:
                break
        unit = 16 // size
        shape = [extent + int(self.rng.integers(0, 4)) for extent in outer]
        shape.append(block[-1] + unit * int(self.rng.integers(0, 4)))
        region = Region(name, block, shape, unit, self.chance(0.7), [], [])

        buffer = elements.small(self.rng, name, (self.grid.count, *shape))
        for _ in range(2):
            start = f"{self.grid.slot} * {math.prod(shape)}"
            region.bases.append(self.local(f"{self.argument(buffer.ravel())} + {start}"))
        # All programs get the same descriptor from the host, so none may write through it.
        if not region.is_written and self.chance(0.6):
            view = buffer[0][tuple(map(slice, self.extents(region)))]
            region.from_host.append(self.argument(Descriptor(view, block, self.padding(region))))
        return region

    def extents(self, region):
        cuts = [self.choose([0, 0, 1, 3]) for _ in region.shape]
        least = [1] * len(cuts)
        if region.is_written:
            cuts[-1] *= region.unit
            least[-1] = region.unit
        return [max(x - cut, low) for x, cut, low in zip(region.shape, cuts, least, strict=True)]

    def padding(self, region):
        return "nan" if region.type in FLOATS and self.chance(0.3) else "zero"

    def described(self, region):
        """Source text that makes a descriptor."""
        extents = ", ".join(self.known_or_not(x, 0.8) for x in self.extents(region))
        layout = f"[{extents}], {region.strides}, {list(region.block)}, '{self.padding(region)}'"
        return f"tl.make_tensor_descriptor({self.choose(region.bases)}, {layout})"

    def descriptor_of(self, region, earlier, counter):
        """One of the earlier ones, or a new one, or either as a branch decides."""
        kind = self.choose(["earlier"] * 5 + ["new", "chosen"])
        if kind == "earlier":
            return self.choose(earlier)
        name = self.local(self.described(region) if kind == "new" else self.choose(earlier))
        if kind == "chosen":
            with self.block(f"if ({counter} + {self.grid.slot}) & 1 == 0:"):
                self.run(f"{name} = {self.choose([*earlier, self.described(region)])}")
        return name

    def corner(self, region, counter, *, written):
        starts = [0, 0, 0, 1, 2, counter, counter, self.grid.slot, self.turns]
        starts += [] if written else [-1, f"(1 - {counter})"]
        texts = [str(self.choose(starts)) for _ in region.block]
        if self.chance(0.1):
            texts[self.rng.integers(len(texts))] = "1024"
        return f"[{', '.join(texts)} * {region.unit}]"

    def through_descriptors(self):
        """Loads, stores and reductions whose blocks overlap, mixed with plain accesses."""
        region = self.region()
        made = [self.local(self.described(region)) for _ in range(self.rng.integers(1, 3))]
        made += region.from_host * 2
        value = self.local(self.cast(self.tile(region.block), "i32"))
        kinds = ["load"] * 4 + ["plain load", "early load"]
        if region.is_written:
            kinds += ["store"] * 3 + ["plain store"] * 2
            kinds += ["reduce"] * 2 * (region.type in REDUCTIONS_OF)
        for _ in range(self.rng.integers(1, 3)):
            counter = f"n{len(self.lines)}"
            turns = self.choose([1, 1, 0, 2, 5]) if self.depth < 2 else 1
            with self.repeated(counter, turns, reads_its_writes=region.is_written):
                for _ in range(self.rng.integers(1, 5)):
                    source = self.descriptor_of(region, made, counter)
                    self.described_access(self.choose(kinds), region, source, value, counter)
        self.keep(value)

    def described_access(self, kind, region, source, value, counter):
        corner = self.corner(region, counter, written=not kind.endswith("load"))
        layout = reordered(self.rng, np.empty(region.block, np.int8))
        pointers = f"{self.choose(region.bases)} + {offsets(layout)}"
        load = f"tl.load({pointers})" if kind == "plain load" else f"{source}.load({corner})"
        # It starts on every path, but only one of them uses its value.
        if kind == "early load":
            load = self.local(load)
        branch = f"if ({counter} + {self.grid.slot}) & {self.choose([1, 2])} == 0:"
        branches = kind == "early load" or self.chance(0.15)
        with self.block(branch) if branches else contextlib.nullcontext():
            stored = self.cast(value, region.type)
            if kind == "plain store":
                self.run(f"tl.store({pointers}, {stored})")
            elif kind == "store":
                self.run(f"{source}.store({corner}, {stored})")
            elif kind == "reduce":
                reduction = self.choose(REDUCTIONS_OF[region.type])
                self.run(f"{source}.atomic_{reduction}({corner}, {stored})")
            else:
                loaded = self.local(load)
                if region.type in FLOATS:
                    wide = self.local(self.cast(loaded, "fp32"))
                    loaded = self.local(f"tl.where({wide} == {wide}, {wide}, 5.0)")
                self.run(f"{value} = {value} * 3 + {self.cast(loaded, 'i32')}")
