import subprocess

import pytest
from jobs_rig import Jobs, python_with


@pytest.fixture
def jobs(sandbox, closing):
    return closing(Jobs(sandbox))


@pytest.fixture(params=["3.6", "3.9"])
def triton(request):
    """The releases that get all of the plug-in."""
    return request.param


@pytest.fixture(scope="session")
def real_gpu():
    probe = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    if subprocess.call([python_with("3.6"), "-c", probe]) != 0:
        pytest.skip("needs a GPU")
