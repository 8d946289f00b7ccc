"""Which of Inductor's graphs are shared, and with whom. Without a GPU they are for the CPU."""

import re

MISS, HIT, TRAINING_HIT = [0, 0], [1, 1], [1, 2]


def test_each_difference_between_jobs_is_keyed_or_counted(jobs, triton):
    code = """
        from inductor_rounds import *
        from inductor_changes import HARMLESS, KEYED, UNSHARED

        def rounds(change, count):
            with change():
                return [[each.hits, each.unshared] for each in [run() for _ in range(count)]]

        report([
            rounds(contextlib.nullcontext, 2),
            {name: rounds(change, 2) for name, change in KEYED.items()},
            {name: rounds(change, 1) for name, change in HARMLESS.items()},
            {name: rounds(change, 2) for name, change in UNSHARED.items()},
            rounds(contextlib.nullcontext, 1),
        ])
    """
    first, keyed, harmless, unshared, last = jobs.value(code, triton=triton)
    assert first == [[MISS, []], [HIT, []]]
    assert keyed == dict.fromkeys(keyed, first)
    assert harmless == dict.fromkeys(harmless, last)
    for cause, rounds in unshared.items():
        assert [hits for hits, _ in rounds] == [MISS, MISS], cause
        # A table has a name in each module that imports it.
        counted = [[re.sub(r"in .*\.", "in ", text) for text in texts] for _, texts in rounds]
        assert counted == [[cause], [cause]]
    assert last == [[HIT, []]]


def test_an_implementation_that_is_registered_between_graphs_is_noticed(jobs, triton):
    code = """
        from inductor_rounds import *
        import functools
        from torch._inductor.graph import GraphLowering

        stock = GraphLowering.call_function
        GraphLowering.call_function = functools.singledispatch(stock)
        before = run()
        GraphLowering.call_function.register(GraphLowering, lambda *arguments: stock(*arguments))
        report([before.unshared, run().unshared])
    """
    before, [after] = jobs.value(code, triton=triton)
    assert before == []
    assert re.fullmatch(r"patched torch\..*\.GraphLowering\.call_function", after)


def test_a_profiler_of_locks_leaves_graphs_shared(jobs, triton):
    code = """
        import threading
        stock = threading.Lock
        threading.Lock = lambda: stock()
        from inductor_rounds import *
        report([[each.hits, each.unshared] for each in (run(), run())])
    """
    assert jobs.value(code, triton=triton) == [[MISS, []], [HIT, []]]


def test_code_and_data_that_a_graph_only_names_are_never_stale(jobs, triton):
    code = """
        from inductor_rounds import *
        from torch._inductor.compile_fx import compile_fx, compile_fx_inner
        from torch._inductor.decomposition import select_decomp_table

        def with_operator(squares):
            @torch.library.custom_op("demo::copy", mutates_args=())
            def copy(x: torch.Tensor) -> torch.Tensor:
                return x.clone()
            copy.register_fake(torch.empty_like)
            copy.register_autograd(lambda _, g: g @ g if squares else g)
            return train(lambda w: copy(w))

        def with_function(transposes):
            @torch.compiler.allow_in_graph
            def product(w):
                return w @ (w.T if transposes else w)
            return run(lambda w: product(w))

        def with_autograd_function(squares):
            class Copy(torch.autograd.Function):
                forward = staticmethod(lambda _, w: w @ w)
                backward = staticmethod(lambda _, g: g @ g if squares else g)
            return train(lambda w: Copy.apply(w))

        def with_constant(number):
            @torch.compiler.assume_constant_result
            def matrix():
                return torch.full((3, 3), number)
            return run(lambda w: w @ matrix())

        def with_back_end(**arguments):
            return run(backend=lambda graph, inputs: compile_fx(graph, inputs, **arguments))

        def own_decomposition(swaps):
            def mm(a, b):
                return (b.T[None].bmm(a[None]) if swaps else a[None].bmm(b[None]))[0]
            table = select_decomp_table() | {torch.ops.aten.mm.default: mm}
            return with_back_end(decompositions=table)

        def summary(rounds):
            first = lambda value: value[0][0] if isinstance(value, list) else value
            return [[first(each.value), each.hits[0], each.unshared] for each in rounds]

        report({
            "operator": summary(map(with_operator, [False, True])),
            "function": summary(map(with_function, [False, True])),
            "autograd function": summary(map(with_autograd_function, [False, True])),
            "constant": summary(map(with_constant, [1.0, 2.0])),
            "decomposition": summary(map(own_decomposition, [False, True])),
            "back end": summary(
                with_back_end(inner_compile=lambda *a, **k: compile_fx_inner(*a, **k)) for _ in "ab"
            ),
        })
    """
    seen = jobs.value(code, triton=triton)
    assert seen["operator"] == [[9, 0, ["custom operator"]], [27, 0, ["custom operator"]]]
    assert [each[:2] for each in seen["function"]] == [[15, 0], [5, 0]]
    assert [each[:2] for each in seen["autograd function"]] == [[9, 0], [27, 0]]
    assert [each[:2] for each in seen["constant"]] == [[3, 0], [6, 0]]
    assert seen["decomposition"] == [[n, 0, ["custom decomposition"]] for n in (15, 45)]
    assert seen["back end"] == [[15, 0, ["custom back end"]]] * 2


