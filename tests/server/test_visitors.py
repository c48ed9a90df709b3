"""Every endpoint of the page, and every action of its Chat tab. Both are listed by the app, so none is forgotten."""

import json
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from hub.chats import Conversation, Setup
from hub.core.generators import drain
from hub.core.messages import Message
from hub.core.settings import VisitorLimits
from hub.hf import fetch, parse_model
from hub.hf.fetching import is_complete
from hub.service import OWNER
from hub.ui.chat.actions import ANSWERS, BRIEF, LOADS
from hub.ui.identity import OWNER_COOKIE
from tests.chat_client import ChatClient
from tests.scripted import ScriptedBackend, scripted_service
from tests.serving import serve

ROOT = Path(__file__).parents[2]
FILES = {"config.json": b"{}", "tokenizer.json": b"{}", "model.safetensors": b"weights"}
OWNERS_WORDS, FILES_WORDS, API_KEY = "the owner's diary", "a private note", "the-api-key"


@dataclass
class Attempt:
    """What a caller puts wherever a model, a chat or a file can be named."""

    model: str
    quant: str
    chat: str
    file: Path

    def value_for(self, component, endpoint):
        props = component["props"]
        match component["type"]:
            case "dropdown" if props.get("allow_custom_value"):
                return self.model
            case "dropdown" if props.get("label") == "Precision":
                return self.quant
            case "textbox":
                return props.get("value") or ("" if props.get("label") == "Pages" else self.model)
            case "file":
                return [handle_file(ROOT / "tests/samples/clean.png")]
            case "multimodaltextbox":
                return {"text": "Hello", "files": []}
            case "html":
                return {endpoint.partition("_")[2]: {"name": self.model, "quant": self.quant}}
        return props.get("value")

    def draft_for(self, action):
        upload = {"id": action, "path": str(self.file), "name": "note.txt"}
        return {
            "model": self.model,
            "quant": self.quant,
            "values": {"path": str(self.file)} if action == "restore" else {"text": "Mine", "query": "diary"},
            "uploads": [upload] if action in ("attach", "prepare") else [],
            "text": "Hello",
            "chat": self.chat,
            "target": self.chat,
        }


def connect(app, **httpx_kwargs):
    # Verifying would load the certificates anew for every call, and loopback has no TLS.
    quiet = {"verbose": False, "analytics_enabled": False, "download_files": False, "ssl_verify": False}
    return Client(app.url, httpx_kwargs=httpx_kwargs, **quiet)


def call_everything(client, attempt):
    """All that comes back from each endpoint, as text."""
    components = {component["id"]: component for component in client.config["components"]}
    answers = {}
    with httpx.Client(base_url=client.src, cookies=client.cookies, timeout=120, verify=False) as http:
        for action in (*ANSWERS, *LOADS, *BRIEF):
            answers[f"chat_{action}"] = ChatClient(http).do(action, **attempt.draft_for(action))
    for listener in (listener for listener in client.config["dependencies"] if listener["backend_fn"]):
        name, inputs = listener["api_name"] or str(listener["id"]), (components[i] for i in listener["inputs"])
        if name in ("chat_answer", "chat_load"):
            continue
        client.reset_session()
        values = [attempt.value_for(component, name) for component in inputs if component["type"] != "state"]
        job = client.submit(*values, fn_index=listener["id"])
        error = job.exception(timeout=120)
        assert error is None or isinstance(error, AppError), f"{name} was not reached: {error!r}"
        answers[name] = f"{job.outputs()} {error}"
    return answers


@pytest.fixture
def world(stand_in, tmp_path):
    """A public app with a named model in a folder, and an owner who has a chat, a download and a second model."""
    folder, note = tmp_path / "owners-folder" / "named", tmp_path / "note.txt"
    folder.mkdir(parents=True)
    note.write_text(FILES_WORDS)
    for name in ("acme/stored", "acme/unfetched"):
        stand_in.models.publish(name, FILES)
    drain(fetch(parse_model("acme/stored")))
    backends = [ScriptedBackend(name) for name in (str(folder), "acme/stored", "acme/unfetched")]
    settings = {"models": (str(folder),), "share": True, "api_key": API_KEY, "visitor": VisitorLimits(per_minute=999)}
    with serve(scripted_service(*backends, data_dir=tmp_path / "data", **settings)) as app:
        chat = Conversation()
        chat.add(Message.of("user", OWNERS_WORDS))
        list(app.service.chat(OWNER, chat, Setup(model=str(folder))))
        yield app, backends, chat, note


@pytest.mark.slow
def test_a_visitor_can_chat_read_and_compare_and_nothing_else(world, stand_in, tmp_path):
    app, (named, *others), chat, note = world
    stand_in.calls.clear()
    attempts = [("named", "none"), ("named", "4bit"), ("acme/stored", "none"), ("acme/unfetched", "none")]
    with closing(connect(app)) as visitor:
        allowed, *refused = (call_everything(visitor, Attempt(*attempt, chat.id, note)) for attempt in attempts)

    assert "'total': 1" in allowed["ocr_read"]
    assert any(request.media for request in named.requests)
    assert all("Only the owner" in answers["ocr_read"] for answers in refused)
    for name in ("chat_send", "compare_send"):
        assert "You said" in allowed[name]
        assert all("You said" not in answers[name] and "Only the owner" in answers[name] for answers in refused)
    assert (len(named.loads), named.closings, [other.loads for other in others]) == (1, 0, [[], []])
    assert not [call for call in stand_in.calls if "acme" in call.path]
    assert is_complete(parse_model("acme/stored"))
    assert [summary.title for summary in app.service.chats.search(OWNER)] == [OWNERS_WORDS]
    assert not any(FILES_WORDS in repr(request) for request in named.requests)

    pages = [httpx.get(app.url + route, timeout=120).text for route in ("/", "/config", "/gradio_api/info", "/health")]
    told = json.dumps([allowed, refused, pages])
    for secret in ("s diary", FILES_WORDS, API_KEY, app.service.access.owner_key, str(tmp_path)):
        assert secret not in told

    # The same calls do all of this for the owner, so the checks above can fail.
    cookies = {OWNER_COOKIE: app.service.access.owner_key}
    with closing(connect(app, cookies=cookies)) as owner:
        told = json.dumps(call_everything(owner, Attempt("acme/stored", "4bit", chat.id, note)))
    assert "s diary" in told
    assert str(tmp_path) in told
    assert others[0].loads
    assert [call for call in stand_in.calls if "acme" in call.path]
    assert OWNERS_WORDS not in [summary.title for summary in app.service.chats.search(OWNER)]
