"""A kernel that compiles on one of the plug-in's threads is what the job's thread would make."""

import pytest
from sandbox import wait_until
from threads_rig import PRELUDE


def test_front_ends_see_pytorchs_current_gpu(jobs, triton):
    code = """
    import torch
    torch._C._cuda_getDevice = get_gpu
    torch._C._cuda_setDevice = torch.cuda._exchange_device = set_gpu
    torch.cuda._maybe_exchange_device = set_gpu
    torch._C._cuda_hasPrimaryContext = contexts.__contains__
    torch.cuda.device_count = lambda: 2
    torch.cuda._initialized = True
    absent_gpu.Driver.get_current_target = lambda _: GPUTarget("cuda", [80, 90][get_gpu()], 32)
    set_gpu(0)
    with torch.cuda.device(1):
        report([stored(tuned(capability)), stored(as_inductor(capability))])
    """
    # With this, PyTorch 2.16's `set_device` objects to the context on the first GPU.
    env = {"TORCH_CUDA_CHECK_STRAY_CONTEXT": "error"}
    assert jobs.value(PRELUDE + code, triton=triton, env=env) == [90, 90]


def test_a_job_without_pytorch_keeps_to_its_gpu_and_stays_without(jobs):
    code = """
    from triton.backends.nvidia import driver
    utils = absent_gpu.Driver.utils
    utils.get_current_device = lambda: set_gpu(get_gpu())
    utils.set_current_device = set_gpu
    utils.get_default_stream = lambda gpu: 0
    utils.get_device_capability = lambda gpu: (8 + gpu, 0)
    driver.CudaUtils = lambda: utils
    driver.CudaLauncher = absent_gpu.Driver().launcher_cls
    triton.runtime.driver.set_active(driver.CudaDriver())
    set_gpu(1)
    report([stored(tuned(capability)), list(contexts), "torch" in sys.modules])
    """
    for plugin in False, True:
        assert jobs.value(PRELUDE + code, triton="3.9", plugin=plugin) == [90, [1], False]


THREADS_STATE = """
    import contextvars, torch
    variable = contextvars.ContextVar("variable", default=0)
    variable.set(1)
    current.number = 2
    torch.set_grad_enabled(False)

    @triton.constexpr_function
    def state():
        import __main__ as job
        grad_mode = 0 if job.torch.is_grad_enabled() else 4
        return float(job.variable.get() + getattr(job.current, "number", 0) + grad_mode)

    @triton.jit
    def stateful(x):
        tl.store(x, state())
"""


@pytest.mark.parametrize("compiler", ["daemon", "job", "stock"])
def test_a_front_end_with_unknown_inputs_sees_the_state_of_the_jobs_thread(jobs, triton, compiler):
    code = f"""
    from cubind._triton import compile_call, in_daemon
    in_daemon._HAS_WORKER = {compiler == "daemon"}
    if {compiler == "stock"}:
        compile_call.CompileCall.resolve = lambda *_, **__: None
    report([stored(tuned(stateful)), stored(as_inductor(stateful))])
    """
    outcome = jobs.run(PRELUDE + THREADS_STATE + code, triton=triton)
    assert (outcome.value, outcome.warnings) == ([7, 7], [])


def test_a_function_with_unknown_inputs_is_found_inside_a_tuple(jobs, triton):
    code = """
    @triton.jit
    def apply(x, arguments):
        tl.store(arguments[0], arguments[1][0]())
    report(stored(tuned(apply, (absent_gpu.Tensor(), (state,)))))
    """
    assert jobs.value(PRELUDE + THREADS_STATE + code, triton=triton) == 7


def test_candidates_with_unknown_inputs_compile_in_parallel(jobs, sandbox, gate):
    jobs.start(PRELUDE + THREADS_STATE + "    tuned(stateful)", env=gate.env)
    wait_until(lambda: sandbox.stats()["requests"] == 2, "both candidates to be asked for")


