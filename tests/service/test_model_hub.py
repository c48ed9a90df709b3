import time
from contextlib import closing

import pytest

from hub.core.errors import Forbidden, InvalidRequest, ModelError
from hub.core.options import LoadOptions
from hub.core.settings import Settings
from hub.engine.inline import InlineRunner
from hub.hf.search import Query
from hub.models import fit
from hub.models.catalog import SUGGESTIONS
from hub.service import OWNER, Caller, Service
from hub.service.model_report import judge, survey
from tests.scripted import PATIENCE_SECONDS, ScriptedBackend, scripted_service
from tests.stand_in.repositories import GGUF, MODEL, RUNNABLE, WEIGHTS, already_downloaded


@pytest.fixture
def service(stand_in, tmp_path):
    backend = ScriptedBackend("acme/tiny")
    with closing(scripted_service(backend, data_dir=tmp_path, options=LoadOptions(dtype="bfloat16"))) as service:
        yield service


@pytest.fixture
def twelve_gigabytes(monkeypatch):
    monkeypatch.setattr(fit, "free_room", lambda *arguments: fit.FreeMemory(cpu=12 * 10**9))


def download_once(service, condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition(download := service.model_hub.downloads(OWNER)[0]):
        assert time.monotonic() < deadline, download
        time.sleep(0.02)
    return download


def test_the_verdict_comes_before_any_weight(service, stand_in, twelve_gigabytes):
    stand_in.models.publish("acme/8b", RUNNABLE, tags=["license:mit"])
    found = service.model_hub.report(OWNER, "acme/8b")
    assert dict(found.facts()) == {
        "Accepts": "text",
        "Kind": "base model: it continues text, and has no chat template",
        "Parameters": "8B",
        "Context": "8,192 tokens",
        "Licence": "mit",
        "Access": "open",
        "Download": "3.1 MB",
    }
    assert [verdict.outcome for verdict in found.verdicts.values()] == ["no", "fits", "fits"]
    assert "model.safetensors" not in stand_in.models.sent


def test_a_gated_model_still_shows_its_facts(service, stand_in):
    shards = {f"model-0000{number}-of-00002.safetensors": WEIGHTS for number in (1, 2)}
    files = {**shards, "model.safetensors.index.json": b"{}", "consolidated.safetensors": WEIGHTS, "config.json": b"{}"}
    stand_in.models.publish("acme/8b", files, readers={"hf_other"}, parameters=8 * 10**9)
    found = service.model_hub.report(OWNER, "acme/8b")
    assert {("Access", "gated"), ("Download", "6.1 MB"), ("Parameters", "8B")} < set(found.facts())
    assert "Accept its terms" in found.problem


@pytest.mark.parametrize(
    ("files", "sentence"),
    [
        ({"adapter_config.json": b"{}", "adapter_model.safetensors": b"a"}, "not saved by peft"),
        ({**MODEL, "config.json": b'{"model_type": "unheard_of"}'}, "does not support"),
        ({"config.json": RUNNABLE["config.json"], "onnx/model.onnx": b"o"}, "has no safetensors"),
    ],
)
def test_what_cannot_run_is_named_and_not_downloaded(service, stand_in, files, sentence):
    stand_in.models.publish("acme/odd", files)
    assert sentence in service.model_hub.report(OWNER, "acme/odd").problem
    service.model_hub.download(OWNER, "acme/odd")
    assert sentence in download_once(service, lambda download: download.state == "failed").error
    assert all(file.endswith(".json") for file in stand_in.models.sent)


def test_gguf_choices_and_what_dequantizing_costs(service, stand_in, twelve_gigabytes):
    stand_in.models.publish("acme/gguf", GGUF, tags=["gguf"], gguf={"total": 8 * 10**9})
    found = service.model_hub.report(OWNER, "acme/gguf")
    assert found.needs_choice
    assert [(choice.name, choice.size) for choice in found.choices] == [("Q4_K_M", 400), ("Q8_0", 800)]
    assert (found.precision("none"), found.verdicts["none"].outcome) == ("Dequantized", "no")
    packed = LoadOptions(engine="llama.cpp")
    assert judge(survey("acme/gguf:q8_0", packed), packed).verdicts["none"].needed_bytes == 800


@pytest.mark.parametrize(
    ("gguf", "sentence"),
    [({"total": 7, "architecture": "rwkv7"}, "--engine llama.cpp"), ({"total": 10**13}, "Choose a smaller model")],
)
def test_a_gguf_that_cannot_run_or_fit_is_refused_before_its_download(stand_in, tmp_path, gguf, sentence):
    stand_in.models.publish("acme/gguf", GGUF, gguf=gguf)
    with (
        closing(Service(Settings(data_dir=tmp_path), InlineRunner())) as service,
        pytest.raises(ModelError, match=sentence),
    ):
        list(service.load(OWNER, service.spec("acme/gguf:Q8_0")))
    assert stand_in.models.sent == []


def test_looking_at_a_model_does_not_run_its_code(stand_in):
    config = b'{"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModelForCausalLM": "own.M"}}'
    files = {**MODEL, "config.json": config, "own.py": b"raise AssertionError('It ran.')"}
    stand_in.models.publish("acme/own", files, parameters=1000)
    trusting = LoadOptions(trust_remote_code=True, dtype="bfloat16")
    found = judge(survey("acme/own", trusting), trusting)
    assert (found.problem, found.verdicts["none"].needed_bytes) == ("", 2000)


def test_a_downloaded_model_is_appraised_offline(service, stand_in):
    already_downloaded(stand_in, "acme/8b", RUNNABLE)
    stand_in.go_down()
    found = service.model_hub.report(OWNER, "acme/8b")
    assert found.downloaded and len(found.verdicts) == 3


def test_suggestions_stand_in_for_a_search_that_fails(service, stand_in):
    stand_in.go_down()
    found = service.model_hub.search(OWNER, Query(text="smol", kind="text"))
    assert "cannot be reached" in found.notice
    assert [listing.name for listing in found.listings] == ["HuggingFaceTB/SmolLM2-135M-Instruct"]
    assert len(service.model_hub.search(OWNER, Query(text="zzz")).listings) == len(SUGGESTIONS)


def test_a_model_in_memory_is_not_deleted(service, stand_in):
    already_downloaded(stand_in, "acme/tiny")
    spec = service.spec("acme/tiny")
    list(service.load(OWNER, spec))
    with pytest.raises(InvalidRequest, match="Unload it"):
        service.model_hub.delete(OWNER, "https://huggingface.co/acme/tiny")
    service.unload(OWNER, spec)
    assert service.model_hub.delete(OWNER, "acme/tiny") > len(WEIGHTS)


@pytest.mark.parametrize("method", ["search", "report", "download", "downloads", "dismiss", "stored", "delete"])
def test_a_visitor_is_refused(service, stand_in, method):
    arguments = {"search": [Query()], "downloads": [], "stored": []}.get(method, ["acme/tiny"])
    with pytest.raises(Forbidden):
        getattr(service.model_hub, method)(Caller("visitor"), *arguments)
    assert stand_in.calls == []
