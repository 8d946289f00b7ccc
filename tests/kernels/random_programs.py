"""Writes random kernels whose text both Triton and numpy_triton can run.

Each statement runs on NumPy as soon as it is written, which tells its result's shape, type and
size. Integers wrap and floats only ever hold small whole numbers, so every result is exact.
"""

import contextlib
import copy

import elements
import numpy as np
import numpy_triton
from elements import FLOATS, FP8, SIGNED, STORED, in_triton
from front_end import offsets, reordered
from numpy_triton import Grid
from random_aliases import Aliases
from random_descriptors import Descriptors
from random_large_dots import LargeDots
from random_products import Products
from random_tails import Tails
from random_wraps import Wraps

BLOCKS = 2
MAX_TURNS = 3
TABLE_MIDDLE = 1 << 15
INTEGERS = [*SIGNED, "i32", "i32", "u8", "u32"]
# A GPU must run every program of the grid, and allocate the gaps between far addresses.
DEVICE_GRID_LIMIT = 1 << 20
DEVICE_ADDRESS_ROOM = 5 << 30
EMULATOR_ADDRESS_ROOM = 1 << 39

# The statements that each theme is about.
THEMES = {
    "tails": ["ragged_tile", "ragged_tile", "ragged_product"],
    "wraps": ["hashed_look_up", "far_access"],
    "recurrences": ["recurrence"],
    "aliases": ["in_place"],
    "large_dots": ["large_dots"],
    "descriptors": ["through_descriptors"],
}
# These need Hopper's shared memory, four warps or aligned buffers, so other themes leave them out.
HOPPER_THEMES = ["large_dots", "descriptors"]

COMBINERS = """
@triton.jit
def add(a, b):
    return a + b

@triton.jit
def differ(a, b):
    return a ^ b

@triton.jit
def larger(a, b):
    return tl.where(a > b, a, b)

@triton.jit
def best(a, i, b, j):
    return larger(a, b), tl.where(a == b, larger(i, j), tl.where(a > b, i, j))

@triton.jit
def compose(scale_a, shift_a, scale_b, shift_b):
    return scale_a * scale_b, shift_a * scale_b + shift_b
"""