@pytest.mark.parametrize("raised", ["KeyboardInterrupt", "TimeoutError"])
def test_a_signal_during_such_a_front_end_reaches_the_job_which_can_go_on(jobs, triton, raised):
    code = f"""
    import signal
    def handle(*_):
        raise {raised}
    signal.signal(signal.SIGUSR1, handle)

    @triton.constexpr_function
    def signalling():
        import __main__ as job
        while job.signals:
            job.signal.raise_signal(job.signals.pop())
        return 3.0 if job.threading.current_thread() is job.threading.main_thread() else 0.5

    @triton.jit
    def kernel(x):
        tl.store(x, signalling())

    results = []
    for compile in tuned, as_inductor:
        signals = [signal.SIGUSR1]
        try:
            compile(kernel)
        except {raised}:
            results.append(stored(compile(kernel)))
    report(results)
    """
    assert jobs.value(PRELUDE + code, triton=triton) == [3, 3]


# The job defines `action`, which the front end of `outer` calls.
NESTED = """
    import asyncio, signal, time
    @triton.constexpr_function
    def hook(name):
        import __main__ as job
        return getattr(job, name)()
    constant = lambda: 1.0

    @triton.jit
    def inner(x):
        tl.store(x, hook("constant"))

    @triton.jit
    def outer(x):
        tl.store(x, hook("action"))

    def with_signal(handler):
        # Its name is first asked for on a compiling thread, while the job's thread waits.
        signal.signal(signal.SIGUSR1, handler)
        signals = [signal.SIGUSR1]
        def name(_):
            while signals:
                time.sleep(0.1)
                signal.pthread_kill(threading.main_thread().ident, signals.pop())
                time.sleep(0.1)
            return "outer"
        return triton.jit(outer.fn, repr=name)
"""


@pytest.mark.parametrize(
    "nested",
    [
        "inner[(1,)](absent_gpu.Tensor())",
        "inner.warmup(absent_gpu.Tensor(), grid=(1,))",
        "asyncio.run(asyncio.to_thread(triton.compile, source))",
    ],
)
def test_such_a_front_end_may_compile_another_kernel(jobs, triton, nested):
    code = f"""
    source = triton.compiler.ASTSource(inner, dict(x="*fp32"))
    def action():
        kernel = {nested}
        assert type(kernel) is triton.compiler.CompiledKernel
        return stored(kernel) + 1
    report([stored(tuned(outer)), stored(as_inductor(outer))])
    """
    assert jobs.value(PRELUDE + NESTED + code, triton=triton) == [2, 2]


def test_ctrl_c_ends_a_compile_whose_wait_a_signal_has_interrupted(jobs):
    code = """
    signal.signal(signal.SIGUSR1, lambda *_: None)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    def action():
        time.sleep(0.01)
        for thread in threading.enumerate():
            signal.pthread_kill(thread.ident, signal.SIGUSR1)
        sum(range(20_000_000))  # This holds the GIL until the wait's timeout is over.
        time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)
    try:
        tuned(outer)
    except KeyboardInterrupt:
        report("interrupted")
    """
    assert jobs.value(PRELUDE + NESTED + code) == "interrupted"


def test_a_signal_handler_may_launch_a_kernel_during_a_tuning(jobs, triton):
    code = """
    action = lambda: 2.0
    kernel = tuned(with_signal(lambda *_: inner[(1,)](absent_gpu.Tensor())))
    report([stored(kernel), absent_gpu.launches[0].name])
    """
    assert jobs.value(PRELUDE + NESTED + code, triton=triton) == [2, "inner"]


def test_an_error_from_any_signal_handler_leaves_no_thread_waiting(jobs, triton):
    code = """
    action = lambda: 2.0
    class Deadline:
        func = None  # It is no `functools.partial`.
        def __call__(self, *_):
            raise TimeoutError
    def only_once(number, _):
        signal.signal(number, signal.SIG_IGN)
        raise TimeoutError
    def outcome(handler):
        try:
            return stored(tuned(with_signal(handler)))
        except TimeoutError:
            return "raised"
    report([outcome(Deadline()), outcome(only_once)])
    """
    assert jobs.value(PRELUDE + NESTED + code, triton=triton) == ["raised", "raised"]


