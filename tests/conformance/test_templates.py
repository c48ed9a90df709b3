"""The parsers chosen for the families' real chat templates, and our stand-ins for those templates."""

import json
from pathlib import Path

import pytest
from transformers.utils.chat_template_utils import render_jinja_template

from hub.core.events import collect
from hub.core.request import Tool
from hub.output import ReplyParser, choose_dialect
from hub.output.dialects import REASONING_PARSERS, TOOL_PARSERS
from hub.tokenizer.chat_templates import family_template

MODEL_FILES = Path(__file__).parents[3] / "shared" / "model-files"
pytestmark = pytest.mark.skipif(not MODEL_FILES.is_dir(), reason="../shared/model-files is not here")

PARSERS = {
    "ernie4_5/chat_template": (None, None),
    "ernie4_5_vl_moe/chat_template": ("ernie", None),
    "llama2/chat_template": (None, None),
    "llama3/chat_template": (None, None),
    "llama3/chat_template.3_1": (None, "llama3"),
    "llama3/chat_template.3_2": (None, "llama3"),
    "minicpm/chat_template": (None, None),
    "minicpmv4_6/chat_template": ("think", "qwen-xml"),
    "paddleocr_vl/chat_template": (None, None),
    "qwen2/chat_template": (None, None),
    "qwen2/chat_template.qwen2_5": (None, "qwen-json"),
    "qwen2_5_vl/chat_template": (None, None),
    "qwen3/chat_template": ("think", "qwen-json"),
    "qwen3_5/chat_template": ("think", "qwen-xml"),
    "qwen3_5/chat_template.think": ("think", "qwen-xml"),
    "qwen3_vl/chat_template": (None, "qwen-json"),
}
QUESTION = {"role": "user", "content": "Well?"}


def source(name):
    if name.endswith(".json"):
        return json.loads((MODEL_FILES / name).read_bytes())["chat_template"]
    return (MODEL_FILES / f"{name}.jinja").read_text(encoding="utf-8")


def render(template, turns, ask=True, **variables):
    variables |= {"bos_token": "<s>", "eos_token": "</s>"}
    return render_jinja_template([turns], chat_template=template, add_generation_prompt=ask, **variables)[0][0]


@pytest.mark.parametrize("name", PARSERS)
def test_parsers_are_chosen_from_the_template(name):
    reasoning, tools = PARSERS[name]
    dialect = choose_dialect(source(name))
    assert (dialect.reasoning, dialect.tools) == (REASONING_PARSERS.get(reasoning), TOOL_PARSERS.get(tools))
    assert (dialect.thinking_switch, dialect.takes_tools) == (bool(reasoning), bool(tools))


@pytest.mark.parametrize("name", [name for name, (reasoning, _) in PARSERS.items() if reasoning])
def test_a_prefilled_think_counts(name):
    def thinking(switch):
        prompt = render(source(name), [QUESTION], enable_thinking=switch)
        return ReplyParser(choose_dialect(source(name)), prompt_text=prompt).thinking

    assert (thinking(True), thinking(False)) == (name != "qwen3/chat_template", False)


@pytest.mark.parametrize("name", [name for name, (_, tools) in PARSERS.items() if tools])
def test_a_call_as_the_template_writes_it_is_read_back(name):
    arguments = {"text": "  two\nlines", "count": 3, "exact": True, "tags": ["é"]}
    types = {"text": "string", "count": "integer", "exact": "boolean", "tags": "array"}
    tool = Tool("note", parameters={"properties": {key: {"type": kind} for key, kind in types.items()}})
    turn = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "note", "arguments": arguments}}]}
    text = render(source(name), [QUESTION, turn], ask=False, tools=[tool.definition])
    written = text.rpartition("assistant")[2].removeprefix("<|end_header_id|>").partition("<|")[0]

    parser = ReplyParser(choose_dialect(source(name)), tools=[tool])
    [call] = collect(parser.feed(written) + parser.finish()).parts
    assert (call.name, json.loads(call.arguments)) == ("note", arguments)


@pytest.mark.parametrize("system", [[], [{"role": "system", "content": "Be brief."}]])
@pytest.mark.parametrize(
    ("name", "model", "tokens"),
    [
        ("llama2/chat_template", "llama llama-2-7b-chat", []),
        ("llama3/chat_template", "llama", ["<|start_header_id|>", "<|eot_id|>"]),
        ("qwen2/chat_template", "qwen2", ["<|im_start|>", "<|im_end|>"]),
        ("minicpm/chat_template", "minicpm", []),
        ("minicpm4/tokenizer_config.json", "minicpm", ["<|im_start|>", "<|im_end|>"]),
    ],
)
def test_the_template_for_a_gguf_file_without_one_writes_what_the_familys_does(name, model, tokens, system):
    turns = [*system, QUESTION, {"role": "assistant", "content": " Yes. "}, QUESTION]
    assert render(family_template(model, tokens), turns) == render(source(name), turns)
