import base64
import io
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import PIL.Image
import pytest
from starlette.responses import JSONResponse, Response

from hub.backends.registry import default_models
from hub.backends.remote.backend import open_remote
from hub.core.errors import Busy, InvalidRequest, ModelError, ModelNotFound, PromptTooLong, TooLarge
from hub.core.events import Notice, Progress, TextDelta, Token, collect
from hub.core.messages import Message, Reasoning, ToolCall
from hub.core.options import LoadOptions
from hub.core.request import Request, Sampling, Tool
from hub.media import ReadOptions, picture, read_file
from tests.backends.engine_server import CRASH, MODEL, STALL, EngineServer, delta, error
from tests.backends.hosts import open_with
from tests.loopback import PATIENCE_SECONDS, listening

SAMPLES = Path(__file__).parents[1] / "samples"
HELLO = Request((Message.of("user", "hello"),))
KEY = "sk-very-secret"


@pytest.fixture(scope="module")
def _port():
    """One port for the module, with whichever server the current test has put behind it."""
    current = []

    async def app(scope, receive, send):
        await current[-1].app(scope, receive, send)

    with listening(app) as url:
        yield url, current


@pytest.fixture
def server(_port):
    server = EngineServer()
    server.url, current = _port
    server.options = LoadOptions(engine=f"{server.url}/v1")
    current.append(server)
    return server


def answer(server, request=HELLO):
    events = open_with(open_remote, MODEL, server.options).generate(request)
    return [event for event in events if not isinstance(event, Progress)]


def test_models_come_from_the_server(server):
    server.cards.append({"id": "llava:latest"})
    assert default_models(LoadOptions(engine=server.url)) == (MODEL, "llava:latest")
    assert open_with(open_remote, MODEL, server.options).info.context_length == 100
    list(open_with(open_remote, "llava", server.options).generate(HELLO))
    assert server.bodies[0]["model"] == "llava:latest"
    with pytest.raises(ModelNotFound, match=MODEL):
        open_with(open_remote, "other", server.options)


