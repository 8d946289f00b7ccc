import pytest
from jobs_rig import Jobs


@pytest.fixture
def jobs(sandbox, closing):
    return closing(Jobs(sandbox))


@pytest.fixture(params=["3.6", "3.9"])
def triton(request):
    """The releases that get all of the plug-in."""
    return request.param
