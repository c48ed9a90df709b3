"""`/v1/responses`, through the official client, which here checks every object against its own types."""

import base64

import httpx
import openai
import pytest

from hub.core import errors
from hub.core.events import Finished, Notice, ReasoningDelta, TextDelta, Token, ToolCalled
from hub.core.messages import Document, Image, Message, Reasoning, Text, ToolCall, ToolResult
from hub.core.request import Request, Sampling, Tool
from tests.api.calls import WEATHER, data_url, server_events

FORECAST = {"type": "function", **WEATHER["function"], "strict": True}
CLOCK = {"type": "function", "name": "clock"}
SEARCH = {"type": "web_search", "external_web_access": False}
CALLS = (ToolCall("c1", "weather", '{"city": "Oslo"}'), ToolCall("c2", "clock", "{}"))
SAID = (ReasoningDelta("Look "), ReasoningDelta("it up.", (Token(1),)), "One", " moment.", *map(ToolCalled, CALLS))


@pytest.fixture
def responses(api):
    with openai.OpenAI(base_url=api.client.base_url, api_key="-", max_retries=0, _strict_response_validation=True) as c:
        yield c.responses


@pytest.fixture(params=["whole", "streamed"])
def respond(request, responses):
    def streamed(**options):
        *_, last = responses.create(stream=True, **options)
        return last.response

    return responses.create if request.param == "whole" else streamed


def test_options_become_a_request(responses, backend):
    responses.create(
        input="Weather?",
        instructions="Be brief.",
        max_output_tokens=9,
        temperature=0.5,
        reasoning={"effort": "low"},
        text={"format": {"type": "json_schema", "name": "list", "schema": {"type": "array"}}, "verbosity": "low"},
        tools=[FORECAST],
        truncation="auto",
        include=["reasoning.encrypted_content"],
        store=True,
    )
    assert backend.requests == [
        Request(
            (Message.of("system", "Be brief."), Message.of("user", "Weather?")),
            Sampling(temperature=0.5, max_tokens=9),
            reasoning_effort="low",
            schema={"type": "array"},
            tools=(Tool(**WEATHER["function"], strict=True),),
            trim=True,
        )
    ]


@pytest.mark.parametrize("choice", [CLOCK, {"type": "allowed_tools", "mode": "required", "tools": [CLOCK]}])
def test_a_chosen_tool_is_the_only_one(respond, backend, choice):
    respond(input="?", tools=[FORECAST, CLOCK], tool_choice=choice)
    assert (backend.requests[0].tools, backend.requests[0].tool_choice) == ((Tool("clock"),), "required")


def test_an_agents_namespaces_are_called_and_its_other_tools_left_out(respond, backend):
    """As Codex sends them."""
    server = {"type": "namespace", "name": "mcp__time__", "description": "Clocks.", "tools": [CLOCK]}
    tools = [CLOCK, server, {"type": "custom", "name": "apply_patch"}, SEARCH]
    calls = (ToolCall("c1", "mcp__time__clock", "{}"), CALLS[1])
    backend.say(*map(ToolCalled, calls), Finished("tool_calls", 12, 4))
    response = respond(input="Time?", tools=tools)
    assert backend.requests[0].tools == (Tool("clock"), Tool("mcp__time__clock"))
    assert [(call.namespace, call.name) for call in response.output] == [("mcp__time__", "clock"), (None, "clock")]
    assert response.notices == ["Only functions can be called here. These tools were left out: custom, web_search."]

    respond(input=response.output, tools=tools)
    assert backend.requests[1].messages == (Message.of("assistant", *calls),)


def test_tools_that_are_added_on_the_way_join_or_replace_the_others(responses, backend):
    added = {"type": "additional_tools", "role": "developer", "tools": [CLOCK | {"description": "New."}, FORECAST]}
    responses.create(input=[added, {"role": "user", "content": "?"}, added], tools=[CLOCK])
    assert backend.requests[0].tools == (Tool("clock", "New."), Tool(**WEATHER["function"], strict=True))
    assert backend.requests[0].messages == (Message.of("user", "?"),)


def test_a_number_past_any_float_is_refused(api):
    response = httpx.post(f"{api.url}/v1/responses", content='{"input": "?", "metadata": {"size": 1e999}}')
    assert (response.status_code, "Out of range" in response.json()["error"]["message"]) == (400, True)


@pytest.mark.parametrize("reasoning", [{}, {"summary": "auto"}])
def test_the_output_comes_back_as_one_turn(respond, backend, reasoning):
    backend.say(*SAID, Finished("tool_calls", 12, 4, cached_tokens=8))
    response = respond(input="Weather?", tools=[FORECAST, CLOCK], reasoning=reasoning)
    thought = response.output[0]
    assert [item.type for item in response.output] == ["reasoning", "message", "function_call", "function_call"]
    assert (thought.summary if reasoning else thought.content)[0].text == "Look it up."
    assert (response.status, response.output_text, response.model) == ("completed", "One moment.", backend.info.name)
    usage = response.usage
    assert (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.total_tokens) == (12, 8, 16)
    assert (usage.output_tokens_details.reasoning_tokens, response.timings["predicted_n"]) == (1, 4)

    respond(input=[*response.output, {"type": "function_call_output", "call_id": "c1", "output": "Rain."}])
    assert backend.requests[1].messages == (
        Message.of("assistant", Reasoning("Look it up."), "One moment.", *CALLS),
        Message.of("tool", ToolResult("c1", "Rain.")),
    )


