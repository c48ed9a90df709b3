"""What a body becomes, and what is refused."""

import base64
import json

import httpx
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.api.chat.body import ChatBody
from hub.api.shapes import parse_body
from hub.core.errors import InvalidRequest
from hub.core.messages import Document, Image, Message, Reasoning, Text, ToolCall, ToolResult, Video
from hub.core.openai_json import chat_body
from hub.core.request import Request, Sampling, Tool
from hub.demos import read_keys
from hub.media import read_file
from tests.api.calls import CLOCK, SAMPLES, WEATHER, data_url, file, image
from tests.media.files import FACT, text_pdf
from tests.scripted import ScriptedBackend

EVERYTHING = Request(
    (
        Message.of("system", "Be brief."),
        Message.of("user", "Weather?"),
        Message.of("assistant", Reasoning("Look it up."), "One moment.", ToolCall("c1", "weather", '{"city":"Oslo"}')),
        Message.of("tool", ToolResult("c1", "Rain.")),
    ),
    Sampling(
        temperature=0.5,
        top_p=0.9,
        top_k=7,
        min_p=0.1,
        repetition_penalty=1.1,
        presence_penalty=0.2,
        frequency_penalty=0.3,
        seed=0,
        stop=("END",),
        max_tokens=9,
    ),
    processor_kwargs={"do_image_splitting": False},
    template_kwargs={"enable_thinking": False},
    thinking_budget=0,
    tools=(Tool(**WEATHER["function"], strict=True),),
    logit_bias={5: -100.0},
    reasoning_effort="none",
    schema={"type": "object"},
    logprobs=0,
)


def test_what_we_send_to_a_server_reads_back_as_the_same_request(api, backend):
    body = chat_body(backend.info.name, EVERYTHING, lambda media: [])
    httpx.post(f"{api.url}/v1/chat/completions", json=body).raise_for_status()
    assert backend.requests == [EVERYTHING]


def test_a_plain_request_leaves_the_models_defaults_and_never_trims(api, backend):
    api.ask("hi", n=1, user="ann", store=False, logit_bias={}, reasoning_effort=None, stop=None)
    assert backend.requests == [Request((Message.of("user", "hi"),), trim=False)]


def test_labels_and_hints_change_nothing_and_an_unknown_field_is_named(api, backend):
    part = {"type": "text", "text": "hi", "cache_control": {"type": "ephemeral"}}
    hints = {"store": True, "service_tier": "flex", "cache_prompt": True, "min_tokens": 0, "ignore_eos": False}
    hints |= {"stream_options": {"include_obfuscation": True}, "prediction": {"type": "content", "content": "ho"}}
    assert "notices" not in api.ask(messages=[{"role": "user", "content": [part], "id": 4}], extra_body=hints).to_dict()
    (notice,) = api.ask("hi", extra_body={"temprature": 0, "chat_id": "c", "typical_p": None}).notices
    assert notice.endswith("ignored: temprature, chat_id.")
    assert backend.requests == [Request((Message.of("user", "hi"),))] * 2


SHAPE = {"type": "array"}
BEGUN = [{"role": "user", "content": "Count."}, {"role": "assistant", "content": "One,"}]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"max_tokens": -1, "seed": -1, "top_k": -1}, {"sampling": Sampling(top_k=0)}),
        ({"stop": "", "function_call": "none"}, {"sampling": Sampling()}),
        ({"n_predict": 5, "repeat_penalty": 1.2}, {"sampling": Sampling(max_tokens=5, repetition_penalty=1.2)}),
        ({"response_format": {"type": "json_object", "value": SHAPE}}, {"schema": SHAPE}),
        ({"response_format": {"type": "json_object", "schema": SHAPE}}, {"schema": SHAPE}),
        ({"structured_outputs": {"json": SHAPE}}, {"schema": SHAPE}),
        ({"guided_json": SHAPE}, {"schema": SHAPE}),
        ({"reasoning": {"effort": "low", "max_tokens": 9}}, {"reasoning_effort": "low", "thinking_budget": 9}),
        ({"thinking": {"type": "enabled", "budget_tokens": 9}}, {"thinking": True, "thinking_budget": 9}),
        ({"enable_thinking": False}, {"thinking": False}),
        ({"tools": [CLOCK], "tool_choice": "any"}, {"tool_choice": "required"}),
        (
            {"tools": [WEATHER, CLOCK], "tool_choice": {"allowed_tools": {"mode": "auto", "tools": [CLOCK]}}},
            {"tools": (Tool("clock"),), "tool_choice": "auto"},
        ),
        ({"messages": BEGUN}, {"continue_final_message": False}),
        ({"messages": BEGUN, "continue_final_message": True}, {"continue_final_message": True}),
        ({"messages": [BEGUN[0], BEGUN[1] | {"prefix": True}]}, {"continue_final_message": True}),
    ],
)
def test_what_other_servers_clients_send_is_honoured(api, backend, options, expected):
    assert "notices" not in api.ask(extra_body=options).to_dict()
    assert {name: getattr(backend.requests[0], name) for name in expected} == expected


