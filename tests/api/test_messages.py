"""`/v1/messages` on the wire. Anthropic's own client is in `tests/clients`."""

import httpx
import pytest

from hub.core import errors
from hub.core.events import Finished, Progress, ReasoningDelta, ToolCalled
from hub.core.messages import Document, Image, Message, Reasoning, Text, ToolCall, ToolResult
from hub.core.request import Request, Sampling, Tool
from tests.api.calls import WEATHER, data_url, server_events
from tests.scripted import ScriptedBackend

QUESTION = {"role": "user", "content": "Weather?"}
FORECAST = {"name": "weather", "input_schema": WEATHER["function"]["parameters"]}
CALLS = (ToolCall("c1", "weather", '{"city": "Köln"}'), ToolCall("c2", "clock", "{}"))
SAID = (ReasoningDelta("Look it up."), "One moment.", *map(ToolCalled, CALLS), Finished("tool_calls", 12, 4, 8))
CACHED = {"cache_control": {"type": "ephemeral"}}


def post(api, route="", headers=None, **options):
    return httpx.post(f"{api.url}/v1/messages{route}", json={"messages": [QUESTION], **options}, headers=headers)


def encoded(kind, sample):
    return {"type": kind, "source": {"type": "base64", "media_type": "-", "data": data_url(sample).partition(",")[2]}}


def test_options_become_a_request(api, backend):
    post(
        api,
        system=[{"type": "text", "text": "Be brief.", **CACHED}, {"type": "text", "text": "Rhyme."}],
        max_tokens=9,
        top_k=3,
        stop_sequences=["END"],
        tools=[FORECAST | {"strict": True}],
        thinking={"type": "enabled", "budget_tokens": 5},
        output_config={"format": {"type": "json_schema", "schema": {"type": "array"}}},
        metadata={"user_id": "ann"},
    ).raise_for_status()
    assert backend.requests == [
        Request(
            (Message.of("system", "Be brief.\n\nRhyme."), Message.of("user", "Weather?")),
            Sampling(top_k=3, stop=("END",), max_tokens=9),
            tools=(Tool("weather", "", FORECAST["input_schema"], strict=True),),
            thinking=True,
            thinking_budget=5,
            schema={"type": "array"},
        )
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"thinking": False, "continue_final_message": False}),
        ({"thinking": {"type": "disabled"}}, {"reasoning_effort": "none"}),
        ({"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}}, {"reasoning_effort": "max"}),
        ({"tools": [FORECAST], "tool_choice": {"type": "any"}}, {"tool_choice": "required"}),
        ({"tools": [FORECAST], "tool_choice": {"type": "tool", "name": "weather"}}, {"tool_choice": "required"}),
        ({"messages": [QUESTION, {"role": "assistant", "content": "It"}]}, {"continue_final_message": True}),
        ({"messages": [QUESTION, {"role": "assistant", "content": ""}]}, {"continue_final_message": False}),
    ],
)
def test_thinking_tool_choice_and_a_begun_answer(api, backend, options, expected):
    post(api, **options).raise_for_status()
    assert {name: getattr(backend.requests[0], name) for name in expected} == expected


