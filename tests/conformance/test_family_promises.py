"""The promises again, with each family's real chat template on its tiny checkpoint."""

from pathlib import Path

import pytest

from hub.core.messages import Message, Reasoning, ToolCall, ToolResult
from hub.core.request import Tool
from tests.families.harness import Subject, assistant, greedy, user
from tests.families.promises import TextPromises, VisionPromises
from tests.tiny import checkpoint

MODEL_FILES = Path(__file__).parents[3] / "shared" / "model-files"
VISION = ("paddleocr_vl", "ernie4_5_vl_moe", "qwen2_5_vl", "qwen3_vl", "qwen3_5", "minicpmv4_6")
TEXT = ("ernie4_5", "llama2", "llama3", "llama3.3_1", "qwen2", "qwen2.qwen2_5", "qwen3", "minicpm")

pytestmark = pytest.mark.skipif(not MODEL_FILES.is_dir(), reason="the real templates, in ../shared, are not here")


def with_real_template(name):
    family, dot, variant = name.partition(".")
    source = (MODEL_FILES / family / f"chat_template{dot}{variant}.jinja").read_text(encoding="utf-8")
    return Subject(checkpoint(family, source))


@pytest.mark.slow
class TestText(TextPromises):
    @pytest.fixture(scope="class", params=TEXT)
    @classmethod
    def subject(cls, request):
        return with_real_template(request.param)


@pytest.mark.slow
class TestVision(VisionPromises):
    @pytest.fixture(scope="class", params=VISION)
    @classmethod
    def subject(cls, request):
        return with_real_template(request.param)


@pytest.mark.parametrize("name", VISION + TEXT)
def test_tools_calls_and_results_all_reach_the_model(name):
    tool = Tool("get_tide", "The height of the tide.", {"type": "object", "properties": {"port": {"type": "string"}}})
    chat = (
        user("How is the water?"),
        assistant(Reasoning("I should look."), ToolCall("call_1", "get_tide", '{"port": "Brest"}')),
        Message.of("tool", ToolResult("call_1", "4.2 metres")),
    )
    text = with_real_template(name).cold.measure(greedy(*chat, tools=(tool,))).text
    assert text.index(tool.description) < text.index("Brest") < text.index("4.2 metres")


@pytest.mark.parametrize("name", ["qwen3", "qwen3_5", "minicpmv4_6", "ernie4_5_vl_moe"])
def test_the_thinking_switch_closes_the_reasoning(name):
    backend = with_real_template(name).cold
    on, off = (backend.measure(greedy(user("Hi"), thinking=thinking)).text for thinking in (True, False))
    assert backend.info.thinking_switch
    assert off.rstrip().endswith("</think>")
    assert "</think>" not in on


@pytest.mark.parametrize("name", VISION + TEXT)
def test_two_calls_in_a_turn_and_every_system_message_reach_the_model(name):
    ports = ("Brest", "Dover")
    chat = (
        Message.of("system", "Be brief."),
        user("How is the water?"),
        assistant(*(ToolCall(port, "get_tide", f'{{"port": "{port}"}}') for port in ports)),
        *(Message.of("tool", ToolResult(port, f"{height} metres")) for height, port in enumerate(ports)),
        assistant("Low."),
        Message.of("system", "Use feet."),
        user("Again?"),
    )
    text = with_real_template(name).cold.measure(greedy(*chat, tools=(Tool("get_tide"),))).text
    assert all(text.count(words) == 1 for words in (*ports, "0 metres", "1 metres", "Be brief.", "Use feet."))


def test_a_call_without_words_is_written_as_the_model_wrote_it():
    chat = (user("?"), assistant(ToolCall("1", "f", "{}")), Message.of("tool", ToolResult("1", "done")))
    assert "assistant\n<tool_call>" in with_real_template("qwen3_vl").cold.measure(greedy(*chat)).text