@pytest.mark.parametrize(("told", "met"), [({"stop_reason": "END"}, "END"), ({"matched_stop": 2}, "")])
def test_the_stop_string_is_known_if_the_server_tells(server, told, met):
    server.say({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop", **told}]})
    assert answer(server)[-1].stop_string == met


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_text_reasoning_and_usage_pass_through(server, field):
    usage = {"prompt_tokens": 9, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 8}}
    said = (delta(role="assistant", content=""), delta(**{field: "Hm."}), delta(content="a\u2028é"))
    server.say(*said, delta("length", content="!"), {"choices": [], "usage": usage})
    *events, finished = answer(server)
    assert collect(events) == Message.of("assistant", Reasoning("Hm."), "a\u2028é!")
    assert (finished.reason, finished.prompt_tokens, finished.completion_tokens) == ("length", 9, 4)
    assert finished.cached_tokens == 8
    assert server.bodies[0]["stream_options"] == {"include_usage": True}


def test_logprobs_pass_through_unless_only_for_inspection(server):
    row = {"token": "Hi", "bytes": [72, 105], "logprob": -0.5}
    server.say(delta("stop", {"content": [row | {"top_logprobs": [row]}]}, content="Hi"))
    token = Token(-1, b"Hi", -0.5)
    assert answer(server, replace(HELLO, logprobs=1))[0] == TextDelta("Hi", (replace(token, alternatives=(token,)),))
    answer(server, replace(HELLO, logprobs=1, inspect=True))
    assert [body.get("top_logprobs") for body in server.bodies] == [1, None]


def call(index, id=None, **function):
    return delta(tool_calls=[{"index": index, "id": id, "function": function}])


@pytest.mark.parametrize("second", [1, 0])
def test_tool_calls_are_joined_from_their_pieces(server, second):
    pieces = (call(0, "a", name="weather"), call(0, arguments='{"city":'), call(0, arguments='"Oslo"}'))
    server.say(*pieces, call(second, "b", name="clock"), delta("stop"))
    events = answer(server)
    assert collect(events).parts == (ToolCall("a", "weather", '{"city":"Oslo"}'), ToolCall("b", "clock", "{}"))
    assert events[-1].reason == "tool_calls"


def test_a_cut_off_call_is_not_passed_off_as_one(server):
    server.say(call(0, "a", name="weather", arguments='{"ci'), delta("length"))
    events = answer(server)
    assert (collect(events), events[-1].reason) == (Message.of("assistant", 'weather({"ci'), "length")


def test_a_server_that_ignores_a_required_tool_is_found_out(server):
    with pytest.raises(ModelError, match="did not enforce"):
        answer(server, replace(HELLO, tools=(Tool("clock"),), tool_choice="required"))
    assert server.bodies[0]["tools"][0]["function"]["strict"]


def sent_sizes(body):
    urls = [part["image_url"]["url"] for part in body["messages"][0]["content"] if part["type"] == "image_url"]
    return [PIL.Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size for url in urls]


def test_detail_sets_the_size_that_is_sent(server):
    photo = picture(PIL.Image.new("RGB", (2048, 2048)), "photo")
    parts = (photo, replace(photo, detail="low"), replace(photo, detail="high"), *read_file(SAMPLES / "clean.png"))
    answer(server, Request((Message("user", parts),)))
    assert sent_sizes(server.bodies[0]) == [(1536, 1536), (512, 512), (2048, 2048), (512, 384)]


def test_a_clip_goes_as_timed_frames(server):
    (clip,) = read_file(SAMPLES / "clean.mp4", options=ReadOptions(frames=3))
    answer(server, Request((Message.of("user", clip),)))
    frames = server.bodies[0]["messages"][0]["content"][1:]
    assert [part["type"] for part in frames] == ["text", "image_url"] * 3
    assert [part["text"] for part in frames[::2]] == [f"At {frame.seconds:.1f} seconds:" for frame in clip.frames]


def test_llama_cpp_is_asked_what_it_can_do_and_gets_its_own_names(server):
    server.cards = [{"id": "model.gguf", "owned_by": "llamacpp"}]
    server.props = {
        "default_generation_settings": {"n_ctx": 512},
        "modalities": {"vision": False},
        "chat_template": "{{ messages }}",
        "chat_template_caps": {"supports_tools": False},
    }
    info = open_with(open_remote, MODEL, server.options).info
    assert (info.context_length, info.vision, info.tools, info.thinking_switch) == (512, False, False, False)
    answer(server, replace(HELLO, sampling=Sampling(repetition_penalty=1.2)))
    assert server.bodies[0]["repeat_penalty"] == 1.2
    with pytest.raises(InvalidRequest, match="processor options"):
        answer(server, replace(HELLO, processor_kwargs={"max_pixels": 1}))


def ollama(server, *capabilities, parameters=""):
    server.cards = [{"id": f"{MODEL}:latest", "owned_by": "org"}]
    server.shown = {"capabilities": ["completion", *capabilities], "parameters": parameters}
    return open_with(open_remote, MODEL, server.options).info


def test_ollama_is_sent_the_models_own_sampling_and_what_it_ignores_is_said(server):
    info = ollama(server, "vision", parameters='temperature        0.6\nstop               "top_p 5"\nnum_ctx    64')
    assert (info.vision, info.tools, info.thinking_switch, info.context_length) == (True, False, False, 64)
    assert info.defaults == Sampling(temperature=0.6, top_p=0.9)
    assert not [event for event in answer(server, replace(HELLO, reasoning_effort="low")) if isinstance(event, Notice)]
    events = answer(server, replace(HELLO, sampling=Sampling(temperature=0, top_k=5), thinking_budget=9))
    assert [(body["temperature"], body["top_p"]) for body in server.bodies] == [(0.6, 0.9), (0, 0.9)]
    assert "reasoning_effort" not in server.bodies[0]
    assert events[0] == Notice("Ollama ignores these settings: top-k, the thinking budget.")


@pytest.mark.parametrize(
    ("asked", "effort"),
    [
        ({}, None),
        ({"thinking": True}, "medium"),
        ({"thinking": False}, "none"),
        ({"template_kwargs": {"reasoning_effort": "high"}}, "high"),
        ({"reasoning_effort": "minimal"}, "low"),
        ({"reasoning_effort": "none"}, "none"),
    ],
)
def test_ollama_gets_the_thinking_switch_and_earlier_reasoning_by_its_own_names(server, asked, effort):
    assert ollama(server, "thinking").thinking_switch
    earlier = Message.of("assistant", Reasoning("Hm."), "Hi")
    answer(server, Request((*HELLO.messages, earlier, *HELLO.messages), **asked))
    assert server.bodies[0].get("reasoning_effort") == effort
    assert server.bodies[0]["messages"][1] == {"role": "assistant", "content": "Hi", "reasoning": "Hm."}


def chat(turns):
    pairs = ((Message.of("user", f"question {n}"), Message.of("assistant", "word " * 8)) for n in range(turns))
    return (Message.of("system", "Be brief."), *(message for pair in pairs for message in pair), *HELLO.messages)


def test_an_outgrown_chat_loses_its_oldest_turns_with_a_notice(server):
    notice, text, _ = answer(server, Request(chat(200), Sampling(max_tokens=20), trim=True))
    accepted = server.bodies[-1]
    assert [message["content"] for message in accepted["messages"][:2]] == ["Be brief.", "question 193"]
    assert isinstance(notice, Notice) and "386 messages" in notice.text
    assert (text.text, accepted["max_tokens"]) == ("Hi", 20)
    assert len(server.bodies) < 40


def test_without_trimming_or_with_one_long_message_it_is_refused_with_the_numbers(server):
    for request in (Request(chat(20)), Request((*chat(2), Message.of("user", "word " * 200)), trim=True)):
        with pytest.raises(PromptTooLong, match="100 tokens"):
            answer(server, request)


def test_a_token_limit_past_the_context_costs_no_turn(server):
    events = answer(server, Request(chat(2), Sampling(max_tokens=1000), trim=True))
    assert (events[0].text, len(server.bodies[-1]["messages"])) == ("Hi", 6)


@pytest.mark.parametrize("before", [(), (delta(content="Hi"),)])
def test_closing_hangs_up_on_a_silent_server(server, before):
    server.say(*before, STALL)
    events = open_with(open_remote, MODEL, server.options).generate(HELLO)
    while not server.stalled.is_set():
        next(events)
    events.close()
    assert server.hung_up.wait(PATIENCE_SECONDS)


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        ([error(400, "org/served is not a multimodal model")], InvalidRequest, "not a multimodal model"),
        ([JSONResponse({"object": "error", "message": "Bad top_p.", "code": 400}, 400)], InvalidRequest, "Bad top_p"),
        ([error(401, f"Wrong key {KEY}")], ModelError, "LENSHUB_ENGINE_KEY"),
        ([error(500, f"Bearer {KEY} crashed it")], ModelError, "status 500: Bearer .key. crashed it"),
        ([Response("<h1>Bad Gateway</h1>", 502)], ModelError, "Bad Gateway"),
        ([Response(status_code=413)], TooLarge, "too large"),
        ([error(429, "Later.", **{"Retry-After": "7"})], Busy, "busy"),
        ([delta(content="Hi"), {"error": {"message": "CUDA out of memory"}}], ModelError, "CUDA out of memory"),
        ([{"error": {"message": "longer than the model's context length", "code": 400}}], PromptTooLong, "too long"),
        ([delta(content="Hi")], ModelError, "broke off"),
        ([delta(content="Hi"), CRASH], ModelError, "broke off"),
        ([delta("abort", content="Hi")], ModelError, "broke off"),
        ([{"choices": "none"}], ModelError, "OpenAI's format"),
    ],
)
def test_a_failing_server_gives_a_clear_error_without_the_key(server, monkeypatch, script, kind, words):
    monkeypatch.setenv("LENSHUB_ENGINE_KEY", f"{KEY}\n")
    server.say(*script)
    with pytest.raises(kind, match=words) as failed:
        answer(server)
    assert KEY not in str(failed.value)
    assert server.keys == [f"Bearer {KEY}"]
    assert answer(server)[0].text == "Hi"