@pytest.mark.parametrize("interrupted", ["cache_key", "make_ir"])
def test_a_signal_handler_may_tune_the_kernel_that_the_job_is_compiling(jobs, triton, interrupted):
    """In these functions the job holds Triton's lock on the hash, or the claim on the IR."""
    code = f"""
    import signal
    kernel, results = capability, []
    def only_once(number, _):
        signal.signal(number, signal.SIG_IGN)
        results.append(stored(tuned(kernel)))
    signal.signal(signal.SIGUSR1, only_once)
    def profile(frame, event, _):
        if event == "call" and frame.f_back.f_code.co_name == {interrupted!r}:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGUSR1)
    sys.setprofile(profile)
    results.append(stored(kernel[(1,)](absent_gpu.Tensor(), num_warps=1)))
    report(results)
    """
    assert jobs.value(PRELUDE + code, triton=triton) == [90, 90]


def test_a_step_that_shares_a_decorator_with_a_signal_handler_still_compiles_in_parallel(jobs):
    code = """
    import signal
    def logged(function):
        return lambda *arguments: function(*arguments)
    signal.signal(signal.SIGTERM, logged(lambda *_: None))
    threads = set()
    threading.setprofile(lambda *_: threads.add(threading.current_thread().name))
    kernel = logged(tuned)(capability)
    report([stored(kernel), any(name.startswith("cubind-autotune") for name in threads)])
    """
    assert jobs.value(PRELUDE + code) == [90, True]


def test_an_error_from_a_hook_that_shares_a_decorator_with_a_handler_is_the_hooks(jobs):
    code = """
    import signal
    def logged(function):
        return lambda *arguments: function(*arguments)
    @logged
    def hook(arguments):
        if arguments["num_warps"] == 1:
            raise triton.runtime.errors.OutOfResources(2, 1, "workspace")
    signal.signal(signal.SIGTERM, logged(lambda *_: None))
    configs = [triton.Config({}, num_warps=n, pre_hook=hook) for n in (1, 2)]
    bench = lambda launch, quantiles: (launch(), [1.0] * 3)[1]
    tuner = triton.autotune(configs, [], do_bench=bench)(capability)
    report(tuner[(1,)](absent_gpu.Tensor()).metadata.num_warps)
    """
    assert [jobs.value(PRELUDE + code, plugin=each) for each in (False, True)] == [2, 2]


def test_a_tuning_does_not_need_pytorchs_import_to_have_ended(jobs):
    code = """
    sys.modules["torch.distributed"] = type(sys)("torch.distributed")
    report(stored(tuned(capability)))
    """
    assert jobs.value(PRELUDE + code) == 90


def test_a_frame_without_a_caller_is_not_taken_for_a_signal_handlers(jobs):
    """A handler's arguments are a number and its caller's frame, and here both frames are None.

    A thread's first frame has no caller. Before Python 3.12, neither has an ended generator's.
    """
    code = """
    import _thread, queue
    from cubind._interruption import is_from_signal_handler
    errors = queue.SimpleQueue()
    def tile(block, limit):
        try:
            raise ValueError(block)
        except ValueError as error:
            errors.put(error)
    _thread.start_new_thread(tile, (128, None))
    try:
        raise errors.get()
    except ValueError as error:
        report(is_from_signal_handler(error))
    """
    assert jobs.value(code) is False


def test_candidates_that_are_the_same_kernel_leave_only_kernels_in_its_cache(jobs, triton):
    code = """
    @triton.jit
    def picky(x, N: tl.constexpr):
        tl.static_assert(N == 1)
    extras = {}, {"enable_fp_fusion": True}
    configs = [triton.Config({"N": n, **extra}) for n in (1, 2) for extra in extras]
    bench = lambda launch, quantiles: (launch(), [1.0] * 3)[1]
    for _ in range(2):
        triton.autotune(configs, [], do_bench=bench)(picky)[(1,)](absent_gpu.Tensor())
    report([type(each).__name__ for each in picky.device_caches[0][0].values()])
    """
    for plugin in False, True:
        kinds = jobs.value(PRELUDE + code, triton=triton, plugin=plugin)
        assert kinds and set(kinds) == {"CompiledKernel"}


