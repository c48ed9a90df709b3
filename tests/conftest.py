import gc
import os
import subprocess
import sys

import pytest
from hypothesis import settings

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # gradio_client reports otherwise, whatever it is told.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Closing a model collects garbage, which would search all that the tests imported, hundreds of times."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """Left to compile in the background, they would change a model's path in the middle of some test."""
    subprocess.run([sys.executable, "-m", "hub.engine.kernels.jit"], check=True)


@pytest.fixture
def stand_in(tmp_path):
    """A Hub on loopback in place of the real one, with a cache of its own."""
    from tests.stand_in import standing_in

    with standing_in(tmp_path / "huggingface") as hub:
        yield hub
