"""A job never waits for a compiling thread that needs a lock which the job holds."""

import pytest
from sandbox import wait_until
from threads_rig import PRELUDE

KERNEL = """
    @triton.jit
    def kernel(x):
        tl.store(x, 2.0)
"""

# Each of these makes a compile call `note`, which needs the lock that guards the job's launches.
LOCKED = """
    from triton.runtime.cache import FileCacheManager
    lock, threads = threading.RLock(), set()
    def note(*_, **__):
        with lock:
            threads.add(threading.current_thread().name)
    def noting(function):
        return lambda *args, **kwargs: note() or function(*args, **kwargs)
    class Manager(FileCacheManager):
        put = noting(FileCacheManager.put)
"""
CALLBACKS = {
    "listener": "triton.knobs.compilation.listener = note",
    "manager": "triton.knobs.cache.manager_class = Manager",
    "named manager": "os.environ['TRITON_CACHE_MANAGER'] = '__main__:Manager'",
    "front end": "Source = triton.compiler.ASTSource; Source.make_ir = noting(Source.make_ir)",
    "compile": "triton.compiler.compile = noting(triton.compiler.compile)",
}
COMPILERS = {
    "daemon": "pass",
    "job": "in_daemon._HAS_WORKER = False",
    "stock": "compile_call.CompileCall.resolve = lambda *_, **__: None",
}


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("callback", CALLBACKS)
def test_the_jobs_callbacks_run_on_its_own_thread(jobs, callback, compiler):
    code = f"""
    from cubind._triton import compile_call, in_daemon
    {COMPILERS[compiler]}
    {CALLBACKS[callback]}
    with lock:
        report([stored(tuned(kernel)), list(threads)])
    """
    job = PRELUDE + KERNEL + LOCKED + code
    assert jobs.value(job) == [2, ["MainThread"]]
    # A hit may skip the front end, and find its files in place.
    assert jobs.value(job) in ([2, ["MainThread"]], [2, []])


@pytest.mark.parametrize(
    "wrapper",
    [
        "functools.partialmethod(noting(Source.make_ir))",
        "property(noting(Source.make_ir).__get__)",
        "contextlib.contextmanager(lambda: (yield note()))()(Source.make_ir)",
    ],
)
def test_so_does_a_front_end_inside_one_of_pythons_own_wrappers(jobs, wrapper):
    code = f"""
    import contextlib, functools
    Source = triton.compiler.ASTSource
    Source.make_ir = {wrapper}
    with lock:
        report([stored(tuned(kernel)), list(threads)])
    """
    assert jobs.value(PRELUDE + KERNEL + LOCKED + code) == [2, ["MainThread"]]


@pytest.mark.parametrize("callback", ["listener", "manager", "front end"])
def test_candidates_compile_in_parallel_despite_a_callback(jobs, sandbox, gate, callback):
    code = f"""
    {CALLBACKS[callback]}
    with lock:
        tuned(kernel)
    """
    jobs.start(PRELUDE + KERNEL + LOCKED + code, env=gate.env)
    wait_until(lambda: sandbox.stats()["requests"] == 2, "both candidates to be asked for")


def test_a_wrapper_of_gluons_front_end_runs_on_the_jobs_thread_too(jobs, triton):
    code = """
    from triton.experimental import gluon
    from triton.experimental.gluon import language as gl
    from triton.experimental.gluon._runtime import GluonASTSource as Source
    Source.make_ir = noting(Source.make_ir)
    @gluon.jit
    def kernel(x):
        gl.store(x, 2.0)
    with lock:
        report([tuned(kernel).name, list(threads)])
    """
    assert jobs.value(PRELUDE + LOCKED + code, triton=triton) == ["kernel", ["MainThread"]]


def test_a_front_end_that_waits_for_the_jobs_thread_holds_no_claim(jobs):
    """Otherwise a rank that is held up there, as by a checkpoint's barrier, stops the others."""
    code = """
    Source, pauses = triton.compiler.ASTSource, [1] * int(os.environ["PAUSES"])
    def make_ir(*args, stock=Source.make_ir):
        while pauses:
            report(pauses.pop()), input()
        return stock(*args)
    Source.make_ir = make_ir
    report(stored(tuned(kernel)))
    """
    held_up = jobs.start(PRELUDE + KERNEL + code, env={"PAUSES": 1})
    assert held_up.next_report() == 1
    assert jobs.value(PRELUDE + KERNEL + code, env={"PAUSES": 0}) == 2
    held_up.resume()
    assert held_up.finish().value == 2