def test_what_pytorch_decides_after_it_has_made_the_key(jobs):
    """PyTorch 2.11 builds in a float that it could make a tensor for only one of its uses."""
    code = """
        from inductor_rounds import *

        own = os.path.abspath("own")  # One folder, so that each kernel's C++ is built once.

        def gradients(passes):
            def function(w):
                return (w @ w).sin() @ w

            w, ones = weights(requires_grad=True), torch.ones(3, 3)
            [expected] = torch.autograd.grad(function(w), w, ones)
            with new_round(own) as outcome:
                result = torch.compile(function)(w)
                for left in reversed(range(passes)):
                    [gradient] = torch.autograd.grad(result, w, ones, retain_graph=left > 0)
                    torch.testing.assert_close(gradient, expected)
            return outcome.hits

        def scaled(factor):
            def function(w, a):
                return w.addmm(w * a, w, alpha=a)

            outcome = run(function, weights(), factor, dynamic=True)
            return [outcome.value[0][0], outcome.unshared]

        retained = [gradients(1), gradients(2)]
        with torch._functorch.config.patch(enable_autograd_cache=False):
            retained += [gradients(2), gradients(2)]
        report([retained, scaled(2.0), scaled(3.0)])
    """
    retained, *scaled = jobs.value(code)
    assert retained == [MISS, TRAINING_HIT, [0, 1], [0, 2]]
    assert scaled == [[n, ["guard that the entry lacks"]] for n in (60, 135)]


def test_what_the_graphs_code_does_not_show_is_keyed(jobs):
    code = """
        from inductor_rounds import *
        from torch._dynamo.backends.common import aot_autograd
        from torch._subclasses import FakeTensorMode
        from cubind._inductor import shape_facts
        from cubind._inductor.graph_contents import GraphContents

        def describe(*inputs, **notes):
            graph = torch.fx.Graph()
            graph.output(None).meta.update(notes)
            return GraphContents(torch.fx.GraphModule({}, graph), inputs).description

        def overlapping(size):
            base = torch.zeros(size)
            return describe(base[:4], base[2:6])

        def on_gpu(index):
            with FakeTensorMode():
                return describe(example_value=torch.empty(1, device=f"cuda:{index}"))

        def with_gradient(is_double):
            w = weights(requires_grad=True)
            w.grad_dtype = torch.float64 if is_double else torch.float32
            return describe(w)

        def checked(divisor):
            def function(w, count):
                rows = count.item()
                torch._check(rows % divisor == 0)
                return w @ w, torch.empty(rows)

            with torch._dynamo.config.patch(capture_scalar_outputs=True), new_round():
                backend = aot_autograd(fw_compiler=note_assertions)
                torch.compile(function, backend=backend)(weights(), torch.tensor(6))
            return noted.pop()

        def note_assertions(graph, inputs):
            noted.append(shape_facts.assertions())
            return graph

        noted = []
        pairs = {
            "base": (overlapping, 10, 20),
            "current GPU": (on_gpu, 0, 1),
            "gradient's dtype": (with_gradient, False, True),
            "outputs": (lambda n: describe(user_visible_output_idxs=[n]), 0, 1),
            "assertion": (checked, 2, 3),
        }
        report({name: [f(a) == f(a), f(a) == f(b)] for name, (f, a, b) in pairs.items()})
    """
    seen = jobs.value(code)
    assert seen == {name: [True, False] for name in seen}


