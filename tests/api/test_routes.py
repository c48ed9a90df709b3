"""Models, health and metrics, and who may call what."""

import httpx
import openai
import pytest

from hub.core.settings import Login
from hub.service import OWNER
from tests.scripted import Gate, ScriptedBackend, scripted_service
from tests.serving import serve

BODY = {"model": "test/scripted", "messages": [{"role": "user", "content": "hi"}]}


def test_only_models_that_the_owner_named_or_loaded_are_served(start):
    named, other = ScriptedBackend("owner/named"), ScriptedBackend("owner/other")
    api = start(named, other, models=("owner/named",))
    assert [model.id for model in api.client.models.list()] == ["owner/named"]
    with pytest.raises(openai.NotFoundError, match="owner/named") as missing:
        api.ask(model="owner/other", stream=True)
    assert (missing.value.code, other.loads) == ("model_not_found", [])

    list(api.service.load(OWNER, api.service.spec("owner/other")))
    assert api.client.models.retrieve("owner/other").id == "owner/other"
    assert api.ask(model="owner/other").model == "owner/other"


@pytest.mark.parametrize("name", [None, "", "dummy", "tgi", "default_model"])
def test_a_placeholder_gets_the_only_model(api, backend, name):
    assert api.ask(model=name).model == backend.info.name


def test_no_model_is_guessed_for_a_real_name_or_among_several(api, start):
    with pytest.raises(openai.NotFoundError):
        api.ask(model="gpt-4o")
    several = start(ScriptedBackend("owner/one"), ScriptedBackend("owner/two"))
    with pytest.raises(openai.NotFoundError, match="owner/one, owner/two"):
        several.ask(model="dummy")
    with pytest.raises(openai.BadRequestError, match="owner/one, owner/two"):
        several.ask(model=None)


def test_a_request_waits_for_its_model_while_health_answers(start):
    gate = Gate()
    api = start(ScriptedBackend(load_gate=gate))
    with api.post_and_wait() as connection:
        gate.wait_until_reached()
        assert httpx.get(f"{api.url}/health").json()["ready"] is False
        gate.open()
        assert connection.recv(12) == b"HTTP/1.1 200"
    assert httpx.get(f"{api.url}/health").json() == {"ready": True, "active": 0, "waiting": 0}


def test_metrics_count_answers(start):
    api = start(ScriptedBackend())
    api.ask("one two")
    assert "lenshub_completion_tokens_total 4.0" in httpx.get(f"{api.url}/metrics").text


@pytest.mark.parametrize(("path", "status"), [("/v1/embeddings", 404), ("/v1/chat/completions", 405)])
def test_other_routes_fail_in_openais_shape(api, path, status):
    response = httpx.get(api.url + path)
    assert (response.status_code, response.json()["error"]["type"]) == (status, "invalid_request_error")


def test_a_key_guards_all_but_health(start):
    api = start(ScriptedBackend(), api_key="s3cret", share=True)
    for header in (b"", b"Bearer", b"Bearer s3cre", b"Basic s3cret", "Bearer ключ".encode()):
        for path in ("/v1/models", "/v1/chat/completions", "/metrics"):
            response = httpx.get(api.url + path, headers={"Authorization": header})
            assert (response.status_code, response.json()["error"]["code"]) == (401, "invalid_api_key")
    assert httpx.get(f"{api.url}/health").is_success
    assert api.ask(extra_headers={"Origin": "https://elsewhere.example"}).choices


@pytest.mark.parametrize("settings", [{"share": True}, {"space_id": "a/b"}, {"auth": (Login("ann", "pw"),)}])
def test_without_a_key_it_is_closed_when_the_page_is_public_or_has_a_login(start, settings):
    api = start(ScriptedBackend(), **settings)
    with pytest.raises(openai.AuthenticationError, match="--api-key"):
        api.ask()
    assert httpx.get(f"{api.url}/metrics").status_code == 401


def test_on_the_pages_port_no_other_site_can_call_it(tmp_path):
    backend = ScriptedBackend()
    foreign = [
        {"Origin": "https://elsewhere.example", "Content-Type": "text/plain"},
        {"Origin": "http://127.0.0.1:1"},  # Gradio's CORS rules trust every port of this machine.
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
    ]
    with serve(scripted_service(backend, data_dir=tmp_path)) as app, httpx.Client(base_url=app.url) as client:
        assert {client.post("/v1/chat/completions", json=BODY, headers=each).status_code for each in foreign} == {403}
        assert not backend.requests
        assert client.post("/v1/chat/completions", json=BODY, headers={"Origin": app.url}).is_success
        assert client.get("/v1/nothing").json()["error"]

        backend.say("one", Gate())
        with client.stream("POST", "/v1/chat/completions", json=BODY | {"stream": True}) as response:
            assert next(response.iter_lines()).startswith("data: ")
        backend.wait_until_cancelled()
