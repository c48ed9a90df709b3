import pytest

from hub.core.settings import VisitorLimits
from tests.scripted import ScriptedBackend, scripted_service
from tests.serving import serve


@pytest.fixture(scope="package")
def private(tmp_path_factory):
    with serve(scripted_service(ScriptedBackend(), data_dir=tmp_path_factory.mktemp("data"))) as app:
        yield app


@pytest.fixture(scope="package")
def public(tmp_path_factory):
    settings = {"share": True, "visitor": VisitorLimits(upload_bytes=100_000)}
    with serve(scripted_service(ScriptedBackend(), data_dir=tmp_path_factory.mktemp("data"), **settings)) as app:
        yield app
