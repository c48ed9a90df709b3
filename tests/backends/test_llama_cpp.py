"""`--engine llama.cpp`, and through it the remote backend, against the real llama-server."""

import json
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace

import psutil
import pytest

from hub.backends.llama_cpp.backend import open_llama_cpp
from hub.backends.llama_cpp.server import KEEPER
from hub.core.errors import InvalidRequest, ModelError, PromptTooLong
from hub.core.events import Notice, TextDelta, collect
from hub.core.messages import Message
from hub.core.options import LoadOptions
from hub.core.request import Request, Sampling
from hub.core.settings import Settings
from hub.engine.inline import InlineRunner
from hub.service import Service
from tests.api.calls import WEATHER, serve_api
from tests.backends.hosts import open_with
from tests.gguf_files import engine_program, text_gguf, vision_gguf
from tests.loopback import wait_until

OPTIONS = LoadOptions(engine="llama.cpp")
CAPITAL = Request((Message.of("user", "What is the capital of France?"),), Sampling(temperature=0, max_tokens=12))
STORY = Request((Message.of("user", "Tell a very long story."),), Sampling(temperature=0))

# SmolLM2's own template has no tools. From this one llama-server works out how calls are written.
TOOL_TEMPLATE = """{% if tools %}<|im_start|>system
Tools: {{ tools | tojson }}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or '' }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def opened(path, options=OPTIONS):
    return closing(open_with(open_llama_cpp, path, options))


def servers():
    return [child for child in psutil.Process().children(recursive=True) if _name(child) == "llama-server"]


def _name(process):
    with suppress(psutil.NoSuchProcess):
        return process.name()


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_missing_program_is_named_before_any_download(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ModelError, match="needs llama-server on PATH"):
        opened("owner/repo:Q4_K_M")


def test_the_child_ends_when_its_parent_is_killed():
    sleeper = [sys.executable, "-c", "import os, time; print(os.getpid(), flush=True); time.sleep(600)"]
    script = "import subprocess, sys; child = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE); input()"
    command = [sys.executable, "-c", script, sys.executable, KEEPER, *sleeper]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    wait_until(lambda: gone(child))


@pytest.fixture
def installed(monkeypatch):
    engine_program("llama-server")
    monkeypatch.setenv("LLAMA_ARG_CTX_SIZE", "512")


@pytest.mark.slow
def test_it_answers_cancels_trims_and_stops(installed):
    with opened(text_gguf()) as backend:
        (server,) = servers()
        assert {socket.laddr.ip for socket in server.net_connections()} == {"127.0.0.1"}
        assert (backend.info.context_length, backend.info.vision, backend.info.tools) == (512, False, False)
        assert backend.info.memory_bytes == text_gguf().stat().st_size
        assert "Paris" in collect(backend.generate(CAPITAL)).text
        assert list(backend.generate(CAPITAL))[-1].cached_tokens > 0

        with closing(backend.generate(STORY)) as events:
            next(event for event in events if isinstance(event, TextDelta))
        slots = wait_for_idle_slots(backend)
        assert max(token["n_decoded"] for slot in slots for token in slot.get("next_token", ())) < 100

        outgrown = replace(
            CAPITAL, messages=(*STORY.messages, Message.of("assistant", "word " * 600), *CAPITAL.messages)
        )
        with pytest.raises(PromptTooLong, match="512"):
            list(backend.generate(outgrown))
        events = list(backend.generate(replace(outgrown, trim=True)))
        assert "Paris" in collect(events).text
        assert any(isinstance(event, Notice) for event in events)
    assert gone(server)


def wait_for_idle_slots(backend):
    connection = backend._server.connection
    wait_until(lambda: not any(slot["is_processing"] for slot in connection.fetch("../slots")))
    return connection.fetch("../slots")


@pytest.mark.slow
def test_a_server_that_dies_is_explained_and_started_again(installed):
    with opened(text_gguf()) as backend:
        events = backend.generate(STORY)
        next(event for event in events if isinstance(event, TextDelta))
        servers()[0].kill()
        with pytest.raises(ModelError, match=r"llama-server stopped \(it was killed"):
            list(events)
        assert "Paris" in collect(backend.generate(CAPITAL)).text
    assert not servers()


@pytest.mark.slow
def test_what_it_cannot_load_is_refused(installed, tmp_path, caplog):
    with pytest.raises(InvalidRequest, match="runs GGUF files"):
        (tmp_path / "config.json").write_text("{}")
        opened(tmp_path)
    with text_gguf().open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(100_000))
    with pytest.raises(ModelError, match="could not load the model"):
        opened(tmp_path / "cut.gguf")
    assert "cut.gguf" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("text_only", [False, True])
def test_the_projector_beside_the_model_is_loaded(installed, text_only):
    """No picture is sent: conda-forge's generic build needs minutes to read one."""
    with opened(vision_gguf(), replace(OPTIONS, text_only=text_only)) as backend:
        assert backend.info.vision is not text_only
        assert ("--mmproj" in servers()[0].cmdline()) is not text_only


@pytest.mark.slow
def test_a_message_is_continued_and_a_bias_is_passed_on(installed):
    begun = (*CAPITAL.messages, Message.of("assistant", "The capital of France is"))
    request = replace(CAPITAL, messages=begun, continue_final_message=True, reasoning_effort="none", logprobs=0)
    with opened(text_gguf()) as backend:
        first, *_ = (event for event in backend.generate(request) if isinstance(event, TextDelta))
        assert first.text == " Paris"
        banned = replace(request, logit_bias={first.tokens[0].id: -100})
        assert not collect(backend.generate(banned)).text.startswith(" Paris")


@pytest.mark.slow
def test_our_api_passes_schemas_logprobs_and_tool_calls_through(installed, monkeypatch, tmp_path):
    monkeypatch.setenv("LLAMA_ARG_CHAT_TEMPLATE", TOOL_TEMPLATE)
    settings = Settings(models=(str(text_gguf()),), options=OPTIONS, data_dir=tmp_path)
    with serve_api(Service(settings, InlineRunner())) as api:
        form = {"type": "json_schema", "json_schema": {"name": "city", "schema": WEATHER["function"]["parameters"]}}
        (choice,) = api.ask("Name a city.", response_format=form, temperature=0, max_tokens=30, logprobs=True).choices
        assert json.loads(choice.message.content)["city"] in ("Oslo", "Lima")
        assert "".join(row.token for row in choice.logprobs.content).strip() == choice.message.content.strip()

        example = {"id": "1", "function": {"name": "weather", "arguments": '{"city": "Lima"}'}}
        asked, called = {"role": "user", "content": "Weather in Lima?"}, {"role": "assistant", "tool_calls": [example]}
        result = {"role": "tool", "tool_call_id": "1", "content": "Sun."}
        history = [asked, called, result] * 3 + [asked]
        (choice,) = api.ask(
            messages=history, tools=[WEATHER], tool_choice=WEATHER, temperature=0, max_tokens=60
        ).choices
        assert choice.message.tool_calls[0].function.name == "weather"
        assert json.loads(choice.message.tool_calls[0].function.arguments)["city"] in ("Oslo", "Lima")