def test_a_signal_handlers_exception_reaches_the_job(jobs):
    code = """
        import signal
        from unittest import mock
        from inductor_rounds import *
        from cubind._inductor import graph_entries, graph_keys, graph_labels

        def stop(*_):
            raise TimeoutError("from the handler")

        def interrupted(owner, name):
            with mock.patch.object(owner, name, lambda *_: signal.raise_signal(signal.SIGUSR1)):
                try:
                    run()
                except Exception as error:
                    return "from the handler" in str(error)

        signal.signal(signal.SIGUSR1, stop)
        torch._functorch.config.enable_autograd_cache = False  # It swallows every exception.
        seen = [interrupted(graph_keys, "GraphContents"), interrupted(graph_labels, "Label")]
        run()
        with mock.patch.object(graph_entries, "pickle") as pickle:
            report([*seen, interrupted(pickle, "loads")])
    """
    assert jobs.value(code) == [True] * 3


def test_fresh_cache_verify_and_the_jobs_own_folder(jobs, triton):
    code = """
        from unittest import mock
        from inductor_rounds import *
        from torch._inductor.utils import fresh_cache

        def isolated(function):
            with new_round() as outcome, fresh_cache():
                torch.compile(function)(weights())
            return outcome

        def with_variables(**variables):
            with mock.patch.dict(os.environ, variables):
                return run(folder=own)

        def cube(w):
            return w @ w @ w

        def changed_option():
            return torch._inductor.config.patch(shape_padding=False)

        own = os.path.abspath("own")
        rounds = {
            "late change": train(before_backward=changed_option),
            "after a late change": train(),
            "training": train(),
            "cold": run(),
            "fetched into a folder": run(folder=own),
            "other CPU on that folder": with_variables(ATEN_CPU_CAPABILITY="default"),
            "verified": with_variables(CUBIND_VERIFY="1"),
            "isolated": isolated(square),
            "only isolated": isolated(cube),
            "after isolated": run(cube),
        }
        report({name: [each.hits, each.unshared] for name, each in rounds.items()})
    """
    assert jobs.value(code, triton=triton) == {
        "late change": [MISS, ["settings changed before the backward pass"]],
        "after a late change": [[0, 1], []],
        "training": [TRAINING_HIT, []],
        "cold": [MISS, []],
        "fetched into a folder": [HIT, []],
        "other CPU on that folder": [MISS, []],
        "verified": [MISS, []],
        "isolated": [MISS, []],
        "only isolated": [MISS, []],
        "after isolated": [MISS, []],
    }


def test_cpp_is_shared_only_with_the_same_compiler(jobs, sandbox):
    """The compiler decides which instruction sets Inductor finds usable."""
    other = sandbox.root / "other/g++"
    other.parent.mkdir()
    other.write_text('#!/bin/sh\n[ "$1" = -v ] && echo another release\nexec /usr/bin/g++ "$@"\n')
    other.chmod(0o755)
    code = """
        from inductor_rounds import *
        from torch._inductor import cpp_builder

        def double():
            cpp_builder.get_compiler_version_info.cache_clear()
            outcome = run(lambda w: w + w, folder=os.path.abspath("own"))
            return [outcome.value[0], outcome.hits]

        rounds = [double(), double()]
        os.environ["PATH"] = os.path.abspath("other") + ":" + os.environ["PATH"]
        report([*rounds, double()])
    """
    assert jobs.value(code) == [[[0, 2, 4], hits] for hits in (MISS, HIT, MISS)]


def test_an_option_from_a_variable_counts_as_changed(jobs, triton):
    """PyTorch takes the variable for the default. A C++ wrapper names files in the job's folder."""
    code = """
        import torch._inductor.config
        from cubind._inductor import options, unshared
        try:
            report(options.changed())
        except unshared.Unshared as cause:
            report(str(cause))
    """
    env = {"TORCHINDUCTOR_CPP_WRAPPER": 1}
    assert jobs.value(code, triton=triton, env=env) == "option cpp_wrapper"


def test_a_graph_whose_compile_talks_to_other_ranks_never_hits(jobs):
    """A rank that hit would leave the others waiting for it.

    The group has one rank because, with two, stock PyTorch's own exchange sometimes deadlocks.
    """
    code = """
        import torch.distributed as dist
        import torch.distributed._functional_collectives as collectives
        from inductor_rounds import *

        dist.init_process_group("gloo", store=dist.HashStore(), world_size=1, rank=0)

        def gather(w):
            return collectives.all_gather_tensor(torch.ones(3, 3), 0, dist.group.WORLD) @ w

        train(gather)
        ordinary = train(gather)
        torch._functorch.config._sync_decision_cross_ranks = True
        train(gather)
        report([[each.value, each.hits] for each in (ordinary, train(gather))])
        dist.destroy_process_group()
    """
    assert jobs.value(code, env={"GLOO_SOCKET_IFNAME": "lo"}) == [[27, TRAINING_HIT], [27, MISS]]
