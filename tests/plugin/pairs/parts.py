"""The parts from which a pair is composed, as templates of Python source.

A value comes from a source, and is put into holders. The outermost holder is bound to a root, which
is what a kernel can name. A function reads the root, opens the holders, and makes some use of the
value. That function has a place in the kernel's call graph, and an entry compiles the kernel.

In a template, `<<a||b>>` is `a` in the first job and `b` in the second. `$v` is the expression for
the value so far, `$e` the kernel's expression so far, and `$a` the first job's value.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Part:
    name: str
    # The template that the part adds. Each table says what it is.
    text: str = ""
    # Statements before the function that reads the value, and after the kernel.
    setup: str = ""
    late: str = ""
    # How a kernel gets at what the part holds.
    read: str = "$e"
    files: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    # For a value and a use, the types that must meet. For a root, see ROOTS.
    tags: str = ""
    # The first release of Triton that has what the part needs.
    since: str = "3.2"
    # An unchanged job that has only such parts must skip the front end.
    plain: bool = False


def plain(*args, **options):
    return Part(*args, plain=True, **options)


MISLEADING = """
    class Quiet($base):
        __repr__ = __str__ = lambda self: "quiet"
        __eq__ = lambda self, other: isinstance(other, Quiet)
        __hash__ = lambda self: 0
