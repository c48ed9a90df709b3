import base64
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pil

from hub.chats.archive import from_json, to_json
from hub.chats.snippet import to_code
from hub.chats.transcript import to_markdown
from hub.core.errors import InvalidRequest, TooLarge
from hub.core.events import TextDelta, Token
from hub.core.messages import Message
from hub.media import picture
from tests.chats.examples import SETUP, answer, asked, contents, full_chat, noise, stream
from tests.scripted import ScriptedBackend, scripted_service
from tests.serving import serve

FORMAT_1 = Path(__file__).with_name("format-1.json")


def read(data, max_pixels=10**6):
    return from_json(data, "trip.json", max_pixels)


def png(size):
    encoded = io.BytesIO()
    Pil.new("1", size).save(encoded, "PNG")
    return base64.b64encode(encoded.getvalue()).decode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_imports_again_whole_as_a_new_chat(encoding):
    chat = full_chat()
    imported = read(to_json(chat).encode(encoding))
    assert contents(imported) == contents(chat)
    assert imported.id != chat.id


@given(st.text(), st.text())
def test_any_text_survives_json(question, reply):
    chat = asked(question)
    answer(chat, reply)
    assert contents(read(to_json(chat).encode())) == contents(chat)


def test_an_export_of_format_1_imports():
    assert read(FORMAT_1.read_bytes()).messages == full_chat().messages


def test_an_imported_picture_cannot_pose_as_another():
    chat = asked(picture(noise(1), "cat.png"))
    export = json.loads(to_json(chat))
    export["pictures"] = dict.fromkeys(export["pictures"], png((8, 6)))
    assert read(json.dumps(export).encode()).messages[0].media[0].digest != chat.messages[0].media[0].digest


@pytest.mark.parametrize("data", [b"", b"\x89PNG", b"[" * 10**5, b"[]", b'{"messages": []}', b'{"format": "lenshub-ch'])
def test_another_kind_of_file_is_refused_by_name(data):
    with pytest.raises(InvalidRequest, match=r"^trip\.json is not"):
        read(data)


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda file: file.update(version=4), "newer lenshub"),
        (lambda file: file.update(current="gone"), "current message is missing"),
        (lambda file: file.update(pictures={}), "a picture is missing"),
        (lambda file: file.update(pictures=dict.fromkeys(file["pictures"], "AAAA")), "a picture is damaged"),
        (lambda file: file.update(pictures=dict.fromkeys(file["pictures"], png((5000, 5000)))), "5000 x 5000"),
        (lambda file: file["messages"][0].update(parent=file["messages"][1]["id"]), "follows none before it"),
        (lambda file: file["messages"].append(file["messages"][0]), "is repeated"),
        (lambda file: file["messages"][0].update(role="robot"), r"messages\.0\.role"),
        (lambda file: file["messages"][0]["parts"][3].update(text="\ud800"), "damaged at its text"),
        (lambda file: file["messages"][1].update(answer=None), "not a question, an answer"),
        (lambda file: file["messages"][1]["answer"].update(state="streaming"), r"answer\.state"),
        (lambda file: file["messages"][1]["answer"]["setup"]["sampling"].update(top_p=7), "top_p must be"),
    ],
)
def test_a_damaged_export_is_refused_by_name(damage, told):
    export = json.loads(FORMAT_1.read_bytes())
    damage(export)
    with pytest.raises(InvalidRequest, match=rf"^trip\.json .*{told}"):
        read(json.dumps(export).encode())


def test_too_many_pixels_are_refused():
    with pytest.raises(TooLarge, match=r"^trip\.json holds more than"):
        read(FORMAT_1.read_bytes(), max_pixels=100)


def test_markdown_tells_the_branch_on_show():
    assert to_markdown(full_chat()).split("\n\n") == [
        "# Weather in 東京?",
        *("## System", "Be brief."),
        *("## User", "*Picture: Straße.png*", "*Clip: walk.mp4 (0:02)*", "*File: notes.md*"),
        *("````\n```\ncode\n```\n````", "Weather in 東京?"),
        *("## acme/model", "> **Reasoning**\n> \n> Ask the tool.", "*Calls weather*", '```json\n{"city": "東京"}\n```'),
        "*A notice.*",
        *("## Tool", "```\nRain\n```"),
        *("## acme/model", "It rains.\n"),
    ]


def test_markdown_closes_the_code_block_of_a_stopped_answer():
    chat = asked("<b>code</b>")
    list(chat.answer(SETUP, stream("```python\nprint(")))
    markdown = to_markdown(chat)
    assert markdown.startswith(r"# \<b\>code\</b\>")
    assert markdown.endswith("```python\nprint(\n```\n\n*This answer was stopped.*\n")


def test_the_code_asks_the_api_what_the_chat_last_asked(tmp_path, capsys):
    awkward = 'Say "hi" \\ \'{x}\' """\n\x00 😀 PICTURES[0]'
    chat = full_chat()
    chat.add(Message.of("user", awkward))
    answer(chat, "not sent", setup=replace(SETUP, system=awkward))
    backend = ScriptedBackend(SETUP.model, tools=True, reasoning=True, thinking_switch=True)
    backend.say("Printed.")
    with serve(scripted_service(backend, data_dir=tmp_path)) as app:
        exec(to_code(chat, app.url.rstrip("/") + "/v1"), {})
    assert capsys.readouterr().out.endswith("Printed.\n")
    (request,) = backend.requests
    assert [message.role for message in request.messages] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    assert request.messages[0].text == request.messages[-1].text == awkward
    assert [(media.pixels.size, media.detail) for media in request.media] == [((8, 6), "low")] * 3
    assert (request.sampling, request.tools) == (SETUP.sampling, SETUP.tools)
    assert request.template_kwargs == {"enable_thinking": True}


@pytest.mark.parametrize(
    ("messages", "limit"),
    [("[]," * 200_000, "one in 6 characters"), ("{}," * 10_000, "limit of 10,000")],
    ids=["values", "messages"],
)
def test_a_file_of_too_many_values_is_refused_by_its_limit(messages, limit):
    with pytest.raises(TooLarge, match=limit):
        read(f'{{"format": "lenshub-chat", "messages": [{messages} 0]}}'.encode())


def test_an_export_that_is_nearly_all_tokens_is_within_that_limit():
    chat, token = asked("Hi"), Token(1, b"a", -1.0, tuple(Token(2, b"b", -2.0) for _ in range(5)))
    answer(chat, TextDelta("a", (token,) * 20_000))
    assert contents(read(to_json(chat).encode())) == contents(chat)


def test_an_export_of_format_2_opens():
    chat, expected = read(Path(__file__).with_name("format-2.json").read_bytes()), full_chat()
    assert (chat.messages, chat.setup, len(chat.nodes)) == (expected.messages, expected.setup, len(expected.nodes))
    assert chat.prompt_of(chat.path[1].id) == expected.prompt_of(expected.path[1].id) is not None