def test_a_signal_handler_may_be_an_object_with_odd_attributes(jobs):
    code = """
    import signal
    class Saver(dict):
        __getattr__ = dict.__getitem__
        def __call__(self, *_):
            pass
    signal.signal(signal.SIGTERM, Saver())
    report(stored(tuned(kernel)))
    """
    assert jobs.value(PRELUDE + KERNEL + code) == 2


def test_a_wrapper_may_be_a_descriptor_that_needs_an_instance(jobs):
    code = """
    import types
    class Timed:
        def __init__(self, function):
            self.function = function
        def __call__(self, *arguments):
            return self.function(*arguments)
        def __get__(self, instance, owner):
            return types.MethodType(self, instance)
    Source = triton.compiler.ASTSource
    Source.make_ir = Timed(Source.make_ir)
    report(stored(tuned(kernel)))
    """
    assert jobs.value(PRELUDE + KERNEL + code) == 2


def test_the_error_of_a_handler_that_interrupts_a_callback_reaches_the_job(jobs):
    """Neither its arguments nor the table of handlers still show that it is one."""
    code = """
    import signal
    def only_once(number, frame):
        del number, frame
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        raise RuntimeError("preempted")
    signal.signal(signal.SIGUSR1, only_once)
    triton.knobs.compilation.listener = lambda **_: signal.raise_signal(signal.SIGUSR1)
    try:
        report(stored(tuned(kernel)))
    except RuntimeError as error:
        report(str(error))
    """
    assert jobs.value(PRELUDE + KERNEL + code) == "preempted"


@pytest.mark.parametrize("tune", ["tuned({})", "pool.submit(tuned, {}).result()"])
def test_a_function_that_is_no_longer_a_handler_is_an_ordinary_one(jobs, tune):
    code = f"""
    import concurrent.futures, signal
    pool = concurrent.futures.ThreadPoolExecutor()
    def give_up(number=None, frame=None):
        raise triton.runtime.errors.OutOfResources(2, 1, "patience")
    @triton.jit
    def earlier(x):
        tl.store(x, 3.0)
    signal.signal(signal.SIGALRM, give_up)
    {tune.format("earlier")}
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    triton.knobs.compilation.listener = lambda metadata, **_: metadata["num_warps"] > 1 or give_up()
    report({tune.format("kernel")}.metadata.num_warps)
    """
    for plugin in False, True:
        assert jobs.value(PRELUDE + KERNEL + code, plugin=plugin) == 2


@pytest.mark.parametrize("earlier", ["tuned(kernel)", "pool.submit(tuned, kernel).result()"])
@pytest.mark.parametrize("rest", ["frame", "*_"])
def test_a_handler_that_restores_the_default_still_compiles_on_its_own_thread(jobs, earlier, rest):
    code = f"""
    import concurrent.futures, signal, warnings
    pool = concurrent.futures.ThreadPoolExecutor()
    @triton.jit
    def warns(x, N: tl.constexpr):
        tl.store(x, tl.where(tl.load(x).to(tl.int32), 2.0, N))
    def save(number, {rest}):
        number = signal.Signals(number)
        signal.signal(number, signal.SIG_DFL)
        tuned(warns, 3.0), tuned(warns, 4.0)
    warnings.showwarning = note
    signal.signal(signal.SIGTERM, save)
    {earlier}
    with lock:
        signal.raise_signal(signal.SIGTERM)
    report(list(threads))
    """
    assert jobs.value(PRELUDE + KERNEL + LOCKED + code) == ["MainThread"]


def test_looking_for_a_handler_keeps_none_of_its_variables_alive(jobs):
    code = """
    import signal, weakref
    def evaluate(number=None, frame=None):
        batch = absent_gpu.Tensor()
        reference = weakref.ref(batch)
        tuned(kernel)
        del batch
        return reference() is None
    signal.signal(signal.SIGUSR1, evaluate)
    report(evaluate())
    """
    assert jobs.value(PRELUDE + KERNEL + code) is True


def test_a_listener_hears_of_each_candidate_once_and_may_refuse_one(jobs, triton):
    code = """
    heard = []
    def listen(metadata, **_):
        if metadata["num_warps"] == 1:
            raise triton.runtime.errors.OutOfResources(2, 1, "patience")
        heard.append(metadata["num_warps"])
    triton.knobs.compilation.listener = listen
    winner = tuned(kernel, candidates=[{}] * 3)
    report([winner.metadata.num_warps, sorted(heard)])
    """
    for plugin in False, True:
        assert jobs.value(PRELUDE + KERNEL + code, triton=triton, plugin=plugin) == [2, [2, 4]]


