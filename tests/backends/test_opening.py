"""From a name on the Hub to a model in memory, and what is refused before its weights are fetched."""

import json
from contextlib import closing
from importlib.metadata import version

import pytest

from hub.core.errors import InvalidRequest, ModelError, OutOfMemory
from hub.core.events import Finished
from hub.core.options import LoadOptions
from hub.core.settings import Settings
from hub.engine.scheduler import Scheduler
from hub.hf.claims import is_claimed
from hub.models import libraries
from hub.service import OWNER, ModelSpec, Service
from tests.service.asking import ask, question
from tests.tiny import checkpoint


@pytest.fixture
def service(stand_in, tmp_path):
    settings = Settings(options=LoadOptions(fused=False), data_dir=tmp_path, resident_bytes=1)
    with closing(Service(settings, Scheduler(active=1, memory_bytes=10**9))) as service:
        yield service


def publish(stand_in, name, **changes):
    files = {path.name: path.read_bytes() for path in checkpoint("llama3").iterdir()}
    config = json.loads(files["config.json"]) | changes
    stand_in.models.publish(name, files | {"config.json": json.dumps(config).encode()})


@pytest.mark.parametrize(
    ("changes", "error", "told"),
    [
        ({"model_type": "unheard_of"}, ModelError, "does not support"),
        ({"intermediate_size": 10**11}, OutOfMemory, "acme/model needs .* TB"),
    ],
)
def test_a_model_that_cannot_run_is_refused_before_its_weights_are_fetched(service, stand_in, changes, error, told):
    publish(stand_in, "acme/model", **changes)
    with pytest.raises(error, match=told):
        ask(service, "acme/model")
    fetched = [call.path.rpartition("/")[2] for call in stand_in.calls if call.method == "GET"]
    assert "config.json" in fetched
    assert "model.safetensors" not in fetched


def test_a_model_is_fetched_loaded_and_claimed_and_gives_way_to_the_next(service, stand_in):
    publish(stand_in, "acme/model")
    events = ask(service, "acme/model", question(max_tokens=2))
    assert isinstance(events[-1], Finished)
    assert is_claimed("acme/model")
    ask(service, str(checkpoint("llama3")), question(max_tokens=2))
    assert [status.spec.name for status in service.catalog.models(OWNER)] == [str(checkpoint("llama3"))]
    assert not is_claimed("acme/model")


def test_an_unknown_engine_is_refused_with_the_choices(service):
    with pytest.raises(InvalidRequest, match=r"llama\.cpp or a URL; not 'vllm'"):
        list(service.load(OWNER, ModelSpec("acme/model", LoadOptions(engine="vllm"))))


def test_a_release_of_transformers_that_was_not_tested_is_named(service, monkeypatch):
    installed = version("transformers")
    for tested, told in ((installed, []), ("5.0.0", [f"transformers {installed} has not been tested"])):
        monkeypatch.setattr(libraries, "tested_versions", lambda tested=tested: {"transformers": tested})
        spec = service.spec(str(checkpoint("llama3")))
        list(service.load(OWNER, spec))
        assert [notice.partition(" with ")[0] for notice in service.catalog.info(OWNER, spec).notices] == told
        service.unload(OWNER, spec)
