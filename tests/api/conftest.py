from contextlib import ExitStack

import pytest

from tests.api.calls import serve_api
from tests.scripted import ScriptedBackend, scripted_service


@pytest.fixture
def start(tmp_path):
    """Starts an API over scripted backends, with the given settings."""
    with ExitStack() as stack:
        yield lambda *backends, **settings: stack.enter_context(
            serve_api(scripted_service(*backends, data_dir=tmp_path, **settings))
        )


@pytest.fixture(scope="module")
def _shared(tmp_path_factory):
    backend = ScriptedBackend(tools=True, reasoning=True)
    with serve_api(scripted_service(backend, data_dir=tmp_path_factory.mktemp("api"))) as api:
        yield api, backend


@pytest.fixture
def backend(_shared):
    """The backend behind `api`, with nothing recorded yet."""
    _, backend = _shared
    backend.requests.clear()
    backend.cancelled.clear()
    return backend


@pytest.fixture
def api(_shared):
    return _shared[0]
