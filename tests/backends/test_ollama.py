"""The remote backend against the real Ollama, with SmolLM2 under a template that can think."""

import socket
import subprocess
from dataclasses import replace

import pytest

from hub.backends.remote.backend import open_remote
from hub.core.events import collect
from hub.core.messages import Message, Reasoning, Text
from hub.core.options import LoadOptions
from hub.core.request import Request, Sampling
from tests.backends.hosts import open_with
from tests.gguf_files import engine_program, text_gguf
from tests.processes import serving_process

pytestmark = pytest.mark.slow

MODELFILE = '''
PARAMETER temperature 0
PARAMETER num_thread 1
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
{{ if and .IsThinkSet .Think }}<think>{{ end }}"""
'''
STORY = Request((Message.of("user", "Tell a story."),), Sampling(max_tokens=12), thinking=False)


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    ollama, home = engine_program("ollama", package="ollama"), tmp_path_factory.mktemp("ollama")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = {"HOME": str(home), "OLLAMA_MODELS": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(f"FROM {text_gguf()}{MODELFILE}")
    with serving_process("serve", program=ollama, **environment) as server:
        server.printed("Listening on")
        subprocess.run([ollama, "create", "smol"], cwd=home, env=environment, check=True, capture_output=True)
        yield open_with(open_remote, "smol", LoadOptions(engine=f"http://{address}"))


def test_it_says_what_the_model_can_do(backend):
    info = backend.info
    assert (info.path, info.thinking_switch, info.vision, info.tools) == ("Ollama", True, False, False)


@pytest.mark.parametrize(("thinking", "kind"), [(True, Reasoning), (False, Text)])
def test_the_thinking_switch_works(backend, thinking, kind):
    assert isinstance(collect(backend.generate(replace(STORY, thinking=thinking))).parts[0], kind)


def test_the_models_own_sampling_applies_unless_another_is_asked_for(backend):
    def stories(**sampling):
        requests = [replace(STORY, sampling=Sampling(max_tokens=12, seed=seed, **sampling)) for seed in range(3)]
        return {collect(backend.generate(request)).text for request in requests}

    assert len(stories()) == 1
    assert len(stories(temperature=1.5)) > 1
