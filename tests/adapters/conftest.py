import shutil

import pytest

from tests.adapters.training import configured, train
from tests.tiny import checkpoint


@pytest.fixture(scope="session")
def base():
    return checkpoint("qwen2")


@pytest.fixture(scope="session")
def trained(base, tmp_path_factory):
    return train(base, tmp_path_factory.mktemp("trained"))


@pytest.fixture
def adapter(trained, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(trained, tmp_path / "pirate")


@pytest.fixture
def published(stand_in, base, adapter):
    """The stand-in Hub, with `acme/base` and its adapter `acme/pirate`."""
    stand_in.models.publish("acme/base", base)
    stand_in.models.publish("acme/pirate", configured(adapter, base_model_name_or_path="acme/base"))
    return stand_in
