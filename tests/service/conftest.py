from contextlib import ExitStack, closing

import pytest

from tests.scripted import scripted_service


@pytest.fixture
def make_service(tmp_path):
    with ExitStack() as stack:
        yield lambda *backends, **settings: stack.enter_context(
            closing(scripted_service(*backends, data_dir=tmp_path, **settings))
        )