def test_the_clients_accumulator_follows_the_stream(responses, backend):
    backend.say(*SAID, Finished("tool_calls", 12, 4))
    with responses.stream(model="dummy", input="?", tools=[FORECAST]) as stream:
        events = list(stream)
        assert stream.get_final_response().output[2].parsed_arguments == {"city": "Oslo"}
    assert [event.sequence_number for event in events] == list(range(len(events)))
    calls = [event.snapshot for event in events if event.type == "response.function_call_arguments.delta"]
    assert calls == [call.arguments for call in CALLS]
    assert "".join(event.delta for event in events if event.type == "response.output_text.delta") == "One moment."


def test_a_stream_names_its_events_in_openais_order(api, backend):
    backend.say("Hi")
    events = server_events(httpx.post(f"{api.url}/v1/responses", json={"input": "?", "stream": True}))
    assert [event["type"].removeprefix("response.") for event in events] == [
        *("created", "in_progress", "output_item.added", "content_part.added", "output_text.delta"),
        *("output_text.done", "content_part.done", "output_item.done", "completed"),
    ]
    assert (events[0]["response"]["output"], events[2]["item"]["content"], events[3]["part"]["text"]) == ([], [], "")


def test_pictures_and_files_go_in_also_from_a_tool(responses, backend):
    picture = {"type": "input_image", "image_url": data_url("clean.png"), "detail": "low"}
    notes = {"type": "input_file", "filename": "notes.txt", "file_data": base64.b64encode(b"A note.").decode()}
    asked = {"role": "user", "content": [picture, notes, {"type": "input_text", "text": "Well?"}]}
    responses.create(input=[asked, {"type": "function_call_output", "call_id": "c1", "output": [picture]}])
    question, result = backend.requests[0].messages
    assert [type(part) for part in question.parts + result.parts] == [Image, Document, Text, ToolResult, Image]
    assert (question.parts[0].detail, question.parts[1].name) == ("low", "notes.txt")


def test_a_cut_answer_is_incomplete_and_has_its_rows_and_notices(respond, backend):
    backend.say(Notice("Cut."), TextDelta("a", (Token(1, b"a", -1.0),)), Finished("length", 1, 1))
    response = respond(input="?", include=["message.output_text.logprobs"])
    (message,) = response.output
    assert (response.status, message.status) == ("incomplete", "incomplete")
    assert (response.incomplete_details.reason, response.notices) == ("max_output_tokens", ["Cut."])
    assert [(row.token, row.logprob) for row in message.content[0].logprobs] == [("a", -1)]


def test_a_later_failure_is_raised_and_ends_the_response(api, responses, backend):
    for _ in range(2):
        backend.say("one", errors.OutOfMemory("No memory."))
    with pytest.raises(openai.APIError, match="No memory"):
        list(responses.create(input="?", stream=True))
    *_, last = server_events(httpx.post(f"{api.url}/v1/responses", json={"input": "?", "stream": True}))
    assert (last["type"], last["response"]["error"]["message"]) == ("response.failed", "No memory.")


def test_tokens_are_counted_without_an_answer(responses, backend):
    counted = responses.input_tokens.count(input="one two three").input_tokens
    assert not backend.requests
    assert counted == responses.create(input="one two three").usage.input_tokens == 3


@pytest.mark.parametrize(
    ("options", "param", "advice"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id", "whole conversation"),
        ({"background": True}, "background", "stream it"),
        ({"input": [{"id": "msg_1"}]}, "input[0].id", "whole conversation"),
        ({"tools": [SEARCH]}, "tools", "only functions"),
        ({"tools": [CLOCK, SEARCH], "tool_choice": "required"}, "tools", "call web_search"),
        ({"tools": [CLOCK, SEARCH], "tool_choice": SEARCH}, "tool_choice.type", "only functions"),
        ({"tools": [CLOCK, CLOCK]}, "tools", "same name"),
        ({"tools": [WEATHER]}, "tools[0].name", "required"),
        (
            {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]},
            "input[0].content[0].file_id",
            "file itself",
        ),
        ({"input": [{"type": "function_call_output", "output": ""}]}, "input[0].call_id", "required"),
    ],
)
def test_what_needs_a_store_or_a_hosted_tool_is_refused(respond, options, param, advice):
    with pytest.raises(openai.BadRequestError, match=advice) as refused:
        respond(input="?", extra_body=options)
    assert refused.value.param == param