def test_a_module_may_tune_while_it_is_imported_and_be_its_own_cache_manager(jobs, sandbox, triton):
    code = """
    class Manager(triton.runtime.cache.FileCacheManager):
        pass
    os.environ["TRITON_CACHE_MANAGER"] = "warming:Manager"
    result = stored(tuned(kernel))
    """
    (folder := sandbox.root / "modules").mkdir()
    (folder / "warming.py").write_text("import os\nif True:" + PRELUDE + KERNEL + code)
    assert jobs.value("import warming; report(warming.result)", triton=triton, path=[folder]) == 2


@pytest.mark.parametrize("callback", ["listener", "manager"])
def test_inductors_compiles_call_them_on_the_jobs_thread_too(jobs, callback):
    code = f"""
    from inductor_kernels import *
    AsyncCompile.use_process_pool = classmethod(lambda _: False)
    {CALLBACKS[callback]}
    with lock:
        [tuner] = load(dict(value=1.0, blocks=[64, 128]))
    report([len(stored_values(tuner)), list(threads)])
    """
    assert jobs.value(PRELUDE + LOCKED + code) == [2, ["MainThread"]]


@pytest.mark.parametrize("removes_itself", [False, True])
@pytest.mark.parametrize("interrupted", ["logging.warning('step')", "threading.enumerate()"])
def test_a_signal_handler_may_tune_inside_the_standard_library(jobs, interrupted, removes_itself):
    """Starting a thread needs a lock of `threading`, and the kernel's warning one of `logging`."""
    code = f"""
    import logging, signal
    @triton.jit
    def warns(x):
        tl.store(x, tl.where(tl.load(x).to(tl.int32), 2.0, 2.0))
    names = []
    def handle(number, _):
        if {removes_itself}:
            signal.signal(number, signal.SIG_IGN)
        names.append(tuned(warns).name)
    def profile(frame, event, _):
        if (event, frame.f_code.co_name) in [("call", "emit"), ("c_return", "enumerate")]:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, handle)
    logging.basicConfig(), logging.captureWarnings(True), sys.setprofile(profile)
    {interrupted}
    report(names)
    """
    assert jobs.value(PRELUDE + code) == ["warns"]


def test_a_signal_handler_may_tune_under_a_lock_of_the_jobs_own(jobs):
    code = """
    import signal, warnings
    warnings.showwarning = note
    @triton.jit
    def warns(x):
        tl.store(x, tl.where(tl.load(x).to(tl.int32), 2.0, 2.0))
    def handle(number, frame):
        del number, frame
        tuned(warns)
    signal.signal(signal.SIGUSR1, handle)
    with lock:
        signal.raise_signal(signal.SIGUSR1)
    report(list(threads))
    """
    assert jobs.value(PRELUDE + LOCKED + code) == ["MainThread"]


def test_a_signal_handler_may_launch_the_kernel_that_a_warm_up_is_hashing(jobs, triton):
    code = """
    import signal, traceback
    results = []
    launch = lambda *_: results.append(stored(kernel[(1,)](absent_gpu.Tensor(), num_warps=8)))
    def profile(frame, event, _):
        callers = (each.f_code.co_name for each, _ in traceback.walk_stack(frame))
        if event == "c_call" and frame.f_code.co_name == "cache_key" and "_warm_up" in callers:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, launch), sys.setprofile(profile)
    results.append(stored(tuned(kernel)))
    report(results)
    """
    assert jobs.value(PRELUDE + KERNEL + code, triton=triton) == [2, 2]


@pytest.mark.parametrize("launched", ["kernel", "capability"])
def test_a_signal_handler_runs_to_its_end_while_a_compile_starts_ahead(jobs, launched):
    code = f"""
    import signal
    from cubind._triton import background
    compile = lambda kernel: triton.compile(triton.compiler.ASTSource(kernel, dict(x="*fp32")))
    names = []
    signal.signal(signal.SIGUSR1, lambda *_: names.append(compile({launched}).name))
    background.start(kernel, lambda: (signal.raise_signal(signal.SIGUSR1), compile(kernel)))
    report([*names, compile(kernel).name])
    """
    assert jobs.value(PRELUDE + KERNEL + code) == [launched, "kernel"]


def test_only_tritons_own_cache_key_counts_as_a_lock(jobs):
    code = """
    threads = set()
    threading.setprofile(lambda *_: threads.add(threading.current_thread().name))
    def cache_key():
        tuned(kernel)
    (thread := threading.Thread(target=cache_key)).start(), thread.join()
    report("cubind-autotune" in threads)
    """
    assert jobs.value(PRELUDE + KERNEL + code) is True
