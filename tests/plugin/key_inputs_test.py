"""A kernel's inputs, in the terms in which a miss is explained."""

import pytest

JOB = """
    import settings
    from kernels import *
    from cubind._triton import key_inputs
    from cubind._triton.compile_call import CompileCall

    SCALE = tl.constexpr(2)
    UNREAD = 1

    @triton.jit
    def scaled(x):
        return x * SCALE + settings.OFFSET

    @triton.jit
    def kernel(x, n, BLOCK_M: tl.constexpr, KIND: tl.constexpr):
        i = tl.arange(0, BLOCK_M)
        tl.store(x + i, scaled(tl.load(x + i, i < n)).to(KIND))

    def inputs(pointer="*fp32", block=128, kind=tl.float32, target=HOPPER, **options):
        made = source(kernel, pointer, "i32", BLOCK_M=block, KIND=kind)
        pairs = key_inputs.of_call(CompileCall.resolve(made, target, options))
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    def changed(**arguments):
        global last
        before, last = last, inputs(**arguments)
        return {name: [before.get(name), last[name]] for name in last
                if before.get(name) != last[name]}

    first = last = inputs()
    changes = [changed(block=64), changed(), changed(pointer="*fp16", kind=tl.float16)]
    changed()
    changes.append(changed(num_warps=8))
    changed()
    SCALE, UNREAD = tl.constexpr(3), 2
    changes.append(changed())
    settings.OFFSET = tl.constexpr(0.5)
    changes.append(changed())
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    changes.append(changed())
    vars(scaled)["_src" if "_src" in vars(scaled) else "src"] = scaled.src.replace("+", "-")
    changes.append(changed())
    report([first, changes])
"""


@pytest.mark.parametrize("release", ["3.2", "3.6", "3.9"])
def test_each_change_shows_alone_and_by_its_name(jobs, sandbox, release):
    (sandbox.root / "settings.py").write_text(
        "import triton.language as tl\nOFFSET = tl.constexpr(1)"
    )
    first, changes = jobs.value(JOB, triton=release)
    hint = "" if release == "3.2" else ", a multiple of 16"
    assert list(first.items())[:4] == [
        ("x", f"*fp32{hint}"),
        ("n", f"i32{hint}"),
        ("BLOCK_M", "128"),
        ("KIND", "fp32"),
    ]
    assert first["GPU target"] == "cuda 90" and first["Triton's files"].startswith(release)
    assert list(changes.pop()) == ["source of scaled"]
    assert list(changes.pop()) == ["variable TRITON_DISABLE_LINE_INFO"]
    assert changes == [
        {"BLOCK_M": ["128", "64"]},
        {"BLOCK_M": ["64", "128"]},
        {"x": [f"*fp32{hint}", f"*fp16{hint}"], "KIND": ["fp32", "fp16"]},
        {"option num_warps": ["4", "8"]},
        {"global SCALE": ["2", "3"]},
        {"global settings.OFFSET": ["1", "0.5"]},
    ]