@pytest.mark.parametrize(
    ("triton", "compile", "value"),
    [
        ("3.6", "tuned", "state()"),
        ("3.9", "tuned", "7.0"),
        ("3.6", "as_inductor", "7.0"),
        ("3.9", "as_inductor", "state()"),
    ],
)
def test_a_job_goes_on_wherever_a_signal_handler_raises(jobs, triton, compile, value):
    """Python runs a handler when a function begins, or one that is written in C has returned."""
    code = f"""
    import itertools, signal, traceback
    FILES = "threading|concurrent|contextlib|task|job_thread|background|compile_ahead"

    def handle(*_):
        raise TimeoutError
    signal.signal(signal.SIGUSR1, handle)

    def source(x):
        tl.store(x, {value})

    def signal_at(place):
        places = itertools.count()
        def profile(frame, event, _):
            code = frame.f_code
            if event in ("call", "c_return") and re.search(FILES, code.co_filename):
                # Closing a generator is a call too, but there Python runs no handler.
                if code.co_name != "<genexpr>" and next(places) == place:
                    pending.append("".join(traceback.format_stack(frame, 5)))
                    signal.raise_signal(signal.SIGUSR1)
        sys.setprofile(profile)

    # Each tuning is for another GPU, or it would find the timings of the first.
    from cubind._triton import autotune
    autotune._gpu_model = lambda models=itertools.count(): [next(models)]

    pending, lost, results = [], [], set()
    {compile}(triton.jit(source))
    for place in itertools.count():
        kernel = triton.jit(source)
        try:
            signal_at(place)
            {compile}(kernel)
            sys.setprofile(None)
            if not pending:
                break
            lost.append(pending.pop())
        except TimeoutError:
            pending.clear()
        results.add(stored({compile}(kernel)))
    report([place > 10, list(results), lost])
    """
    outcome = jobs.run(PRELUDE + THREADS_STATE + code, triton=triton)
    assert (outcome.value, outcome.warnings) == ([True, [7], []], [])


def test_such_a_front_end_may_fail_and_then_keeps_no_tensor(jobs, triton):
    code = """
    import contextlib, gc, weakref
    @triton.jit
    def picky(x, y, N: tl.constexpr):
        if N == 0:
            tl.static_assert(state() < 0)
        tl.store(x + tl.arange(0, N), 1.0)

    def is_freed(*sizes):
        y = absent_gpu.Tensor()
        with contextlib.suppress(triton.CompilationError):
            winners.append(tuned(picky, y, candidates=[{"N": n} for n in sizes]).name)
        argument, y = weakref.ref(y), None
        return argument() is None

    winners = []
    is_freed(0, 2)
    gc.disable()
    report([is_freed(2, 3), winners])
    """
    for plugin in False, True:
        outcome = jobs.run(PRELUDE + THREADS_STATE + code, triton=triton, plugin=plugin)
        assert outcome.value == [True, ["picky"]], plugin


@pytest.mark.parametrize(
    "call",
    [
        "tuned(apply, bad)",
        "tuned(apply_picked)",
        "tuned(apply, candidates=[{'F': bad}] * 2)",
        "tuned(apply_first, (bad,))",
        "tuned(apply, tl.constexpr(bad))",
        "tuned(triton.heuristics({'F': lambda _: bad})(apply))",
    ],
)
def test_a_bad_function_among_the_arguments_raises_as_in_triton(jobs, triton, call):
    code = f"""
    def plain():
        return 2.0
    @triton.constexpr_function
    def bad():
        return plain()
    @triton.jit
    def apply(x, F: tl.constexpr):
        tl.store(x, F())
    @triton.jit
    def apply_first(x, functions):
        tl.store(x, functions[0]())
    @triton.constexpr_function
    def pick():
        import __main__ as job
        return job.bad
    @triton.jit
    def apply_picked(x):
        apply(x, pick())
    try:
        report(stored({call}))
    except (RuntimeError, triton.CompilationError) as error:
        # The front end wraps an error that it meets itself.
        while {"picked" in call} and isinstance(error, triton.CompilationError):
            error = error.__context__
        assert isinstance(error, RuntimeError)
        report(str(error).partition(":")[0])
    """
    for plugin in False, True:
        error = jobs.value(PRELUDE + code, triton=triton, plugin=plugin)
        assert error == "Unsupported function referenced"
