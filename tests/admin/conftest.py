import pytest
from service_rig import kernel


@pytest.fixture
def build(sandbox):
    """`build(1, 2, env=...)` runs `cubind compile` on those kernels, or on texts of IR."""

    def build(*kernels, flags=(), **options):
        paths = [sandbox.root / f"k{n}.ttir" for n in range(len(kernels))]
        for path, each in zip(paths, kernels, strict=True):
            path.write_text(kernel(each) if isinstance(each, int) else each)
        return sandbox.run("compile", *paths, "--arch", "sm_90a", "-o", "out", *flags, **options)

    return build
