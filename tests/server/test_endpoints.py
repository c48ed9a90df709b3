"""`/chat`, `/ocr` and `/transcribe`, through gradio_client, plain HTTP and MCP."""

import json
from pathlib import Path
from typing import get_args, get_type_hints

import httpx
import pytest
from gradio_client import handle_file
from gradio_client.exceptions import AppError, ValidationError

from hub.core.errors import ModelError
from hub.core.events import Notice, ReasoningDelta
from hub.core.request import Sampling
from hub.core.settings import Login, VisitorLimits
from hub.ocr.tasks import TASKS
from hub.service.limits import AT_ONCE_EACH
from hub.ui.endpoints import ocr
from tests.loopback import wait_until
from tests.real_models import SPEECH_MODEL
from tests.scripted import Gate, ScriptedBackend, scripted_service
from tests.server.calling import call_tools, connect, data_url, over_mcp
from tests.serving import serve
from tests.speaking import recording, talk, track, word_error_rate

SAMPLES = Path(__file__).parents[1] / "samples"
PICTURE, PDF = SAMPLES / "clean.png", SAMPLES / "pages.pdf"
LIMITS = VisitorLimits(at_once=AT_ONCE_EACH, per_minute=999, answer_tokens=50, media=3)


@pytest.fixture(scope="module")
def backend():
    return ScriptedBackend(thinking_switch=True)


@pytest.fixture(scope="module")
def app(backend, tmp_path_factory):
    settings = {
        "share": True,
        "visitor": LIMITS,
        "system_prompt": "Be brief.",
        "data_dir": tmp_path_factory.mktemp("d"),
    }
    with serve(scripted_service(backend, ScriptedBackend("test/blind", vision=False), **settings)) as app:
        yield app


@pytest.fixture(scope="module")
def client(app):
    with connect(app.url) as client:
        yield client


def test_only_the_three_are_listed_with_their_types_and_descriptions(app, client):
    endpoints = client.view_api(return_format="dict")["named_endpoints"]
    assert list(endpoints) == ["/chat", "/ocr", "/transcribe"]
    for endpoint in endpoints.values():
        assert endpoint["description"]
        assert [result["python_type"]["type"] for result in endpoint["returns"]] == ["str"]
        assert "Any" not in [parameter["python_type"]["type"] for parameter in endpoint["parameters"]]
    assert "test/scripted, test/blind" in endpoints["/chat"]["description"]
    assert get_args(get_type_hints(ocr)["task"]) == TASKS

    tools = over_mcp(app.url, lambda session: session.list_tools()).tools
    assert {tool.name: tool.inputSchema["required"] for tool in tools} == {
        "chat": ["message"],
        "ocr": ["files"],
        "transcribe": ["file"],
    }
    assert all(it["description"] for tool in tools for it in tool.inputSchema["properties"].values())


def test_a_chat_takes_files_a_chatbots_history_and_settings(client, backend):
    history = [
        {"role": "user", "content": [{"type": "file", "file": handle_file(PICTURE)}, {"type": "text", "text": "Hi"}]},
        {"role": "assistant", "content": "Hello", "metadata": None},
    ]
    settings = {"temperature": 0, "seed": 3, "detail": "low", "thinking": False}
    answer = client.predict("And <this>?", [handle_file(SAMPLES / "phone.HEIC")], history, **settings, api_name="/chat")
    assert answer == "You said: And <this>? [phone.HEIC]"
    request = backend.requests[-1]
    assert [(message.role, message.text, len(message.media)) for message in request.messages] == [
        ("system", "Be brief.", 0),
        ("user", "Hi", 1),
        ("assistant", "Hello", 0),
        ("user", "And <this>?", 1),
    ]
    assert request.sampling == Sampling(temperature=0, seed=3, max_tokens=LIMITS.answer_tokens)
    assert (request.detail, request.thinking) == ("low", False)


def test_a_guessed_encoding_and_a_cut_off_answer_are_told_beside_the_answer(client, backend, tmp_path):
    (file := tmp_path / "note.txt").write_text("Grüße aus Köln, für später.", "cp1252")
    job = client.submit("Read it", handle_file(file), max_tokens=2, api_name="/chat")
    assert job.result() == "You said:"
    assert backend.requests[-1].messages[-1].parts[0].text == "Grüße aus Köln, für später."
    updates = [job.communicator.updates.get_nowait() for _ in range(job.communicator.updates.qsize())]
    told = [update.log[0] for update in updates if getattr(update, "log", None)]
    assert told == ["note.txt: read as windows-1252.", "The answer was cut off at the token limit."]