def test_a_dead_server_is_named_without_its_password():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}/v1"
        with pytest.raises(ModelError, match=f"at http://{address} cannot be reached"):
            open_with(open_remote, MODEL, LoadOptions(engine=f"http://ann:password@{address}"))


def test_a_wrong_address_says_so(server):
    for path in ("/page", "/v2"):
        with pytest.raises(ModelError, match="/v1"):
            default_models(LoadOptions(engine=server.url + path))


WITHOUT_TORCH = """
import sys, threading, time, httpx
from hub.cli import main

def ask():
    try:
        while True:
            try:
                httpx.get(f"http://127.0.0.1:{port}/").raise_for_status()
                break
            except httpx.TransportError:
                time.sleep(0.1)
        body = {"model": "org/served", "messages": [{"role": "user", "content": "hello"}]}
        print("ANSWER", httpx.post(f"http://127.0.0.1:{port}/v1/chat/completions", json=body, timeout=60).text)
    finally:
        print("HEAVY", [name for name in ("torch", "transformers") if name in sys.modules], flush=True)
        import os; os._exit(0)

url, port, clip = sys.argv[1:]
main(["chat", "--engine", url, "--file", clip, "What is it?"])
threading.Thread(target=ask, daemon=True).start()
main(["serve", "--engine", url, "--port", port])
"""


@pytest.mark.slow
def test_the_terminal_the_page_and_the_api_work_without_importing_torch(server, tmp_path, monkeypatch):
    monkeypatch.setenv("LENSHUB_DATA_DIR", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    command = [sys.executable, "-c", WITHOUT_TORCH, server.options.engine, port, SAMPLES / "clean.mp4"]
    output = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert '"content":"Hi"' in output.stdout, output.stderr
    assert "HEAVY []" in output.stdout
    assert len(server.bodies) == 2
