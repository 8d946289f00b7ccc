import contextlib

import pytest
from service_rig import Daemon


@pytest.fixture
def launch(sandbox):
    """Starts daemons on one cache: `launch("--workers", "1", config="...")`."""
    with contextlib.ExitStack() as stack:

        def launch(*flags, name="daemon", **options):
            return stack.enter_context(contextlib.closing(Daemon(sandbox, name, *flags, **options)))

        yield launch


@pytest.fixture
def client(launch):
    return launch().connect()
