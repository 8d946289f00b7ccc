"""A CUDA extension whose objects come from the cache computes the right result."""

import os

JOB = """
    import torch
    from torch.utils.cpp_extension import load_inline

    KERNEL = '''
        __global__ void add_index(float* x, int size) {
          const int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < size) x[i] += i;
        }
        void add(uintptr_t x, int size) { add_index<<<(size + 127) / 128, 128>>>((float*)x, size); }
    '''
    module = load_inline("indices", "void add(uintptr_t x, int size);", KERNEL, functions=["add"])
    x = torch.full([1000], 0.5, device="cuda")
    module.add(x.data_ptr(), len(x))
    report(x.tolist())
"""


def test_an_extension_from_a_hit_is_right(real_gpu, jobs, sandbox):
    for rank, outcome in ("rank0", "stored"), ("rank1", "hit"):
        log = sandbox.root / f"{rank}.log"
        env = {name: os.environ.get(name) for name in ("PATH", "CUDA_HOME", "LD_LIBRARY_PATH")}
        env |= {"TORCH_EXTENSIONS_DIR": sandbox.root / rank, "CUBIND_CC_LOG": log}
        values = jobs.run(JOB, plugin=False, wrapper=[sandbox.command, "run"], env=env).value
        assert values == [index + 0.5 for index in range(1000)]
        lines = log.read_text().splitlines()
        assert [line.split("\t")[0] for line in lines] == [outcome] * 2, lines
