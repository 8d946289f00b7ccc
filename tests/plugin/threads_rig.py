"""The start of a job whose kernels compile on the plug-in's threads."""

# These are the two ways in which a kernel reaches another thread.
PRELUDE = """
    import re, threading, triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget
    from triton.language.target_info import current_target
    import absent_gpu

    def tuned(kernel, *arguments, candidates=({}, {})):
        configs = [triton.Config(each, num_warps=2**n) for n, each in enumerate(candidates)]
        bench = lambda launch, quantiles: (launch(), [1.0] * 3)[1]
        tuner = triton.autotune(configs, [], do_bench=bench)(kernel)
        return tuner[(1,)](absent_gpu.Tensor(), *arguments)

    def as_inductor(kernel):
        compile = lambda: triton.compile(triton.compiler.ASTSource(kernel, {"x": "*fp32"}))
        if "cubind" in sys.modules:
            from cubind._triton import background
            background.start(kernel, compile)
        return compile()

    def stored(kernel):
        return float(re.search(r"arith.constant (\\S+) : f32", kernel.asm["ttir"])[1])

    @triton.jit
    def capability(x):
        tl.store(x, current_target().arch)

    # The first GPU is an sm_80, and the second an sm_90. Choosing one creates a context on it.
    current, contexts = threading.local(), set()
    def get_gpu():
        return getattr(current, "gpu", 0)
    def set_gpu(gpu):
        contexts.add(gpu)
        previous, current.gpu = get_gpu(), gpu
        return previous
"""