class Program(Products, Tails, Wraps, Aliases, LargeDots, Descriptors):
    """A kernel under construction. A value is the name of one of its variables."""

    def __init__(self, rng, max_elements, grid, on_device):
        self.rng = rng
        self.grid = grid
        self.address_room = DEVICE_ADDRESS_ROOM if on_device else EMULATOR_ADDRESS_ROOM
        self.max_elements = max_elements
        self.max_turns = MAX_TURNS
        self.arguments = {}
        self.lines = []
        self.values = []
        self.used = set()
        self.depth = 0
        self.names = numpy_triton.scope(grid.first)
        exec(COMBINERS, self.names)
        self.scalars = [self.argument(np.int32(n)) for n in (48, -32, rng.integers(-9, 10))]
        self.scalars.append(grid.slot)
        self.turns = self.argument(np.int32(rng.choice([0, 1, 2, MAX_TURNS, MAX_TURNS])))
        self.kinds = self.choose_kinds()
        if on_device and grid.first:
            with self.block(f"if {grid.id} < {self.argument(np.int32(grid.first))}:"):
                self.write("return")

    def choose_kinds(self):
        """Programs that leave out whole kinds of statement go deeper into the rest."""
        indexing = [self.look_up, self.arithmetic, self.arithmetic, self.divide, self.select]
        shapes = [self.reshape, self.permute, self.broadcast, self.join_or_split, self.gather]
        combining = [self.combine] * 4
        control = [self.control_flow, self.control_flow, self.early_return]
        others = [self.positions, self.tile, self.convert, self.store, self.atomic]
        products = [self.dot, self.dot, self.dot_loop]
        rare = [self.histogram, self.own_code, self.window]
        groups = [indexing, shapes, combining, control, others, products, rare]
        return [self.look_up, *(kind for group in groups if self.chance(0.6) for kind in group)]

    def text(self):
        head = f"{COMBINERS}\n@triton.jit\ndef kernel({', '.join(self.arguments)}):"
        return "\n    ".join([head, *self.lines]) + "\n"

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return self.rng.random() < probability

    def argument(self, value):
        name = f"a{len(self.arguments)}"
        self.arguments[name] = value
        self.names[name] = numpy_triton.scope(0, x=copy.deepcopy(value))["x"]
        return name

    def write(self, line):
        self.lines.append("    " * self.depth + line)

    def run(self, statement):
        self.write(statement)
        exec(statement, self.names)

    def local(self, expression):
        """A variable that other statements do not pick."""
        name = f"v{len(self.lines)}"
        self.run(f"{name} = {expression}")
        return name

    def let(self, expression):
        self.values.append(self.local(expression))
        return self.values[-1]

    def keep(self, expression):
        """Stores the value, so that it is compared, and offers it to later statements."""
        value = self.let(expression)
        self.used.add(value)
        self.store(value)

    def known_or_not(self, number, known=0.6):
        """The number as a constant, or as an argument."""
        return str(number) if self.chance(known) else self.argument(np.int32(number))

    @contextlib.contextmanager
    def block(self, header):
        """Values made inside end with it."""
        self.write(header)
        outer, self.depth = len(self.values), self.depth + 1
        yield
        del self.values[outer:]
        self.depth -= 1

    def repeated(self, counter, turns, *, reads_its_writes=False):
        """A block that runs `turns` times. For one turn, there is no loop.

        As in Triton, a loop with stages may not load what it has just written under another name.
        """
        self.names[counter] = np.int32(0)
        if turns == 1:
            self.write(f"{counter} = 0")
            return contextlib.nullcontext()
        stages = self.choose([1, 2, 3, 3, 4])
        stages = 1 if reads_its_writes else stages
        return self.block(
            f"for {counter} in tl.range({self.known_or_not(turns)}, num_stages={stages}):"
        )

    def array(self, expression):
        return np.asarray(eval(expression, self.names))

    def shape(self, value):
        return self.array(value).shape

    def type(self, value):
        return elements.name_of(self.array(value).dtype)

    def pick(self, suits=lambda array: True):
        """A value that suits, most often a recent one, or None."""
        found = [value for value in self.values if suits(self.array(value))]
        if not found:
            return None
        value = found[-min(len(found), self.rng.geometric(0.4))]
        self.used.add(value)
        return value

    def tensor(self):
        return self.pick(lambda array: array.ndim > 0) or self.tile()

    def random_shape(self, size=None):
        bits = self.max_elements.bit_length() - 1
        bits = size.bit_length() - 1 if size else max(self.rng.integers(0, bits + 1, 2))
        cuts = np.sort(self.rng.integers(0, bits + 1, self.choose([0, 0, 1, 1, 1, 2, 3])))
        return tuple(1 << int(width) for width in np.diff([0, *cuts, bits]))

    def cast(self, value, target):
        source = self.type(value)
        if source == target:
            return value
        if target in FLOATS + FP8 and source not in [*FLOATS, *FP8, "i1"]:
            value = f"{value} & 7"
        if source in FP8 or target in FP8:
            value = f"tl.cast({value}, tl.float32)"
        if source in FLOATS + FP8 and target in INTEGERS:
            value = f"tl.cast({value}, tl.int32)"
        return f"tl.cast({value}, {in_triton(target)})"

    def integer(self, value):
        return value if self.type(value) in INTEGERS else self.cast(value, self.choose(INTEGERS))

    def constant(self, name):
        number = self.choose([0, 1, 2, 3, 4, 6, 8, 15, 16, 32, 64, -1, -2, -16, -64])
        return self.cast(f"tl.full((), {number}, tl.int32)", name)

    def zero(self, name):
        return self.cast("tl.full((), 0, tl.int32)", name)

    def partner(self, shape, name):
        """An expression of the given type that broadcasts to `shape`."""

        def fits(array):
            sizes = zip(array.shape[::-1], shape[::-1], strict=False)
            return array.ndim <= len(shape) and all(a in (1, b) for a, b in sizes)

        kind = self.rng.random()
        if kind < 0.25:
            return self.constant(name)
        if kind < 0.4:
            return self.cast(self.choose(self.scalars), name)
        part = tuple(size if self.chance(0.7) else 1 for size in shape)
        fresh = self.positions if self.chance(0.5) else self.tile
        value = (kind < 0.8 and self.pick(fits)) or fresh(part)
        self.used.add(value)
        return self.cast(value, name)

    def mask(self, shape):
        left = self.positions(shape) if self.chance(0.6) else self.partner(shape, "i32")
        comparison = self.choose(["<", "<", "<=", ">", ">=", "==", "!="])
        return f"({left} {comparison} {self.partner(shape, 'i32')})"

    def fresh_buffer(self, shape, name):
        """Pointers to memory that no other statement or block touches."""
        layout = reordered(self.rng, np.empty(shape, np.int8))
        stride = layout.size + self.choose([0, 0, 16, 1, 2])
        buffer = self.argument(elements.small(self.rng, name, BLOCKS * stride))
        return f"{buffer} + {self.grid.slot} * {stride} + {offsets(layout)}"

    # The statements.

    def positions(self, shape=None):
        shape = self.random_shape() if shape is None else shape
        start = self.choose([0, 0, 0, 16, 2, -64, *self.scalars])
        layout = reordered(self.rng, np.empty(shape, np.int8))
        return self.let(f"tl.cast({offsets(layout)} + {start}, tl.int32)")

    def tile(self, shape=None):
        shape = self.random_shape() if shape is None else shape
        return self.let(f"tl.load({self.fresh_buffer(shape, self.choose(STORED))})")

    def look_up(self):
        index = self.pick(lambda a: a.dtype.kind == "i" and abs(a.astype(float)).max() < 8192)
        index, name = index or self.positions(), self.choose(STORED)
        table = self.argument(elements.small(self.rng, name, 2 * TABLE_MIDDLE))
        shape = self.shape(index)
        masking = f", {self.mask(shape)}, {self.partner(shape, name)}" if self.chance(0.5) else ""
        self.let(f"tl.load({table} + {TABLE_MIDDLE} + {index}{masking})")

    def arithmetic(self):
        x = self.integer(self.pick())
        y = self.partner(self.shape(x), self.type(x))
        forms = [f"{x} {operator} {y}" for operator in "+++--**&|^"]
        forms += [f"{x} << ({y} & 3)", f"{x} >> ({y} & 3)", f"tl.abs({x})"]
        forms += [f"tl.minimum({x}, {y})", f"tl.maximum({x}, {y})"]
        self.let(self.choose(forms))

    def divide(self):
        x = self.integer(self.pick())
        divisor = self.choose([2, 3, 4, 8, 12, 16, 32, 64, -4, self.scalars[0]])
        divisor = f"tl.cast({divisor}, {in_triton(self.type(x))})"
        self.let(f"{self.choose(['quotient', 'remainder'])}({x}, {divisor})")

    def select(self):
        x = self.pick()
        shape = self.shape(x)
        self.let(f"tl.where({self.mask(shape)}, {x}, {self.partner(shape, self.type(x))})")

    def convert(self):
        self.let(self.cast(self.pick(), self.choose(STORED + INTEGERS)))

    def reshape(self):
        x = self.tensor()
        self.let(f"tl.reshape({x}, {self.random_shape(self.array(x).size)})")

    def permute(self):
        x = self.tensor()
        self.let(f"tl.permute({x}, {tuple(self.rng.permutation(len(self.shape(x))).tolist())})")

    def broadcast(self):
        x = self.pick(lambda array: array.ndim < 4) or self.tile((4,))
        shape, room = self.shape(x), self.max_elements // self.array(x).size
        axis = int(self.rng.integers(len(shape) + 1))
        shape = (*shape[:axis], min(room or 1, self.choose([1, 2, 4, 16, 64])), *shape[axis:])
        self.let(f"tl.broadcast_to(tl.expand_dims({x}, {axis}), {shape})")

    def join_or_split(self):
        x = self.tensor()
        array = self.array(x)
        if array.ndim < 4 and array.size < self.max_elements and self.chance(0.5):
            self.let(f"tl.join({x}, {self.cast(self.tile(array.shape), self.type(x))})")
        elif array.size > 1:
            shape = (*self.random_shape(array.size // 2), 2)
            self.let(f"tl.split(tl.reshape({x}, {shape}))[{self.choose([0, 1])}]")

    def gather(self):
        x = self.tensor()
        shape = self.shape(x)
        axis = self.rng.integers(len(shape))
        index = f"({self.positions(shape)} ^ {self.partner(shape, 'i32')}) & {shape[axis] - 1}"
        self.let(f"tl.gather({x}, {index}, {axis})")

    def combine(self):
        x, scans = self.tensor(), self.chance(0.35)
        shape, name = self.shape(x), self.type(x)
        axis = self.rng.integers(len(shape))
        combiner = self.choose(["add", "add", "differ", "larger", "compose" if scans else "best"])
        if combiner == "add" and name in FLOATS + FP8:
            operands = self.cast(x, "fp32")
        elif combiner == "larger" and name in FLOATS or combiner == "differ" and name == "i1":
            operands = x
        elif combiner == "best":
            operands = f"({self.integer(x)}, {self.positions(shape)})"
        elif combiner == "compose":
            operands = f"({self.cast(x, 'i32')} | 1, {self.positions(shape)})"
        else:
            operands = self.integer(x)

        function = "associative_scan" if scans else "reduce"
        direction = f", {self.chance(0.4)}" if scans else ""
        result = f"tl.{function}({operands}, {axis}, {combiner}{direction})"
        if combiner in ("best", "compose"):
            result += "[1]"
        elif combiner == "add":
            result = self.integer(result)
        result = self.let(result)
        if not scans and self.chance(0.5):
            self.used.add(result)
            self.let(f"{self.cast(x, 'i32')} - tl.expand_dims({self.cast(result, 'i32')}, {axis})")

    def histogram(self):
        x = self.tensor()
        values = f"tl.reshape({self.cast(x, 'i32')}, ({self.array(x).size},))"
        self.let(f"tl.histogram({values}, {self.choose([1, 4, 32, 256])})")

    def own_code(self):
        x = self.tensor()
        name = self.choose(["i8", "i16", "i32"]) if self.array(x).size >= 4 else "i32"
        operands = f"{self.cast(x, name)}, {self.cast(self.tile(self.shape(x)), name)}"
        pack = 32 // int(name[1:])
        assembly = f"'{numpy_triton.XOR}', '=r,r,r', [{operands}], {in_triton(name)}, True, {pack}"
        forms = [
            f"tl.inline_asm_elementwise({assembly})",
            f"tl.map_elementwise(larger, {operands})",
        ]
        self.let(self.choose(forms))

    def window(self):
        rows, columns = int(self.rng.integers(1, 40)), self.choose([16, 48, 64])
        base = self.argument(elements.small(self.rng, self.choose(SIGNED + FLOATS), rows * columns))
        block = [self.choose([1, 4, 16]), self.choose([16, 32])]
        shape = f"[{rows}, {columns - self.choose([0, 0, 3])}], [{columns}, 1], {block}"
        corner = f"[{self.choose(self.scalars)}, {self.choose([0, 16, -16])}]"
        self.let(f"tl.make_tensor_descriptor({base}, {shape}).load({corner})")

    def store(self, value=None):
        value = value or self.pick()
        shape = self.shape(value)
        mask = f", {self.mask(shape)}" if self.chance(0.3) else ""
        self.run(f"tl.store({self.fresh_buffer(shape, self.type(value))}, {value}{mask})")

    def atomic(self):
        x, name = self.pick(), self.choose(["i32", "i64"])
        self.let(f"tl.atomic_add({self.fresh_buffer(self.shape(x), name)}, {self.cast(x, name)})")

    def early_return(self):
        if self.depth == 0 and self.chance(0.5):
            with self.block(f"if {self.mask(())} & ({self.grid.slot} == 1):"):
                self.store()
                self.statements(1)
                self.write("return")

    def body(self, header, carried, counter=None):
        """A few statements, and then an update of each carried value."""
        with self.block(header):
            if counter:
                self.names[counter] = np.int32(0)
                self.scalars.append(f"tl.cast({counter}, tl.int32)")
            self.statements(self.rng.integers(1, 4))
            for value in carried:
                shape, name = self.shape(value), self.type(value)
                other = self.partner(shape, name)
                mixed = f"tl.where({self.mask(shape)}, {value}, {other})"
                self.run(f"{value} = {f'{value} + {other}' if name in INTEGERS else mixed}")
            if header.startswith("while"):
                self.write(f"{counter} += 1")
            if counter:
                self.scalars.pop()

    def control_flow(self):
        if self.depth == 2:
            return
        carried = [self.let(self.pick()) for _ in range(self.rng.integers(1, 3))]
        counter, kind = f"n{len(self.lines)}", self.choose(["for", "for", "while", "if", "if"])
        if kind == "for":
            step = self.choose([1, 2, 16])
            self.body(
                f"for {counter} in range(0, {self.turns} * {step}, {step}):", carried, counter
            )
        elif kind == "while":
            self.run(f"{counter} = {self.turns} * 0")
            self.body(f"while {counter} < {self.turns}:", carried, counter)
        else:
            self.body(f"if {self.mask(())}:", carried)
            if self.chance(0.5):
                self.body("else:", carried[:1])
        self.used -= set(carried)

    def statements(self, count):
        first = len(self.values)
        for _ in range(count):
            self.choose(self.kinds)()
        for value in [value for value in self.values[first:] if value not in self.used][-4:]:
            self.store(value)

    def themed_statements(self, theme):
        """Some of the theme's statements, and then a few of any kind, which may nest more."""
        own = [getattr(self, kind) for kind in THEMES[theme]]
        for _ in range(1 if theme in ("recurrences", "large_dots") else self.rng.integers(1, 3)):
            self.choose(own)()
        other = self.choose([name for name in THEMES if name not in HOPPER_THEMES])
        others = [getattr(self, kind) for kind in THEMES[other]]
        self.kinds += [self.control_flow, *own, *others]
        self.statements(self.rng.integers(0, 3))


def _late_grid(rng, on_device, cluster_size):
    """Programs with large ids, often on both sides of a power of two."""
    axis = int(rng.choice([0, 0, 0, 1, 2]))
    limit = 65535 if axis else DEVICE_GRID_LIMIT if on_device else (2**31 - 1) // cluster_size
    power = 1 << int(rng.integers(8, limit.bit_length()))
    first = rng.choice([power - 1, power, rng.integers(power), 255, limit])
    return Grid(BLOCKS, int(min(first, limit - BLOCKS)), axis)


def generate(rng, theme, max_elements, on_device, cluster_size):
    """Returns a `numpy_triton.Case`. The theme is "general" or one of THEMES."""
    while True:
        late = rng.random() < (0.7 if theme == "wraps" else 0.1)
        grid = _late_grid(rng, on_device, cluster_size) if late else Grid(BLOCKS)
        program = Program(rng, max_elements, grid, on_device)
        program.choose([program.tile, program.positions, program.positions])()
        if theme == "general":
            program.statements(rng.integers(5, 14))
        else:
            program.themed_statements(theme)
        # An index that was small when it was written may have grown in a later turn of a loop.
        with contextlib.suppress(IndexError):
            return numpy_triton.run(program.text(), grid, program.arguments)
