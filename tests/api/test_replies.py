"""What the official client gets back, whole and streamed."""

import math

import httpx
import openai
import pytest

from hub.core import errors
from hub.core.events import Finished, Notice, Progress, ReasoningDelta, TextDelta, Token, ToolCalled
from hub.core.messages import Message, Reasoning, ToolCall, ToolResult
from tests.api.calls import CLOCK, WEATHER
from tests.loopback import wait_until
from tests.scripted import Gate

CALLS = (ToolCall("c1", "weather", '{"city": "Oslo"}'), ToolCall("c2", "clock", "{}"))


@pytest.fixture(params=["whole", "streamed"])
def complete(request, api):
    """Asks one way or the other; a stream is put together by the client's own accumulator."""

    def streamed(**options):
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in api.ask(stream=True, stream_options={"include_usage": True}, **options):
            state.handle_chunk(chunk)
        return state.current_completion_snapshot

    return api.ask if request.param == "whole" else streamed


def test_text_reasoning_and_usage(complete, backend):
    said = (ReasoningDelta("Let me "), ReasoningDelta("see."), Notice("aside"), "Line\u2028one\n\n", "data: два")
    backend.say(Progress("prompt"), *said, Finished("length", 12, 4, cached_tokens=8))
    completion = complete()
    (choice,) = completion.choices
    assert (choice.message.reasoning_content, choice.message.content) == ("Let me see.", "Line\u2028one\n\ndata: два")
    assert (choice.finish_reason, choice.logprobs, completion.model) == ("length", None, backend.info.name)
    usage = completion.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (12, 4, 16)
    assert usage.prompt_tokens_details.cached_tokens == 8


def test_an_answer_carries_its_timings(api, backend):
    finished = Finished("stop", 12, 5, 8, first_token_seconds=0.5, decode_seconds=0.25, drafted_tokens=3)
    backend.say("Hi", finished)
    backend.say("Hi", finished)
    *_, last = api.ask(stream=True)
    assert api.ask().timings == last.timings
    assert last.timings == {
        "cache_n": 8,
        "prompt_n": 4,
        "prompt_ms": 500,
        "prompt_per_second": 8,
        "predicted_n": 5,
        "predicted_ms": 250,
        "predicted_per_second": 16,
        "draft_n": 3,
        "draft_n_accepted": 0,
    }


def test_each_of_n_answers_has_its_own_seed_calls_and_end(complete, backend):
    backend.say(*map(ToolCalled, CALLS), Finished("tool_calls", 5, 9))
    backend.say(ReasoningDelta("Hm.", (Token(1), Token(2))), "No.", Finished("length", 5, 3, cached_tokens=4))
    backend.say(ToolCalled(CALLS[1]), Finished("tool_calls", 5, 1, cached_tokens=4))
    completion = complete(n=3, seed=7, tools=[WEATHER, CLOCK])
    assert [request.sampling.seed for request in backend.requests] == [7, 8, 9]
    assert [
        (choice.index, choice.message.content or "", len(choice.message.tool_calls or ()), choice.finish_reason)
        for choice in completion.choices
    ] == [(0, "", 2, "tool_calls"), (1, "No.", 0, "length"), (2, "", 1, "tool_calls")]
    usage = completion.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (5, 13, 18)
    assert usage.completion_tokens_details.reasoning_tokens == 2


def test_the_highest_seed_has_a_next(api, backend):
    api.ask(n=2, seed=2**63 - 1)
    assert [request.sampling.seed for request in backend.requests] == [2**63 - 1, -(2**63)]


def test_a_client_that_leaves_gets_no_further_answers(api, backend):
    backend.say("one", gate := Gate())
    with api.post_and_wait(n=3):
        gate.wait_until_reached()
    backend.wait_until_cancelled()
    wait_until(lambda: api.service.status().active == 0)
    assert len(backend.requests) == 1


def test_an_empty_answer_is_an_empty_string(complete, backend):
    backend.say(Finished("stop", 3, 1))
    assert complete().choices[0].message.content == ""


def test_each_token_has_a_row_even_if_it_is_half_a_character_or_hidden(complete, backend):
    halves = (Token(1, b"\xc3", -0.5, (Token(1, b"\xc3", -0.5), Token(9, b"x", -math.inf))), Token(2, b"\xa9", -0.25))
    backend.say(
        ReasoningDelta("a", (Token(3, b"a", -1.0),)), TextDelta("é", halves), TextDelta("", (Token(0, b"", -2.0),))
    )
    rows = complete(logprobs=True, top_logprobs=2).choices[0].logprobs.content
    assert [(bytes(row.bytes), row.logprob) for row in rows] == [
        (b"a", -1),
        (b"\xc3", -0.5),
        (b"\xa9", -0.25),
        (b"", -2),
    ]
    assert [(row.token, row.logprob) for row in rows[1].top_logprobs] == [("\\xc3", -0.5), ("x", -9999)]


