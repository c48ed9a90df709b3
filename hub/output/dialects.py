"""How a model marks its reasoning and its tool calls, told from its chat template or chosen by name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from hub.core.errors import InvalidRequest
from hub.core.plugins import Group, load_plugin, plugin_names
from hub.output.tool_formats import BARE_JSON, TAGGED_JSON, ToolFormat
from hub.output.xml_calls import TAGGED_XML

T = TypeVar("T")


@dataclass(frozen=True)
class ReasoningFormat:
    """The markers around reasoning. A plugin in `lenshub.reasoning_parsers` is an instance.

    `answer_tags` are a pair that the model may put around the answer that follows.
    """

    opening: str
    closing: str
    answer_tags: tuple[str, str] | None = None

    def is_open_in(self, prompt_text: str) -> bool:
        """Whether the template has begun the reasoning for the model."""
        return prompt_text.rstrip().endswith(self.opening)


THINK = ReasoningFormat("<think>", "</think>")
THINK_AND_RESPOND = ReasoningFormat("<think>", "</think>", ("<response>", "</response>"))
REASONING_PARSERS: Mapping[str, ReasoningFormat] = {"think": THINK, "ernie": THINK_AND_RESPOND}
TOOL_PARSERS: Mapping[str, ToolFormat] = {
    "qwen-json": TAGGED_JSON,
    "qwen-xml": TAGGED_XML,
    "ernie": TAGGED_JSON,
    "llama3": BARE_JSON,
}


@dataclass(frozen=True)
class Dialect:
    """What a model's answers may hold besides text.

    Attributes:
        thinking_switch: The template reads `enable_thinking`.
        takes_tools: The template describes tools to the model, in a form that we read. If not, the
            conversation goes through `spell_out_tools`.
    """

    reasoning: ReasoningFormat | None = None
    tools: ToolFormat | None = None
    thinking_switch: bool = False
    takes_tools: bool = False

    @property
    def call_format(self) -> ToolFormat:
        """The form of this model's calls: its own, or the one that `spell_out_tools` teaches it."""
        return self.tools or TAGGED_JSON

    @property
    def markers(self) -> frozenset[str]:
        """The strings that the parsers look for, which must reach them even as special tokens."""
        markers = [self.call_format.opening, self.call_format.closing]
        if self.reasoning:
            markers += [self.reasoning.opening, self.reasoning.closing, *(self.reasoning.answer_tags or ())]
        return frozenset(filter(None, markers))


def choose_dialect(chat_template: str | None, reasoning_parser: str = "auto", tool_parser: str = "auto") -> Dialect:
    """Each parser is `auto`, `none`, or the name of one of ours or of a plugin."""
    template = chat_template or ""
    reasoning = _choose(
        reasoning_parser, _reasoning_in(template), REASONING_PARSERS, "reasoning_parsers", ReasoningFormat
    )
    tools = _choose(tool_parser, _tools_in(template), TOOL_PARSERS, "tool_parsers", ToolFormat)
    takes_tools = tools is not None and _reads_tools(template)
    return Dialect(reasoning, tools, thinking_switch="enable_thinking" in template, takes_tools=takes_tools)


def _choose(name: str, detected: T | None, ours: Mapping[str, T], group: Group, kind: type[T]) -> T | None:
    if name in ("auto", "none"):
        return detected if name == "auto" else None
    if chosen := ours.get(name) or load_plugin(group, name, kind):
        return chosen
    names = ", ".join(["auto", "none", *ours, *plugin_names(group)])
    raise InvalidRequest(f"There is no {group.removesuffix('s').replace('_', ' ')} {name!r}. Choose from: {names}.")


def _reasoning_in(template: str) -> ReasoningFormat | None:
    if THINK.opening not in template and THINK.closing not in template:
        return None
    return THINK_AND_RESPOND if "<response>" in template or "<|begin_of_sentence|>" in template else THINK


def _reads_tools(template: str) -> bool:
    return re.search(r"\{[%{][^}]*\btools\b", template) is not None


def _tools_in(template: str) -> ToolFormat | None:
    if not _reads_tools(template):
        return None
    if "<tool_call>" in template and "<function=" in template:
        return TAGGED_XML
    if "<tool_call>" in template and re.search(r"""["']arguments\\?["']\s*:""", template):
        return TAGGED_JSON
    return BARE_JSON if '"parameters": ' in template and "<|start_header_id|>" in template else None