def test_a_tool_may_return_a_picture(api, backend):
    content = [{"type": "text", "text": "Done."}, image(data_url("clean.png"), detail="original")]
    api.ask(messages=[{"role": "tool", "tool_call_id": "c1", "content": content}])
    result, picture = backend.requests[0].messages[0].parts
    assert (result, picture.pixels.size, picture.detail) == (ToolResult("c1", "Done."), (512, 384), "high")
    sent_on = chat_body("model", backend.requests[0], lambda media: [{"type": "image_url"}])["messages"]
    assert [message["role"] for message in sent_on] == ["tool", "user"]
    assert (sent_on[0]["content"], sent_on[1]["content"][-1]) == ("Done.", {"type": "image_url"})


def test_other_spellings(api, backend):
    messages = [
        {"role": "developer", "content": [{"type": "text", "text": "Be "}, {"type": "text", "text": "brief."}]},
        {"role": "assistant", "content": None, "reasoning": "Hm."},
        {"role": "user", "content": "hi", "name": "ann"},
    ]
    api.ask(messages=messages, stop="END", max_completion_tokens=3, response_format={"type": "json_object"})
    (request,) = backend.requests
    assert request.messages[:2] == (Message.of("system", "Be brief."), Message.of("assistant", Reasoning("Hm.")))
    assert (request.sampling, request.schema) == (Sampling(stop=("END",), max_tokens=3), {"type": "object"})


def test_a_call_and_its_result_may_be_in_the_old_form(api, backend):
    call = {"name": "clock", "arguments": "{}"}
    both = {"function_call": call, "tool_calls": [{"id": "c1", "type": "function", "function": call}]}
    api.ask(
        messages=[
            {"role": "user", "content": "Time?"},
            {"role": "assistant", "content": None, "function_call": call},
            {"role": "function", "name": "clock", "content": "Noon"},
            {"role": "assistant", **both},
            {"role": "tool", "tool_call_id": "c1", "content": "One"},
        ]
    )
    assert [message.parts for message in backend.requests[0].messages[1:]] == [
        (ToolCall("clock", "clock", "{}"),),
        (ToolResult("clock", "Noon"),),
        (ToolCall("c1", "clock", "{}"),),
        (ToolResult("c1", "One"),),
    ]


def test_a_named_tool_is_the_only_one_and_required(api, backend):
    api.ask(tools=[WEATHER, CLOCK], tool_choice=CLOCK)
    assert (backend.requests[0].tools, backend.requests[0].tool_choice) == ((Tool("clock"),), "required")


def test_attachments_keep_their_order_and_detail(api, backend):
    content = [
        image(data_url("phone-exif6.JPG"), detail="low"),
        {"type": "text", "text": "and"},
        {"type": "video_url", "video_url": {"url": data_url("clean.mp4")}},
        file("notes.txt", base64.encodebytes(b"a note " * 20).decode()),
        file("pages.pdf", data_url("pages.pdf")),
    ]
    api.ask(content)
    parts = backend.requests[0].messages[0].parts
    assert [type(part) for part in parts] == [Image, Text, Video, Document, Image, Image, Image]
    assert (parts[0].digest, parts[0].detail) == (read_file(SAMPLES / "phone-exif6.JPG")[0].digest, "low")
    assert (parts[3].name, parts[3].text.strip()) == ("notes.txt", ("a note " * 20).strip())


def test_a_demos_frames_are_taken_and_its_seed_does_not_make_answers_alike(start):
    api = start(backend := ScriptedBackend(), **read_keys({"settings": {"frames": 3, "seed": 7}}))
    api.ask([{"type": "video_url", "video_url": {"url": data_url("clean.mp4")}}], n=2)
    assert [(len(got.media[0].frames), got.sampling.seed) for got in backend.requests] == [(3, 7), (3, 8)]


def test_a_text_model_gets_a_pdfs_text_and_refuses_a_picture(start):
    backend = ScriptedBackend(vision=False)
    api = start(backend)
    api.ask([file("letter.pdf", base64.b64encode(text_pdf("Dear Ann")).decode())])
    (document,) = backend.requests[0].messages[0].parts
    assert "Dear Ann" in document.text
    with pytest.raises(openai.BadRequestError, match="reads only text"):
        api.ask([image(data_url("clean.png"))])


def test_pictures_that_decode_to_too_much_are_refused(api, backend, monkeypatch):
    monkeypatch.setattr("hub.api.attachments.MAX_PIXELS", 512 * 384 * 2)
    api.ask([image(data_url("clean.png"))] * 2)
    with pytest.raises(openai.APIStatusError, match="megapixels") as refused:
        api.ask([image(data_url("clean.png"))] * 3)
    assert refused.value.status_code == 413


