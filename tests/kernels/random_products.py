"""The statements of random programs that multiply matrices."""

import elements
import numpy as np
from elements import in_triton
from front_end import offsets, reordered

OPERANDS = ["fp16", "fp16", "fp16", "bf16", "fp32", "fp32", "fp64", "i8", "fp8e4nv", "fp8e5"]
TURNS = 5


class Products:
    """A part of `random_programs.Program`. Results become integers, which drops a zero's sign."""

    def product_shapes(self, left=None):
        """Of the two operands and of the sum."""
        while True:
            batch, m, k = (
                self.choose([(), (), (), (2,)]),
                1 << self.rng.integers(8),
                self.choose([32, 64]),
            )
            if left:
                *batch, m, k = left
            n = 1 << self.rng.integers(7)
            shapes = [tuple(map(int, (*batch, *pair))) for pair in ((m, k), (k, n), (m, n))]
            if (left and n == 1) or max(
                map(np.prod, shapes[1 if left else 0 :])
            ) <= 2 * self.max_elements:
                return shapes

    def product(self, left, right, name, total=None):
        result = {"i8": "i32", "fp64": "fp64"}.get(name, "fp32")
        precision = self.choose(["tf32", "tf32", "tf32x3", "ieee"])
        start = f"tl.cast({total}, {in_triton(result)}), " if total else ""
        settings = f"input_precision='{precision}', out_dtype={in_triton(result)}"
        return f"tl.dot({left}, {right}, {start}{settings})"

    def small_operand(self, value, name):
        return self.cast(f"({self.cast(value, 'i32')} & 7)", name)

    def operand(self, shape, name):
        """Loaded, as it is or as a view, or else made of an earlier value."""
        earlier = self.chance(0.4) and self.pick(lambda array: array.size == np.prod(shape))
        if earlier:
            return f"tl.reshape({self.small_operand(earlier, name)}, {shape})"
        if self.chance(0.2):
            return self.small_operand(self.tile(shape), name)
        order = tuple(self.rng.permutation(len(shape)).tolist())
        stored = tuple(shape[order.index(axis)] for axis in range(len(shape)))
        masking = (
            f", {self.mask(stored)}, {self.constant_operand(name)}" if self.chance(0.3) else ""
        )
        loaded = self.let(f"tl.load({self.fresh_buffer(stored, name)}{masking})")
        return f"tl.permute({loaded}, {order})"

    def constant_operand(self, name):
        return self.cast(f"tl.full((), {self.choose([0, 0, 3])}, tl.int32)", name)

    def dot(self):
        name = self.choose(OPERANDS)
        earlier = self.chance(0.6) and self.pick(
            lambda a: a.ndim in (2, 3) and a.shape[-1] in (32, 64)
        )
        left, right, _ = self.product_shapes(earlier and self.shape(earlier))
        left = self.small_operand(earlier, name) if earlier else self.operand(left, name)
        self.let(f"tl.cast({self.product(left, self.operand(right, name), name)}, tl.int32)")

    def dot_loop(self):
        """Each operand moves on through its buffer, by a carried pointer or by the counter."""
        if self.depth == 2:
            return
        name, (*shapes, result) = self.choose(OPERANDS), self.product_shapes()
        counter, total = f"n{len(self.lines)}", self.let(f"tl.full({result}, 1, tl.int32)")
        self.values.remove(total)
        loads, advances = [], []
        for shape in shapes:
            if self.chance(0.2):
                loads.append(self.operand(shape, name))
                continue
            layout = reordered(self.rng, np.empty(shape, np.int8))
            pointer = f"p{len(self.lines)}"
            buffer = self.argument(elements.small(self.rng, name, TURNS * layout.size))
            self.run(f"{pointer} = {buffer} + {offsets(layout)}")
            if self.chance(0.5):
                advances.append(f"{pointer} = {pointer} + {layout.size}")
            else:
                pointer += f" + {counter} * {layout.size}"
            limit = f"{offsets(layout)} < {layout.size} - 16 * {counter}"
            masking = f", {limit}, {self.constant_operand(name)}" if self.chance(0.5) else ""
            loads.append(f"tl.load({pointer}{masking})")

        turns = f"{self.turns} + {self.choose([0, TURNS - self.max_turns])}"
        self.names[counter] = np.int32(0)
        with self.block(
            f"for {counter} in tl.range({turns}, num_stages={self.rng.integers(1, 5)}):"
        ):
            self.run(f"{total} = tl.cast({self.product(*loads, name, total)}, tl.int32)")
            self.let(total)
            self.statements(self.rng.integers(0, 3))
            for advance in advances:
                self.run(advance)
        self.let(total)