def test_a_chat_streams_without_its_reasoning_and_ends_when_it_is_cancelled(client, backend):
    backend.cancelled.clear()
    backend.say(ReasoningDelta("Hmm"), "One", Gate(), " two")
    job = client.submit("Count", api_name="/chat")
    wait_until(lambda: "One" in job.outputs())
    job.cancel()
    backend.wait_until_cancelled()


def test_an_answer_without_words_is_an_empty_string(client, backend):
    backend.say(ReasoningDelta("Hmm"))
    assert client.predict("Think", api_name="/chat") == ""


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"message": " "}, "nothing to answer"),
        ({"message": None}, "message: Input should be a valid string"),
        ({"temperature": 3}, "temperature must be between 0 and 2"),
        ({"history": [{"content": "Hi"}]}, "history: Field required: role"),
        ({"model": "acme/other"}, "'acme/other' is not served here"),
        ({"model": "test/blind", "files": handle_file(PICTURE)}, "reads only text"),
        ({"files": [str(PICTURE)]}, "wrap it in handle_file"),
        ({"files": [{"path": str(PICTURE)}]}, "wrap it in handle_file"),
        ({"files": ["data:image/png;base64,?"]}, "not valid base64"),
        ({"files": ["data:,note"] * 4}, "up to 3 files"),
    ],
)
def test_bad_arguments_are_explained(client, arguments, reason):
    with pytest.raises(AppError, match=reason):
        client.predict(**{"message": "Hi", **arguments}, api_name="/chat")


def test_a_visitor_is_told_to_upload_what_they_name_by_address(app, client):
    with pytest.raises(ValidationError, match="Upload it instead"):
        client.predict("Hi", [handle_file(f"{app.url}/favicon.ico")], api_name="/chat")
    with pytest.raises(AppError, match="Upload it instead"):
        client.predict(f"{app.url}/favicon.ico", api_name="/ocr")


def test_an_upload_is_attached_by_its_address_unless_it_is_another_visitors(app, client):
    def upload(content, **options):
        (path,) = httpx.post(f"{app.url}/gradio_api/upload", files={"files": ("a b.txt", content)}, **options).json()
        return path

    address = f"{app.url}/gradio_api/file={upload(b'from the upload tool')}".replace(" ", "%20")
    assert client.predict("Read", address, api_name="/chat") == "You said: Read"
    theirs = upload(b"private", cookies={"lenshub-browser": "another"})
    for name in (theirs, f"{app.url}/gradio_api/file={theirs}"):
        with pytest.raises(ValidationError, match="uploaded by someone else"):
            client.predict("Read", [name], api_name="/chat")
    with pytest.raises(AppError, match="no longer among the uploads"):
        client.predict("Read", f"{Path(theirs).parents[1]}/../..{PICTURE}", api_name="/chat")


def test_ocr_streams_its_pages_and_keeps_them_when_one_fails(client, backend):
    gate = Gate()
    backend.say("First page")
    backend.say(gate, ModelError("It broke."))
    job = client.submit(handle_file(PDF), pages="1-2", api_name="/ocr")
    wait_until(lambda: any("First page" in text for text in job.outputs()))
    gate.open()
    first, second = job.result().split("## pages.pdf, page 2")
    assert first == "## pages.pdf, page 1\n\nFirst page\n\n"
    assert second.strip().startswith("> ")


def test_ocr_gives_other_formats_and_fails_if_nothing_is_read(client, backend):
    backend.say("| a | b |\n| - | - |\n| 1 | 2 |")
    table = client.predict([handle_file(PICTURE)], "table", format="csv", api_name="/ocr")
    assert table == '\ufeff"a","b"\r\n"1","2"\r\n'
    with pytest.raises(AppError, match="Choose a vision model"):
        client.predict(handle_file(PICTURE), model="test/blind", api_name="/ocr")