"""

# `text` is the two values. `$m` and `$n` are different small numbers.
VALUES = [
    plain("integer", "$m||$n", tags="number count equal text"),
    plain("power of two", "2 ** ($m % 3 + 1)||2 ** ($n % 3 + 4)", tags="number size equal text"),
    plain("integers of one hash", "-1||-2", tags="number equal text"),
    plain("wide integer", "$m||$m + 2 ** 61 - 1", tags="number equal text"),
    plain("float", "$m.5||$n.25", tags="number equal text"),
    plain("last bit of a float", "$m.0||math.nextafter($m, 99)", tags="equal text"),
    plain("sign of zero", "0.0||-0.0", tags="text"),
    plain("nan", "float('nan')||float('inf')", tags="number text"),
    plain("1 and True", "1||True", tags="typed text"),
    plain("1 and 1.0", "1||1.0", tags="typed text"),
    plain("number and string", "$m||'$m'", tags="equal"),
    plain("truth", "True||False", tags="number truth equal text"),
    plain("None and 0", "None||0", tags="none text"),
    plain("None and its name", "None||'None'", tags="none"),
    plain("string", "'s$m'||'s$n'", tags="string length equal text"),
    plain("cache modifier", "'.ca'||'.cg'", tags="modifier equal text"),
    plain("dtype", "tl.float16||tl.bfloat16", tags="dtype text"),
    plain("sign of a dtype", "tl.int8||tl.uint8", tags="dtype text"),
    Part("pointer type", "tl.pointer_type(tl.int8)||tl.pointer_type(tl.int16)", tags="pointer"),
    Part("shape", "(2, 4)||(4, 2)", tags="shape", since="3.6"),
    Part("types in a tuple", "(1, 2)||(True, 2)", tags="text"),
    Part("Triton's enum", "tl.PropagateNan.ALL||tl.PropagateNan.NONE", tags="nan"),
    Part("Triton's builtin", "tl.exp2||tl.log2", tags="function"),
    Part("Triton's jit function", "tl.sigmoid||tl.zeros_like", tags="function"),
    Part(
        "jit function",
        "halve||square",
        """
        @jit
        def halve(x):
            return x * 0.5
        @jit
        def square(x):
            return x * x
        """,
        tags="function",
    ),
    Part(
        "member of an IntEnum",
        "Level.ONLY||Level.ONLY",
        "Level = enum.IntEnum('Level', {'ONLY': <<$m||$n>>})",
        tags="number",
    ),
    Part(
        "int with a misleading repr",
        "Quiet($m)||Quiet($n)",
        MISLEADING.replace("$base", "int"),
        tags="number count",
    ),
    Part(
        "float with a misleading repr",
        "Quiet($m)||Quiet($n)",
        MISLEADING.replace("$base", "float"),
        tags="number",
    ),
    Part(
        "object with a truth value",
        "Switch()||Switch()",
        """
        class Switch:
            __repr__ = lambda self: "switch"
            __bool__ = lambda self: <<True||False>>
        """,
        tags="truth",
    ),
]

# `text` is statements that change the scalar `x`.
USES = [
    plain("operand", "x += $e", tags="number"),
    plain("fill value", "x += tl.full((), $e, tl.float32)", tags="number"),
    plain("promotion", "x += (x > 0) + $e", tags="typed"),
    plain("comparison", "if $e == $a:\n    x += 1", tags="equal"),
    plain("condition", "if not $e:\n    x += 1", tags="truth"),
    plain("test for None", "if $e is None:\n    x += 1", tags="none"),
    plain("unrolled loop", "for _ in tl.static_range($e):\n    x *= x", tags="count"),
    plain("loop bound", "for _ in range($e):\n    x *= x", tags="count"),
    plain("loop attribute", "for _ in tl.range(0, 9, num_stages=$e):\n    x *= x", tags="count"),
    plain("block size", "x += tl.sum(tl.arange(0, $e), 0)", tags="size"),
    Part("block shape", "x += tl.sum(tl.full($e, x, tl.float32))", tags="shape", since="3.6"),
    plain("cast", "x = x.to($e).to(tl.float32)", tags="dtype"),
    Part(
        "method of a dtype",
        "if $e.is_fp16() or $e.is_int8():\n    x += 1",
        tags="dtype",
        since="3.6",
    ),
    Part("pointer cast", "x += tl.load(x.to(tl.int64).to($e))", tags="pointer"),
    plain(
        "keyword",
        "x += tl.load(x.to(tl.int64).to(tl.pointer_type(tl.int32)), cache_modifier=$e)",
        tags="modifier",
    ),
    Part("maximum", "x = tl.maximum(x, 1.0, propagate_nan=$e)", tags="nan"),
    Part("call", "x = $e(x)", tags="function"),
    Part("device print", "tl.device_print($e, x)", tags="string"),
    Part(
        "method of a string",
        "s: tl.constexpr = $e\nx += int(s.strip('s'))",
        tags="length",
        since="3.6",
    ),
    Part(
        "f-string",
        "s: tl.constexpr = $e\n"
        'x = tl.inline_asm_elementwise(f"mov.b32 $0, $1; // {s}", "=r,r", [x], x.dtype, True, 1)',
        tags="text",
    ),
    Part("static print", "tl.static_print($e)", tags="text"),
    Part("static assertion", "tl.static_assert($e == $a)", tags="equal raises"),
]

# `text` is 0 in the first job and 1 in the second. A holder or a root may evaluate it as late as
# the compile. Without it, the value stands in the file.
SOURCES = [
    plain("literal"),
    plain("os.environ", "int(os.environ['CHOICE'])", env={"CHOICE": "<<0||1>>"}),
    plain("os.getenv", "int(os.getenv('CHOICE', '0'))", env={"CHOICE": "<<||1>>"}),
    plain("alias of environ", "'CHOICE' in env", "env = os.environ", env={"CHOICE": "<<||1>>"}),
    plain("file", "int(open('choice').read())", files={"choice": "<<0||1>>"}),
    plain("global", "CHOICE", "CHOICE = <<0||1>>"),
    plain("module", "origin.CHOICE", "import origin", files={"origin.py": "CHOICE = <<0||1>>"}),
    plain("import", "__import__('origin').CHOICE", files={"origin.py": "CHOICE = <<0||1>>"}),
    plain("globals()", "globals()['CHOICE']", "CHOICE = <<0||1>>"),
    plain("sys.argv", "len(sys.argv) - 1", "sys.argv[1:] = <<[]||['--fast']>>"),
    plain("list", "CHOICES[0]", "CHOICES = []\nCHOICES.append(<<0||1>>)"),
    plain("added builtin", "CHOICE", "builtins.CHOICE = <<0||1>>"),
    plain("replaced builtin", "oct(0)", "builtins.oct = lambda _: <<0||1>>"),
    plain("class attribute", "Choice.made", "class Choice:\n    made = <<0||1>>"),
    plain("helper's default", "[choose][0]()", "def choose(made=<<0||1>>):\n    return made"),
    plain("helper's closure", "choose[0]()", "choose = [(lambda c: lambda: c)(<<0||1>>)]"),
    plain("attribute of sys", "sys.choice", "sys.choice = <<0||1>>"),
]

# `text` makes the holder.
HOLDERS = [
    plain("tuple", "(0, $v)", read="$e[1]", since="3.6"),
    plain("submodule", "nested", "nested = types.ModuleType('n')\nnested.x = $v", read="$e.x"),
    Part("list", "[$v]", read="$e[0]"),
    Part("dictionary", "{'k': $v}", read="$e.get('k')", since="3.6"),
    Part("named tuple", "Row(0, $v)", "Row = collections.namedtuple('Row', 'w x')", read="$e.x"),
    Part("Triton's tuple", "[tl.tuple([tl.constexpr($v)])]", read="$e[0][0]", since="3.6"),
    Part("namespace", "types.SimpleNamespace(x=$v)", read="$e.x"),
    Part("getattr", "types.SimpleNamespace(y=$v)", read="getattr($e, 'y')"),
    Part("class", "Constants", "class Constants:\n    x = $v", read="$e.x"),
    Part("base class", "Sub", "class Base:\n    x = $v\nclass Sub(Base):\n    pass", read="$e.x"),
    Part("enum", "Mode.ON", "Mode = enum.Enum('Mode', {'ON': [$v]})", read="$e._value_[0]"),
    Part(
        "attribute of an enum's member",
        "Kind.ON",
        "Kind = enum.Enum('Kind', 'ON')\nKind.ON.x = $v",
        read="$e.x",
    ),
    Part(
        "dataclass that hides a field",
        "Config($v)",
        """
        @dataclasses.dataclass(frozen=True)
        class Config:
            x: object = dataclasses.field(repr=False, compare=False)
        """,
        read="$e.x",
    ),
    Part(
        "class attribute of a dataclass",
        "Tuning()",
        """
        @dataclasses.dataclass(frozen=True)
        class Tuning:
            x = $v
        """,
        read="$e.x",
    ),
    Part(
        "slot",
        "slotted",
        """
        class Slotted:
            __slots__ = ["x"]
            __repr__ = lambda self: "slotted"
            cache_key = "always the same"
        slotted = Slotted()
        slotted.x = $v
        """,
        read="$e.x",
    ),
    Part(
        "property",
        "Computed()",
        """
        class Computed:
            __repr__ = lambda self: "computed"
            x = property(lambda self: $v)
        """,
        read="$e.x",
    ),
    Part(
        "property of a named tuple",
        "Tile(1)",
        """
        class Tile(typing.NamedTuple):
            w: int
            @property
            def x(self):
                return $v
        """,
        read="$e.x",
    ),
    Part(
        "method",
        "Service()",
        """
        class Service:
            __repr__ = lambda self: "service"
            def x(self):
                return $v
        """,
        read="$e.x()",
    ),
    Part(
        "__getitem__",
        "Table()",
        """
        class Table(tuple):
            def __getitem__(self, index):
                return $v
        """,
        read="$e[0]",
    ),
    Part(
        "module's __getattr__",
        "lazy",
        """
        def missing(name):
            if name == "x":
                return $v
            raise AttributeError(name)
        lazy = types.ModuleType("lazy")
        lazy.__getattr__ = missing
        """,
        read="$e.x",
    ),
    Part(
        "module's property",
        "shadowed",
        """
        class Shadowed(types.ModuleType):
            x = property(lambda self: $v)
        shadowed = Shadowed("shadowed")
        vars(shadowed)["x"] = 0
        """,
        read="$e.x",
    ),
    Part(
        "metaclass",
        "Dynamic",
        """
        class Meta(type):
            x = property(lambda cls: $v)
        class Dynamic(metaclass=Meta):
            pass
        """,
        read="$e.x",
    ),
    Part(
        "attribute of a string",
        "label",
        "class Label(str):\n    pass\nlabel = Label('label')\nlabel.x = $v",
        read="$e.x",
    ),
    Part("attribute of a dtype", "mine", "mine = tl.dtype('fp32')\nmine.x = $v", read="$e.x"),
    Part(
        "attribute of a jit function",
        "marked",
        "@jit\ndef marked():\n    pass\nmarked.x = $v",
        read="$e.x",
    ),
    Part(
        "attribute of a partial",
        "[bound]",
        "bound = functools.partial(int)\nbound.x = $v",
        read="$e[0].x",
    ),
    Part("function", "(lambda: $v)", read="$e()"),
    Part("partial", "functools.partial(lambda x: x, $v)", read="$e()"),
]

SETTINGS = {"settings.py": ""}
PACKAGE = {"package/__init__.py": "", "package/inner.py": ""}

# `setup` binds the value, and `read` names it. `$opened` is the value inside a global `HELD`, for
# a root that opens the holders by itself. The tags are "argument" for a constexpr argument of the
# kernel, "closure", "lazy" for a root that evaluates `$v` during the compile, and "default", for
# which `text` is the parameter.
ROOTS = [
    plain("constexpr global", setup="HELD = tl.constexpr($v)", read="HELD"),
    Part("value of a constexpr global", setup="HELD = tl.constexpr($v)", read="HELD.value"),
    Part("bare global", setup="HELD = $v", read="HELD"),
    Part(
        "allowed global",
        setup="HELD = $v",
        read="HELD",
        env={"TRITON_ALLOW_NON_CONSTEXPR_GLOBALS": "1"},
    ),
    Part("global with a builtin's name", setup="list = $v", read="list"),
    Part(
        "global that is bound again after Triton has hashed it",
        setup="HELD = tl.constexpr(None)\ndef rebind():\n    globals()['HELD'] = tl.constexpr($v)",
        late="kernel.cache_key\nhome.rebind()",
        read="HELD",
    ),
    Part(
        "global with the name of a later local",
        setup="shared = tl.constexpr($v)",
        read="shared",
        tags="shadowed",
    ),
    plain(
        "module attribute",
        setup="import settings\nsettings.HELD = $v",
        read="settings.HELD",
        files=SETTINGS,
    ),
    plain(
        "package attribute",
        setup="import package.inner\npackage.inner.HELD = $v",
        read="package.inner.HELD",
        files=PACKAGE,
    ),
    Part(
        "module with a trusted name",
        setup="fake = types.ModuleType('triton.language')\nfake.HELD = $v",
        read="fake.HELD",
    ),
    Part("attribute added to triton.language", setup="tl.HELD = $v", read="tl.HELD"),
    Part("attribute added to math", setup="math.HELD = $v", read="math.HELD"),
    Part("attribute added to tensors", setup="tl.tensor.held = [$v]", read="x.held[0]"),
    Part("attribute added to a dtype", setup="tl.float32.held = $v", read="x.dtype.held"),
    Part(
        "module's dictionary",
        setup="import settings\nsettings.HELD = $v",
        read="getattr(settings, '__dict__').get('HELD')",
        files=SETTINGS,
        since="3.6",
    ),
    Part(
        "computed name",
        setup="import settings\nsettings.HELD = $v",
        read="getattr(settings, 'HE' + 'LD')",
        files=SETTINGS,
    ),
    Part(
        "class with a trusted module",
        setup="class Trusted:\n    __module__ = 'triton.language.core'\n    held = $v",
        read="Trusted.held",
    ),
    plain("constexpr argument", setup="HELD = $v", read="ARGUMENT", tags="argument"),
    plain("closure", setup="HELD = tl.constexpr($v)", read="captured", tags="closure", since="3.6"),
    Part("default", ", D: tl.constexpr = HELD", "HELD = $v", read="D", tags="default"),
    Part(
        "default that has changed since",
        ", D: tl.constexpr = HELD",
        "HELD = $v",
        late="home.HELD = 0",
        read="D",
        tags="default",
    ),
    Part(
        "constexpr function",
        setup="@triton.constexpr_function\ndef get():\n    return $v",
        read="get()",
        tags="lazy",
        since="3.6",
    ),
    Part(
        "global of a constexpr function",
        setup="HELD = $v\n@triton.constexpr_function\ndef get():\n    return $opened",
        read="get()",
        since="3.6",
    ),
    Part(
        "default of a constexpr function",
        setup="HELD = $v\n@triton.constexpr_function\ndef get(*, d=$opened):\n    return d",
        read="get()",
        since="3.6",
    ),
    Part(
        "closure of a constexpr function",
        setup="""
        def make_get(HELD):
            @triton.constexpr_function
            def get():
                return $opened
            return get
        get = make_get($v)
        """,
        read="get()",
        since="3.6",
    ),
    Part(
        "comprehension in a constexpr function",
        setup="""
        HELD = $v
        @triton.constexpr_function
        def get():
            return [(lambda: $opened)() for _ in range(1)][0]
        """,
        read="get()",
        since="3.6",
    ),
    Part(
        "import in a constexpr function",
        setup="""
        import settings
        settings.HELD = $v
        @triton.constexpr_function
        def get():
            from settings import HELD
            return $opened
        """,
        read="get()",
        files=SETTINGS,
        since="3.6",
    ),
    Part(
        "wrapped constexpr function",
        setup="""
        def replaced(function):
            return functools.wraps(function)(lambda: $v)
        @triton.constexpr_function
        @replaced
        def get():
            return 0
        """,
        read="get()",
        since="3.6",
    ),
    Part(
        "builtin",
        setup="""
        @core.builtin
        def get(_semantic=None, _builder=None):
            return tl.constexpr($v)
        """,
        read="get()",
        tags="lazy",
    ),
    Part(
        "builtin that reads the kernel's scope",
        setup="""
        HELD = $v
        @core.builtin
        def get(_semantic=None, _builder=None, _generator=None):
            return tl.constexpr(_generator.gscope["HELD"])
        """,
        read="get()",
    ),
    Part(
        "field of an aggregate",
        setup="""
        @core._aggregate
        class Box:
            held: tl.constexpr
            @core.builtin
            def fill(self, _semantic=None):
                self.held = tl.constexpr($v)
            def __init__(self):
                self.fill(_semantic=True)
            __init__.__triton_builtin__ = True
        """,
        read="Box().held",
        since="3.6",
    ),
    Part(
        "class attribute of an aggregate",
        setup="""
        @core._aggregate
        class Box:
            size: tl.constexpr
            @triton.constexpr_function
            def __init__(self):
                self.size = tl.constexpr(1)
        Box.held = $v
        """,
        read="Box().held",
        since="3.6",
    ),
]

# Steps inside the kernel, between a root and its use. `text` is a statement that comes first.
ALIASES = [
    plain("local constexpr", "alias: tl.constexpr = $e", read="alias"),
    plain("conditional expression", read="($e if True else 0)"),
    Part("tl.constexpr", read="tl.constexpr($e)"),
    Part("boolean operator", read="(False or $e)", since="3.6"),
    Part("tuple in the kernel", read="(0, $e)[1]", since="3.6"),
    Part("comprehension", read="[item for item in (tl.constexpr($e),)][0]", since="3.6"),
    Part(
        "through a constexpr function",
        setup="@triton.constexpr_function\ndef same(value):\n    return value",
        read="same($e)",
        since="3.6",
    ),
    Part(
        "returned by a jit function",
        setup="@jit\ndef back(value: tl.constexpr):\n    return value",
        read="back($e)",
        since="3.9",
    ),
    Part("assignment expression", read="(bound := $e)", since="3.9"),
]

# `text` is the kernel's call of `reader`, which is in library.py if the tags say so. `$pass` passes
# the kernel's argument on, and `$take` is its parameter.
PLACES = [
    plain("kernel", tags="kernel"),
    plain("callee", "x = reader(x$pass)"),
    plain("imported callee", "x = reader(x$pass)", "from library import reader", tags="library"),
    plain("callee in a module", "x = library.reader(x$pass)", "import library", tags="library"),
    plain("noinline callee", "x = reader(x$pass)", tags="noinline"),
    plain("callee in a branch", "if x > 0:\n    x = reader(x$pass)"),
    plain("callee in a loop", "while x < 9:\n    x = reader(x$pass) + 1"),
    plain(
        "callee of a callee",
        "x = middle(x$pass)",
        "import library\n@jit\ndef middle(x$take):\n    return library.reader(x$pass)",
        tags="library",
    ),
    Part(
        "recursive callee",
        "x = down(x, 1$pass)",
        """
        @jit
        def down(x, N: tl.constexpr$take):
            if N == 0:
                return reader(x$pass)
            else:
                return down(x, N - 1$pass)
        """,
        since="3.6",
    ),
    plain(
        "callee given to a callee",
        "x = apply(x, reader$pass)",
        "@jit\ndef apply(x, F: tl.constexpr$take):\n    return F(x$pass)",
    ),
    plain("callee given to the kernel", "x = CALLEE(x$pass)", tags="given"),
    Part("callee in a constexpr", "x = math.step(x$pass)", "math.step = tl.constexpr(reader)"),
    Part(
        "callee in a tuple",
        "x = library.STEPS[0](x$pass)",
        "import library\nlibrary.STEPS = (library.reader,)",
        tags="library",
        since="3.6",
    ),
    Part(
        "callee by name", "x = getattr(library, 'reader')(x$pass)", "import library", tags="library"
    ),
    Part(
        "callee as a default",
        "x = apply(x$pass)",
        "@jit\ndef apply(x$take, F: tl.constexpr = reader):\n    return F(x$pass)",
    ),
    Part(
        "callee from a constexpr function",
        "x = pick()(x$pass)",
        "@triton.constexpr_function\ndef pick():\n    return globals()['reader']",
        since="3.6",
    ),
    plain(
        "combine function of a reduction",
        "x = tl.reduce(x + tl.arange(0, 2), 0, combine)",
        "@jit\ndef combine(a, b):\n    return reader(a) + b",
    ),
    plain(
        "combine function of a scan",
        "x = tl.sum(tl.associative_scan(x + tl.arange(0, 2), 0, combine), 0)",
        "@jit\ndef combine(a, b):\n    return reader(a) + b",
    ),
    Part("method added to tensors", "x = x.step()", "tl.tensor.step = reader", since="3.6"),
    Part("replaced jit function of Triton's", "x = tl.sigmoid(x$pass)", "tl.sigmoid = reader"),
    Part(
        "method of an aggregate",
        "x = Wrapper(x).run()",
        """
        @core._aggregate
        class Wrapper:
            x: tl.tensor
            @triton.constexpr_function
            def __init__(self, x):
                self.x = x
            @jit
            def run(self):
                return reader(self.x)
        """,
        since="3.6",
    ),
]

COMPILE = "triton.compile(source(kernel, '*fp32', kind=Source, **constants), $target, options)"
# `text` gives the compiled kernel.
ENTRIES = [
    plain("triton.compile", COMPILE.replace("$target", "HOPPER")),
    plain("launch", "kernel.warmup(Tensor(), grid=(1,), **constants, **options)"),
    plain("AMD", COMPILE.replace("$target", "MI300"), since="3.6"),
    plain(
        "thread",
        f"ThreadPoolExecutor().submit(lambda: {COMPILE.replace('$target', 'HOPPER')}).result()",
        "from concurrent.futures import ThreadPoolExecutor",
    ),
    plain("Gluon", COMPILE.replace("$target", "HOPPER"), tags="gluon", since="3.6"),
    Part(
        "triton.autotune",
        "triton.autotune(configs, [], do_bench=benchmark)(kernel)[(1,)](Tensor(), **constants)",
        """
        import absent_gpu, re, zlib
        def by_code(launch, quantiles):
            launch()
            warps = absent_gpu.launches[-1].num_warps
            [code] = [k.asm["ptx"] for k in kernel.device_caches[0][0].values()
                      if k.metadata.num_warps == warps]
            # Addresses and the files' folders do not change a kernel's speed.
            code = re.sub("0x[0-9a-f]{12}|.*assertFile.*", "", code.partition(".file")[0])
            return [1.0 + zlib.crc32(code.encode())] * 3
        benchmark = options.get("benchmark", by_code)
        configs = [triton.Config({}, num_warps=w, pre_hook=options.get("hook")) for w in (1, 2, 4)]
        """,
        tags="tuned",
        since="3.6",
    ),
    # The plug-in may remember what it has seen of Triton, which a pair then changes.
    plain("after another kernel", COMPILE.replace("$target", "HOPPER"), tags="warm"),
]
