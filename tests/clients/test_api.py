"""The API's three dialects through the clients that people have, on SmolVLM2-256M."""

import json

import pytest

from hub.core.errors import OutOfMemory
from hub.core.events import ReasoningDelta
from hub.core.messages import Message, Reasoning
from tests.api.calls import serve_api
from tests.clients.conftest import KEY
from tests.scripted import ScriptedBackend, scripted_service

pytestmark = pytest.mark.slow

CHECKS = {
    "streamed": lambda text: "Paris" in text,
    "beside_a_tool": lambda text: "Paris" in text,
    "read": lambda text: "GATE 47" in text,
    "returned": lambda text: "GATE 47" in text,
    "verdict": lambda verdict: verdict["mood"] in ("glad", "sad") and isinstance(verdict["sure"], bool),
    "arguments": lambda text: json.loads(text) == {"city": "Oslo"},
    "tokens": lambda counts: counts[0] == counts[1] > 64,
}
"""What the result of each errand must be, whichever client ran it."""


def assert_done(results, *dialects):
    for dialect in dialects:
        assert results[dialect].keys() >= {"streamed", "read", "verdict"}
        assert not {name: result for name, result in results[dialect].items() if not CHECKS[name](result)}, dialect


def test_openai(clients, server):
    results = clients.run("with_openai.py", server, KEY)
    assert_done(results, "chat", "responses")
    assert (results["wrong_key"], results["wrong_model"]) == ("invalid_api_key", "model_not_found")


def test_anthropic(clients, server):
    results = clients.run("with_anthropic.py", server, KEY)
    assert_done(results, "messages")
    assert results["continued"] == [" five, six,", "stop_sequence", " seven"]
    tokens, refusal = results["too_long"]
    assert refusal.startswith(f"prompt is too long: The prompt needs {tokens:,} tokens")
    assert results["wrong_key"]["error"]["type"] == "authentication_error"


def test_anthropic_hands_reasoning_back_and_raises_a_late_failure(clients, tmp_path):
    """Scripted, since the real model does neither."""
    backend = ScriptedBackend(reasoning=True)
    backend.say(ReasoningDelta("Hm."), "Yes.")
    backend.say("And", OutOfMemory("No memory."))
    with serve_api(scripted_service(backend, data_dir=tmp_path)) as api:
        results = clients.run("with_anthropic_thinking.py", api.url, KEY)
    assert (results["blocks"], results["late"]["error"]["message"]) == (["thinking", "text"], "No memory.")
    assert backend.requests[1].messages[1] == Message.of("assistant", Reasoning("Hm."), "Yes.")


@pytest.mark.parametrize(
    ("client", "dialects"),
    [
        ("huggingface_hub", ["chat"]),
        ("langchain", ["chat", "responses"]),
        ("litellm", ["chat", "responses", "messages"]),
        ("pydantic_ai", ["chat", "responses", "messages"]),
    ],
)
def test_a_client_of_several_providers(clients, server, client, dialects):
    assert_done(clients.run(f"with_{client}.py", server, KEY), *dialects)