def test_a_visitor_has_only_a_few_readings_under_way(client, backend):
    gates, jobs = [Gate() for _ in range(LIMITS.at_once)], []
    for gate in gates:
        backend.say(gate, "Read")
        jobs.append(client.submit(handle_file(PICTURE), api_name="/ocr"))
        gate.wait_until_reached()
    with pytest.raises(AppError, match="Too many files"):
        client.predict(handle_file(PICTURE), api_name="/ocr")
    for gate in gates:
        gate.open()
    assert {job.result() for job in jobs} == {"Read\n"}


def test_a_tool_takes_data_urls_and_returns_its_notices_and_errors(app, backend):
    backend.say(Notice("Mind this."), "Seen")
    backend.say("Read")
    picture = data_url(PICTURE, "image/png")
    seen, read, refused = call_tools(
        app.url,
        ("chat", {"message": "Look", "files": [picture]}),
        ("ocr", {"files": picture}),
        ("transcribe", {"file": picture}),
    )
    assert (seen, read) == ("Seen\n\n> Mind this.", "Read\n")
    assert [part.name for part in backend.requests[-2].media] == ["attachment.png"]
    assert refused.startswith("Error: attachment.png has no sound")


def over_http(url):
    event = httpx.post(f"{url}/gradio_api/call/v2/chat", json={"message": "Hi"}, verify=False).json()["event_id"]
    return httpx.get(f"{url}/gradio_api/call/v2/chat/{event}", timeout=120, verify=False).text


@pytest.mark.slow
def test_each_client_meets_a_visitors_limits_and_leaves_the_others_theirs(tmp_path):
    limits = VisitorLimits(per_minute=1)
    with serve(scripted_service(ScriptedBackend(), data_dir=tmp_path, share=True, visitor=limits)) as app:
        for _visitor in range(2):
            with connect(app.url) as client:
                assert client.predict("Hi", api_name="/chat") == "You said: Hi"
                client.reset_session()
                with pytest.raises(AppError, match="limit of 1 a minute"):
                    client.predict("Hi", api_name="/chat")
            answer, refusal = call_tools(app.url, *[("chat", {"message": "Hi"})] * 2)
            assert (answer, "limit of 1 a minute" in refusal) == ("You said: Hi", True)
        assert "You said: Hi" in over_http(app.url)
        assert "limit of 1 a minute" in over_http(app.url)


@pytest.mark.slow
def test_every_client_needs_the_pages_login_and_is_who_it_logged_in_as(tmp_path):
    owner, visitor = ("ada", "first-sécret"), ("bob", "second:secret")
    settings = {"auth": (Login(*owner), Login(*visitor)), "visitor": VisitorLimits(per_minute=1)}
    twice = [("chat", {"message": "Hi"})] * 2
    with serve(scripted_service(ScriptedBackend(), data_dir=tmp_path, **settings)) as app:
        with pytest.raises(ValueError, match="credentials"):
            connect(app.url)
        assert httpx.post(f"{app.url}/gradio_api/call/v2/chat", json={"message": "Hi"}).status_code == 401
        for wrong in (None, ("ada", "guess")):
            assert httpx.post(f"{app.url}/gradio_api/mcp/", json={}, auth=wrong).status_code == 401
        assert call_tools(app.url, *twice, auth=owner) == ["You said: Hi"] * 2
        with connect(app.url, auth=visitor) as client:
            assert client.predict("Hi", api_name="/chat") == "You said: Hi"
        assert all("limit of 1 a minute" in refusal for refusal in call_tools(app.url, *twice, auth=visitor))


@pytest.mark.slow
def test_a_long_recording_is_transcribed_as_it_goes_within_the_visitors_minutes(tmp_path):
    said = talk(169)
    (file := tmp_path / "talk.wav").write_bytes(recording(track(200, said)))
    settings = {"share": True, "speech_model": SPEECH_MODEL, "visitor": VisitorLimits(sound_minutes=3)}
    with serve(scripted_service(ScriptedBackend(), data_dir=tmp_path, **settings)) as app, connect(app.url) as client:
        with pytest.raises(AppError, match="limit for visitors of 3 minutes"):
            client.predict(handle_file(file), api_name="/transcribe")
        job = client.submit(handle_file(file), "en", "json", end=170, api_name="/transcribe")
        segments = json.loads(job.result())
        heard = " ".join(segment["text"] for segment in segments)
        assert word_error_rate(heard, " ".join(text for _, text in said)) < 0.2
        assert any(0 < len(json.loads(text)) < len(segments) for text in job.outputs())
