"""A patch counts whatever wraps it, even if the outermost code is the standard library's."""

import pytest

# Each of these gives a method that behaves as `function` does, in place of `stock`.
WRAPPERS = {
    "partialmethod": "functools.partialmethod(function)",
    "property": "property(function.__get__)",
    "cached_property": "named(functools.cached_property(function.__get__))",
    "decorator": "contextlib.contextmanager(lambda: (yield))()(functools.wraps(stock)(function))",
    "singledispatch": "registered(functools.singledispatch(stock), function)",
    "descriptor": "Descriptor()",
    "proxy": "Proxy()",
}
PRELUDE = """
    import contextlib, functools
    from unittest import mock
    from kernels import *
    from triton.backends.nvidia.compiler import CUDABackend
    from triton.compiler import ASTSource
    from triton.language.semantic import TritonSemantic

    def named(descriptor):
        descriptor.__set_name__(owner, name)
        return descriptor

    def registered(dispatcher, implementation):
        dispatcher.register(owner, implementation)
        return dispatcher

    class Descriptor:
        def __get__(self, instance, owner):
            return stock if instance is None else function.__get__(instance)

    class Proxy(Descriptor):  # It passes for the function, as those of the package wrapt do.
        __module__ = "builtins"
        __class__ = property(lambda self: type(stock))
        __getattr__ = lambda self, name: getattr(stock, name)
        __call__ = lambda self, *arguments: function(*arguments)

    FACTOR = tl.constexpr(2.0)
    @triton.jit
    def kernel(x):
        tl.store(x, tl.load(x) * FACTOR)
    @triton.jit
    def other(x):
        tl.store(x, tl.load(x) - FACTOR)

    def subtracts():
        stages = triton.compile(source(kernel, "*fp32"), HOPPER).asm
        return "arith.subf" in stages["ttir"] + stages["ptx"]
"""
# Each of these puts a subtraction into a kernel that only multiplies.
PLACES = {
    "front end": """
    owner, name = ASTSource, "make_ir"
    function = lambda self, *rest: stock(source(other, "*fp32"), *rest)
    """,
    "language": """
    owner, name = TritonSemantic, "mul"
    function = lambda self, *rest: self.sub(*rest)
    """,
    "back end": """
    owner, name = CUDABackend, "make_ptx"
    function = lambda *arguments: stock(*arguments) + "// arith.subf"
    """,
}
PATCH = """
    stock = getattr(owner, name)
    setattr(owner, name, {})
    report(subtracts())
"""


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_patched_job_neither_takes_nor_spoils_the_plain_kernel(jobs, wrapper, place):
    patched = PRELUDE + PLACES[place] + PATCH.format(WRAPPERS[wrapper])
    plain = PRELUDE + "\n    report(subtracts())"
    assert [jobs.value(code) for code in (patched, plain, patched)] == [True, False, True]


def test_a_patch_may_be_nothing_but_a_context(jobs):
    code = """
    @contextlib.contextmanager
    def as_generator():
        with mock.patch.object(TritonSemantic, "mul", TritonSemantic.sub):
            yield
    class AsClass(contextlib.ContextDecorator):
        def __enter__(self):
            self.mul, TritonSemantic.mul = TritonSemantic.mul, TritonSemantic.sub
        def __exit__(self, *_):
            TritonSemantic.mul = self.mul
    if context := globals().get(os.environ["CONTEXT"]):
        ASTSource.make_ir = context()(ASTSource.make_ir)
    report(subtracts())
    """
    contexts = "none", "as_generator", "AsClass", "none"
    seen = [jobs.value(PRELUDE + code, env={"CONTEXT": context}) for context in contexts]
    assert seen == [False, True, True, False]


