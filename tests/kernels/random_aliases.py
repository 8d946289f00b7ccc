"""The statements of random programs that read and write one buffer, under several names.

Accesses take effect in program order, with one exception: those with the same offsets from
different bases need a barrier, a reduction, a scan or a dot between them. So where bases differ,
these statements add one. No tensor of addresses holds duplicates.
"""

from dataclasses import dataclass

import elements
import numpy as np
from elements import FLOATS, SIGNED
from front_end import offsets, reordered
from random_products import OPERANDS, TURNS


@dataclass(frozen=True)
class Name:
    """A pointer to the program's own part of a buffer, and how far it may be from its start."""

    text: str
    shifts: frozenset = frozenset([0])


class Aliases:
    """A part of `random_programs.Program`."""

    def names_of_buffer(self, name, size, shifts):
        """Several arguments that point into one new buffer."""
        stride = size + -(-max(shifts) // 16) * 16
        buffer = elements.small(self.rng, name, self.grid.count * stride)
        arguments = [self.argument(buffer[shift:]) for shift in shifts]
        return [
            Name(self.local(f"{argument} + {self.grid.slot} * {stride}"), frozenset([shift]))
            for argument, shift in zip(arguments, shifts, strict=True)
        ]

    def either(self, first, second):
        """One of two pointers, chosen at run time."""
        condition = self.mask(())
        forms = [f"tl.where({condition}, {first.text}, {second.text})"]
        forms += [f"{first.text} if {condition} else {second.text}"]
        return Name(self.local(self.choose(forms)), first.shifts | second.shifts)

    def walk(self, shape):
        """Offsets that visit each element of a dense tile once."""
        plain, last = offsets(reordered(self.rng, np.empty(shape, np.int8))), np.prod(shape) - 1
        return self.choose([plain] * 4 + [f"({last} - {plain})", f"({plain} ^ {last // 3})"])

    def separate(self, value):
        """Writes a statement that orders all accesses, and may change `value`."""
        axis = int(np.argmax(self.shape(value)))
        reduced = f"tl.expand_dims(tl.reduce({value}, {axis}, add), {axis})"
        forms = [f"{value} = {value} + {reduced}", f"{value} = tl.cumsum({value}, {axis})"]
        self.run(self.choose([*forms, "tl.debug_barrier()", "tl.debug_barrier()"]))

    def in_place(self):
        """Loads, stores and atomics on one tile, through any of its names and in any layout."""
        side = min(self.choose([4, 8, 16, 32, 32]), 1 << self.max_elements.bit_length() // 2)
        shape = self.choose([(side, side), (side, side), (side * side,), (2, side, side // 2)])
        name, size = self.choose([*SIGNED, *FLOATS, "i32"]), side * side
        shifts = [0, 0, self.choose([0, 0, 0, 1, 4, 16])]
        names = self.names_of_buffer(name, size, shifts)
        if self.chance(0.5):
            (unrelated,) = self.names_of_buffer(name, size, [0])
            pair = [unrelated, self.choose(names)]
            names.append(self.either(*pair[:: self.choose([1, -1])]))
        walks = [self.walk(shape) for _ in range(self.rng.integers(1, 4))]
        value = self.local(self.cast(self.tile(shape), "i32"))

        kinds = ["load", "store"] * 3 + ["shuffle", "shuffle", "scalar"]
        kinds += ["atomic"] * (name in ("i32", "i64"))
        steps = ["load", *(self.choose(kinds) for _ in range(self.rng.integers(1, 5))), "store"]
        counter, turns = f"n{len(self.lines)}", self.choose([1, 1, 3]) if self.depth < 2 else 1
        with self.repeated(counter, turns, reads_its_writes=True):
            # Since the last separation, the shifts that each tensor of offsets was used with.
            unordered = {}
            for step in steps:
                if step == "shuffle":
                    order = tuple(self.rng.permutation(len(shape)).tolist())
                    self.run(f"{value} = tl.reshape(tl.permute({value}, {order}), {shape})")
                    continue
                base, walk = self.choose(names), self.choose(walks)
                if step == "scalar":
                    loaded = f"tl.load({base.text} + {self.rng.integers(size)})"
                    self.run(f"{value} = {value} + {self.cast(loaded, 'i32')}")
                    continue
                key = self.array(walk).tobytes()
                if key in unordered and len(unordered[key] | base.shifts) > 1:
                    self.separate(value)
                    unordered.clear()
                unordered[key] = unordered.get(key, frozenset()) | base.shifts
                pointers = f"{base.text} + {walk}"
                if not any(shifts) and self.chance(0.15):
                    other = f"{self.choose(names).text} + {walk}"
                    pointers = f"tl.where({self.mask(shape)}, {pointers}, {other})"
                self.access(step, pointers, value, name)
            # A loop may bring the first access after the last.
            if self.depth > 0 and any(shifts):
                self.separate(value)
        self.keep(value)

    def access(self, kind, pointers, value, name):
        mask = self.mask(self.shape(value)) if self.chance(0.2) else None
        if kind == "store":
            self.run(f"tl.store({pointers}, {self.cast(value, name)}{f', {mask}' if mask else ''})")
            return
        if kind == "atomic":
            old = f"tl.atomic_add({pointers}, {self.cast(value, name)})"
        else:
            old = f"tl.load({pointers}{f', {mask}, 0' if mask else ''})"
        self.run(f"{value} = {value} * 3 + {self.cast(self.local(old), 'i32')}")

    def recurrence(self):
        """A loop with a dot, in which each iteration loads what an earlier one stored."""
        if self.depth == 2:
            return
        name, shape = self.choose(OPERANDS), (self.choose([16, 32]), 32)
        is_operand, size = self.chance(0.5), shape[0] * shape[1]
        stored = name if is_operand else self.choose(["i32", "i32", "fp32", "fp16", "i8"])
        # The state stays in one tile, or moves on and is read this many iterations later.
        delay = self.choose([0, 0, 0, 1, 2])
        room = size * (TURNS + delay if delay else 1)
        source, target = self.names_of_buffer(stored, room, [0, 0])
        naming = self.choose(["one", "two", "two", "swapped", "swapped", "chosen"])
        if naming in ("swapped", "chosen"):
            (other,) = self.names_of_buffer(stored, room, [0])
            target = other if naming == "swapped" else self.either(other, target)
        source, target = source.text, (source if naming == "one" else target).text
        reads = self.walk(shape)
        writes = reads if self.chance(0.6) else self.walk(shape)

        counter, total = f"n{len(self.lines)}", self.local(f"tl.full({shape}, 1, tl.int32)")
        if delay:
            reads = f"{counter} * {size} + {reads}"
            writes = f"({counter} + {delay}) * {size} + {writes}"

        def stream(shape):
            layout = reordered(self.rng, np.empty(shape, np.int8))
            buffer = self.argument(elements.small(self.rng, name, TURNS * layout.size))
            return f"tl.load({buffer} + {counter} * {layout.size} + {offsets(layout)})"

        def store():
            self.run(f"tl.store({target} + {writes}, {self.small_operand(total, stored)})")

        store_place = self.choose(["first", "middle", "last", "last", "last"])
        # Triton starts only a dot's factors early.
        is_racy = is_operand and naming in ("two", "chosen")
        turns = int(self.rng.integers(2, TURNS + 1))
        with self.repeated(counter, turns, reads_its_writes=is_racy):
            if store_place == "first":
                store()
            state = self.local(f"tl.load({source} + {reads})")
            if store_place == "middle":
                store()
            left = state if is_operand else stream(shape)
            product = self.product(left, stream((32, 32)), name)
            addend = "" if is_operand else f" + {self.cast(state, 'i32')}"
            self.run(f"{total} = {total} * 3 + tl.cast({product}, tl.int32){addend}")
            if store_place == "last":
                store()
            if naming == "swapped":
                self.run(f"{source}, {target} = {target}, {source}")
        self.keep(total)