def test_the_content_comes_back_as_one_turn(api, backend):
    backend.say(*SAID)
    message = post(api, tools=[FORECAST]).json()
    assert (message["type"], message["model"], message["stop_reason"]) == ("message", backend.info.name, "tool_use")
    assert message["content"][2] == {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Köln"}}
    results = [
        {"type": "tool_result", "tool_use_id": "c1", "content": [encoded("image", "clean.png")]},
        {"type": "tool_result", "tool_use_id": "c2", "content": "No clock.", "is_error": True},
        {"type": "text", "text": "Go on."},
    ]
    post(api, messages=[{"role": "assistant", "content": message["content"]}, {"role": "user", "content": results}])
    answer, pictured, *rest = backend.requests[1].messages
    assert answer == Message.of("assistant", Reasoning("Look it up."), "One moment.", *CALLS)
    assert (pictured.role, [type(part) for part in pictured.parts]) == ("tool", [ToolResult, Image])
    assert rest == [Message.of("tool", ToolResult("c2", "The tool failed:\nNo clock.")), Message.of("user", "Go on.")]


def test_a_stream_opens_fills_and_closes_each_block(api, backend):
    backend.say(Progress("prompt", 0, 12), *SAID)
    choice = {"type": "auto", "disable_parallel_tool_use": True}
    start, *blocks, end, stop = server_events(post(api, stream=True, tools=[FORECAST], tool_choice=choice))
    assert (start["message"]["content"], start["message"]["usage"]["input_tokens"]) == ([], 12)
    assert [(event["index"], event.get("content_block") or event.get("delta")) for event in blocks] == [
        (0, {"type": "thinking", "thinking": "", "signature": ""}),
        (0, {"type": "thinking_delta", "thinking": "Look it up."}),
        (0, {"type": "signature_delta", "signature": "unsigned"}),
        (0, None),
        (1, {"type": "text", "text": ""}),
        (1, {"type": "text_delta", "text": "One moment."}),
        (1, None),
        (2, {"type": "tool_use", "id": "c1", "name": "weather", "input": {}}),
        (2, {"type": "input_json_delta", "partial_json": CALLS[0].arguments}),
        (2, None),
    ]
    assert (end["delta"]["stop_reason"], end["usage"]["output_tokens"]) == ("tool_use", 4)
    assert (end["timings"]["cache_n"], stop) == (8, {"type": "message_stop"})


@pytest.mark.parametrize(
    ("finished", "ending"),
    [
        (Finished("stop", 1, 1), ("end_turn", None)),
        (Finished("length", 1, 1), ("max_tokens", None)),
        (Finished("stop", 1, 1, stop_string="END"), ("stop_sequence", "END")),
    ],
)
def test_why_it_ended(api, backend, finished, ending):
    backend.say("Hi", finished)
    message = post(api).json()
    assert (message["stop_reason"], message["stop_sequence"]) == ending


@pytest.mark.parametrize(("options", "counts"), [({}, (12, 0)), (CACHED, (4, 8))])
def test_cached_tokens_are_counted_apart_for_a_client_that_asks_for_caching(api, backend, options, counts):
    backend.say(*SAID)
    usage = post(api, **options).json()["usage"]
    assert (usage["input_tokens"], usage["cache_read_input_tokens"]) == counts


def test_every_kind_of_document_goes_in(api, backend):
    content = [
        encoded("document", "pages.pdf"),
        {"type": "document", "source": {"type": "text", "data": "A: note."}, "title": "Notes", "context": "Old."},
        {"type": "document", "source": {"type": "content", "content": "A part."}},
        {"type": "search_result", "source": "wiki", "title": "Rain", "content": [{"type": "text", "text": "Wet."}]},
    ]
    post(api, messages=[{"role": "user", "content": content}]).raise_for_status()
    parts = backend.requests[0].messages[0].parts
    assert [type(part) for part in parts[:3]] == [Image] * 3
    documents = (Document("Notes", "A: note."), Document("attachment", "A part."), Document("Rain (wiki)", "Wet."))
    assert parts[3:] == (Text("Old.\n"), *documents)


def test_tokens_are_counted_with_pictures_and_without_an_answer(api, backend):
    messages = [{"role": "user", "content": [encoded("image", "clean.png"), {"type": "text", "text": "What is it?"}]}]
    counted = post(api, "/count_tokens", messages=messages).json()
    assert not backend.requests
    assert counted == {"input_tokens": post(api, messages=messages).json()["usage"]["input_tokens"]}


def test_a_backend_that_cannot_measure_is_asked_for_one_token(start):
    backend = ScriptedBackend()
    backend.measure = lambda request: None

    def generate(request):
        backend.requests.append(request)
        yield Finished("length", 7, 1)

    backend.generate = generate
    assert post(start(backend), "/count_tokens").json() == {"input_tokens": 7}
    assert backend.requests[0].sampling.max_tokens == 1


@pytest.mark.parametrize(
    ("error", "status", "kind", "message"),
    [
        (errors.PromptTooLong("Too long."), 400, "invalid_request_error", "prompt is too long: Too long."),
        (errors.TooLarge("Too large."), 413, "request_too_large", "Too large."),
        (errors.Busy("Full."), 429, "rate_limit_error", "Full."),
        (errors.OutOfMemory("No memory."), 503, "api_error", "No memory."),
    ],
)
def test_failures_have_anthropics_shape_early_or_late(api, backend, error, status, kind, message):
    expected = {"type": "error", "error": {"type": kind, "message": message}}
    backend.say(error)
    backend.say("one", error)
    early = post(api, stream=True)
    assert (early.status_code, early.json()) == (status, expected)
    assert server_events(post(api, stream=True))[-1] == expected


STORED = {"type": "image", "source": {"type": "file", "file_id": "f"}}


@pytest.mark.parametrize(
    ("options", "status", "named"),
    [
        ({"model": "claude-sonnet-4-5"}, 404, "test/scripted"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, 400, "tools[0].type"),
        ({"mcp_servers": [{"type": "url"}]}, 400, "mcp_servers"),
        ({"messages": [{"role": "user", "content": [STORED]}]}, 400, "messages[0].content[0].source.file_id"),
        ({"messages": [{"role": "user", "content": [encoded("image", "cut-off.png")]}]}, 400, "messages[0].content[0]"),
        ({"thinking": {"type": "enabled", "budget_tokens": -5}}, 400, "budget"),
    ],
)
def test_a_refusal_names_its_cause(api, options, status, named):
    refused = post(api, **options)
    assert (refused.status_code, refused.json()["type"]) == (status, "error")
    assert named in refused.json()["error"]["message"]


def test_its_key_header_opens_its_own_routes(start):
    api, key = start(ScriptedBackend(), api_key="s3cret"), {"x-api-key": "s3cret"}
    refused = post(api, headers={"x-api-key": "wrong"})
    assert (refused.status_code, refused.json()["error"]["type"]) == (401, "authentication_error")
    assert "x-api-key: KEY" in refused.text
    assert post(api, headers=key).is_success and post(api, headers={"Authorization": "Bearer s3cret"}).is_success
    assert httpx.get(f"{api.url}/v1/models", headers=key).status_code == 401
    listed = httpx.get(f"{api.url}/v1/models", headers=key | {"anthropic-version": "2023-06-01"}).json()
    assert (listed["data"][0]["display_name"], listed["has_more"]) == ("test/scripted", False)


def test_claude_codes_billing_label_stays_out_of_the_prompt(api, backend):
    label = "x-anthropic-billing-header: cc_version=2.1.0; cc_entrypoint=cli; cch=0a1b2;"
    for system in ([{"type": "text", "text": label}, {"type": "text", "text": "Be brief."}], f"{label}\nBe brief."):
        post(api, "?beta=true", system=system).raise_for_status()
    assert [request.messages[0] for request in backend.requests] == [Message.of("system", "Be brief.")] * 2


def test_a_tool_that_a_search_found_is_named_to_the_model(api, backend):
    found = {
        "type": "tool_result",
        "tool_use_id": "c1",
        "content": [{"type": "tool_reference", "tool_name": "weather"}],
    }
    post(api, messages=[{"role": "user", "content": [found]}], tools=[FORECAST | {"defer_loading": True}])
    (request,) = backend.requests
    assert (request.messages[0].text, request.tools[0].name) == ("The tool weather can be called.", "weather")