def test_a_patch_from_before_cubind_was_enabled_stays_in_its_job(jobs, sandbox):
    code = """
    from triton.compiler import code_generator
    stock = code_generator.ast_to_ttir
    if os.environ["PATCH"]:
        code_generator.ast_to_ttir = lambda fn, *rest, **named: stock(other, *rest, **named)
    import cubind
    cubind.enable()
    report(subtracts())
    """
    options = {"plugin": False, "path": [sandbox.prefix / "share/cubind/python"]}
    seen = [jobs.value(PRELUDE + code, env={"PATCH": each}, **options) for each in ("1", "", "1")]
    assert seen == [True, False, True]


def test_the_key_has_the_functions_of_a_wrapper_that_is_an_object(jobs):
    code = """
    class Traced:  # It has the attributes that the package wrapt gives its wrappers.
        __module__, __class__ = "builtins", type(subtracts)
        def __init__(self, function, wrapper):
            self.__wrapped__, self._self_wrapper = function, wrapper
        def __get__(self, instance, owner):
            return Traced(self.__wrapped__.__get__(instance, owner), self._self_wrapper)
        def __call__(self, *arguments):
            return self._self_wrapper(self.__wrapped__, arguments)
    stock, swapped = ASTSource.make_ir, source(other, "*fp32")
    observe = lambda function, arguments: function(*arguments)
    ASTSource.make_ir = {
        "neither": Traced(stock, observe),
        "function": Traced(lambda _, *arguments: stock(swapped, *arguments), observe),
        "wrapper": Traced(stock, lambda _, arguments: stock(swapped, *arguments)),
    }[os.environ["SWAPS"]]
    report(subtracts())
    """
    cases = "neither", "function", "wrapper"
    assert [jobs.value(PRELUDE + code, env={"SWAPS": case}) for case in cases] == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize("place", PLACES)
def test_an_implementation_may_be_registered_after_a_compile(jobs, place):
    code = """
    stock = getattr(owner, name)
    setattr(owner, name, functools.singledispatch(stock))
    triton.compile(source(other, "*fp32"), HOPPER)
    registered(getattr(owner, name), function)
    report(subtracts())
    """
    patched, plain = PRELUDE + PLACES[place] + code, PRELUDE + "\n    report(subtracts())"
    assert [jobs.value(code) for code in (patched, plain, patched)] == [True, False, True]


@pytest.mark.parametrize("dispatcher", ["singledispatch", "singledispatchmethod", "Opaque"])
def test_the_key_has_the_implementations_that_are_registered(jobs, dispatcher):
    code = f"""
    from functools import singledispatch, singledispatchmethod
    class Opaque(singledispatchmethod):  # As in Python 3.14, its bound method is an object.
        def __get__(self, instance, owner):
            return mock.Mock(wraps=super().__get__(instance, owner))
    stock, swapped = ASTSource.make_ir, source(other, "*fp32")
    ASTSource.make_ir = dispatcher = {dispatcher}(stock)
    if os.environ["SWAPS"]:
        dispatcher.register(object, lambda _, *arguments: stock(swapped, *arguments))
    report(subtracts())
    """
    assert [jobs.value(PRELUDE + code, env={"SWAPS": each}) for each in ("", "1")] == [False, True]


@pytest.mark.parametrize("held", ["Range()", "Odd()", "mock.MagicMock()"])
def test_equal_wrappers_get_one_key_whatever_they_hold(jobs, held):
    code = f"""
    class Range:
        def __call__(self, mode):
            return mode in {{"nvtx", "proton", "kineto", "all"}}
    class Unhashable(type):
        __eq__ = type.__eq__
    class Odd(Range, metaclass=Unhashable):
        pass
    calls = []
    def observed(stock, held):
        return lambda *arguments: calls.append(held) or stock(*arguments)
    ASTSource.make_ir = observed(ASTSource.make_ir, {held})
    report([subtracts(), len(calls)])
    """
    seen = [jobs.value(PRELUDE + code, env={"PYTHONHASHSEED": seed}) for seed in (1, 2)]
    assert seen == [[False, 1], [False, 0]]