def test_tool_calls_go_out_and_come_back_as_history(complete, backend):
    backend.say(ReasoningDelta("Two things."), *map(ToolCalled, CALLS), Finished("tool_calls", 5, 9))
    (choice,) = complete(tools=[WEATHER, CLOCK]).choices
    assert choice.finish_reason == "tool_calls"
    result = {"role": "tool", "tool_call_id": "c1", "content": "Rain."}
    complete(messages=[choice.message.model_dump(), result], tools=[WEATHER, CLOCK])
    assert backend.requests[1].messages == (
        Message.of("assistant", Reasoning("Two things."), *CALLS),
        Message.of("tool", ToolResult("c1", "Rain.")),
    )


def test_without_parallel_calls_only_the_first_is_returned(complete, backend):
    backend.say(*map(ToolCalled, CALLS), Finished("tool_calls", 5, 9))
    message = complete(tools=[WEATHER, CLOCK], parallel_tool_calls=False).choices[0].message
    assert [call.id for call in message.tool_calls] == ["c1"]


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (errors.PromptTooLong("Too long."), 400, "context_length_exceeded"),
        (errors.TooLarge("Too large."), 413, "request_too_large"),
        (errors.Busy("Full.", 2.5), 429, "rate_limit_exceeded"),
        (errors.OutOfMemory("No memory."), 503, None),
    ],
)
def test_a_failure_before_the_first_token_has_its_status(complete, backend, error, status, code):
    backend.say(Progress("queue", 1), Progress("prompt"), error)
    with pytest.raises(openai.APIStatusError) as failed:
        complete()
    assert (failed.value.status_code, failed.value.code, failed.value.body["message"]) == (status, code, str(error))
    assert failed.value.response.headers.get("retry-after") == ("3" if status == 429 else None)


def test_a_bug_is_logged_and_not_shown(complete, backend, caplog):
    backend.say(KeyError("internals"))
    with pytest.raises(openai.InternalServerError) as failed:
        complete()
    assert "internals" not in failed.value.response.text
    assert "internals" in caplog.text
    assert complete().choices[0].message.content == "You said: hello"


def test_a_later_failure_follows_the_text_so_far(api, backend):
    backend.say("one", " two", errors.OutOfMemory("No memory."))
    pieces = []
    with pytest.raises(openai.APIError, match="No memory"):
        for chunk in api.ask(stream=True):
            pieces.append(chunk.choices[0].delta.content)
    assert "".join(pieces) == "one two"


def test_text_is_sent_while_the_answer_is_stalled(api, backend):
    gate = Gate()
    backend.say("one", " two", gate, " three")
    text = ""
    for chunk in api.ask(stream=True):
        text += chunk.choices[0].delta.content or ""
        assert chunk.usage is None
        if text == "one two":
            gate.open()
    assert text == "one two three"


def test_a_silent_stream_is_kept_alive_by_comments_that_a_client_passes_over(api, backend, monkeypatch):
    monkeypatch.setattr("hub.api.completions.KEEP_ALIVE_SECONDS", 0.01)
    backend.say("one", gate := Gate(), " two")
    body = {"model": backend.info.name, "messages": [{"role": "user", "content": "hi"}], "stream": True}
    received = b""
    with httpx.stream("POST", f"{api.url}/v1/chat/completions", json=body) as response:
        for piece in response.iter_bytes():
            received += piece
            if received.count(b"\n\n: keep-alive") > 1:
                gate.open()
    replayed = httpx.Response(200, content=received, request=response.request)
    chunks = openai.Stream(cast_to=openai.types.chat.ChatCompletionChunk, response=replayed, client=api.client)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "one two"


def test_a_timeout_within_an_answer_ends_its_stream(api, backend):
    backend.say("one", TimeoutError())
    with pytest.raises(openai.APIError):
        list(api.ask(stream=True))


def test_a_stream_is_server_sent_events_that_end_with_done(api, backend):
    body = {"model": backend.info.name, "messages": [{"role": "user", "content": "hi"}], "stream": True}
    response = httpx.post(f"{api.url}/v1/chat/completions", json=body)
    assert response.headers["content-type"].startswith("text/event-stream")
    assert response.text.endswith("}\n\ndata: [DONE]\n\n") and "event:" not in response.text