def user(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"temperature": 9}, "temperature"),
        ({"temperature": "hot"}, "temperature"),
        ({"max_tokens": 0, "max_completion_tokens": 5}, "max_tokens"),
        ({"max_tokens": True}, "max_tokens"),
        ({"max_tokens": -2}, "max_tokens"),
        ({"n": 0}, "n:"),
        ({"n": 129}, "n:"),
        ({"logit_bias": {"5": 101}}, "logit_bias"),
        ({"logit_bias": {"five": 1}}, "logit_bias.five"),
        ({"reasoning_effort": "great"}, "reasoning_effort"),
        ({"continue_final_message": True}, "can be continued"),
        ({"add_generation_prompt": False}, "continue_final_message"),
        ({"guided_regex": "[0-9]+"}, "guided_regex: Only a JSON schema"),
        ({"structured_outputs": {"choice": ["a"]}}, "structured_outputs.choice"),
        ({"min_tokens": 5}, "min_tokens"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"functions": [CLOCK["function"]]}, "Use tools"),
        ({"tools": [{"type": "custom", "custom": {"name": "shell"}}]}, "tools[0].type: 'custom' is not supported"),
        ({"modalities": ["audio"]}, "modalities[0]"),
        ({"stop": [""]}, "stop"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"logprobs": True, "top_logprobs": 21}, "top_logprobs"),
        ({"response_format": {"type": "regex"}}, "response_format"),
        ({"response_format": {"type": "json_schema", "json_schema": {}}}, "response_format.json_schema.schema"),
        ({"tool_choice": "required"}, "no tool"),
        ({"tool_choice": "always", "tools": [CLOCK]}, "tool_choice"),
        ({"tool_choice": CLOCK, "tools": [WEATHER]}, "no tool named clock"),
        ({"tools": [CLOCK, CLOCK]}, "same name"),
        ({"messages": []}, "no message"),
        ({"messages": [{"role": "robot", "content": "hi"}]}, "messages[0]"),
        ({"messages": [{"role": "tool", "content": "hi"}]}, "messages[0].tool_call_id"),
        ({"messages": [{"role": "system", "content": [image("data:,")]}]}, "messages[0].content[0]"),
        (user({"type": "input_audio", "input_audio": {}}), "messages[0].content[0]"),
        (user({"type": "file", "file": {"file_id": "f"}}), "messages[0].content[0].file.file_id"),
        (user(image("data:,", detail="huge")), "messages[0].content[0].image_url.detail"),
        (user(image("data:image/png;base64,%%%")), "base64"),
        (user(image("data:text/plain,words")), "not a picture"),
        (user(image(data_url("cut-off.png"))), "messages[0].content[0]"),
        (user(image(str(SAMPLES / "clean.png"))), "data URL"),
        (user(image((SAMPLES / "clean.png").as_uri())), "data URL"),
        (user(file("clean.png", str(SAMPLES / "clean.png"))), "messages[0].content[0]"),
    ],
)
def test_a_bad_request_is_a_400_that_names_its_cause(api, backend, options, named):
    with pytest.raises(openai.BadRequestError) as refused:
        api.ask(stream=True, extra_body=options)
    assert named in refused.value.body["message"]
    assert refused.value.body.keys() == {"message", "type", "param", "code"}
    assert not backend.requests


@pytest.mark.parametrize("raw", [b"", b"{", b"[]", b"\xff", b"[" * 5000, b'{"seed": NaN}'])
def test_a_body_that_is_no_json_object_is_refused(raw):
    with pytest.raises(InvalidRequest, match="JSON"):
        parse_body(ChatBody, raw)


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "😀", "\\", "\\ud83d", "u", '"']), max_size=6).map("".join))
def test_half_a_surrogate_pair_becomes_the_replacement_character_and_nothing_else_changes(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert parse_body(ChatBody, json.dumps({"model": text, "messages": []}).encode()).model == expected


def test_a_body_may_begin_with_a_byte_order_mark():
    body = '{"model": "é", "messages": []}'
    assert parse_body(ChatBody, body.encode("utf-8-sig")).model == "é"
    with pytest.raises(InvalidRequest, match=r"not JSON.*utf-8"):
        parse_body(ChatBody, body.encode("cp1252"))


def test_too_many_messages_are_refused_by_the_limit():
    body = {"model": "m", "messages": [{"role": "user", "content": ""}] * 200_000}
    with pytest.raises(InvalidRequest, match=r"messages: .*at most 10000 items"):
        parse_body(ChatBody, json.dumps(body).encode())


def test_a_long_document_is_cut_only_with_truncation(api, backend):
    report = file("report.txt", base64.b64encode(("Barley was shipped. " * 5000 + FACT).encode()).decode())
    content = [report, {"type": "text", "text": "What is the keeper paid?"}]
    api.ask(content)
    api.ask(content, extra_body={"truncation": "auto"})
    whole, cut = (request.messages[0].parts[0].text for request in backend.requests)
    assert len(whole) > 100_000 and len(cut) <= 1000 and cut.endswith(FACT)
