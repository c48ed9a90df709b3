"""gpt-oss's Harmony: an answer is a run of messages, and each one's header says what it holds.

    <|channel|>analysis<|message|>REASONING<|end|>
    <|start|>assistant<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>ARGUMENTS<|call|>
    <|start|>assistant<|channel|>final<|message|>TEXT<|return|>

The prompt ends with the first `<|start|>assistant`. A recipient may also come before the channel.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hub.core.request import Tool
from hub.output.reasoning_formats import ReasoningFormat
from hub.output.schemas import literal
from hub.output.tool_formats import Call, ToolFormat, arguments_rule, as_call, whole_json

START, CHANNEL, MESSAGE, END = "<|start|>", "<|channel|>", "<|message|>", "<|end|>"
RECIPIENT = "to=functions."
ANSWER_HEADER = f"{START}assistant{CHANNEL}final{MESSAGE}"
CALL_HEADER = f"{START}assistant{CHANNEL}commentary "


@dataclass(frozen=True)
class Channels(ReasoningFormat):
    """Reasoning that is one message among others. `ChannelParser` reads such an answer."""

    @property
    def markers(self) -> tuple[str, ...]:
        return (START, CHANNEL, MESSAGE, END)


def _read(text: str, tools: Sequence[Tool]) -> list[Call]:
    header, _, arguments = text.partition(MESSAGE)
    return [as_call({"name": re.split(r"[\s<]", header)[0], "arguments": whole_json(arguments)})]


def _grammar(tool: Tool) -> str:
    return f'start: {literal(tool.name + " ")} constrain "json" message arguments\narguments: {arguments_rule(tool)}'


REASONING = Channels(f"{CHANNEL}analysis{MESSAGE}", END, signs=(r"<\|channel\|>(?:analysis|final)",))
CALLS = ToolFormat(
    RECIPIENT,
    "",
    _read,
    _grammar,
    inner_markers={"constrain": "<|constrain|>", "message": MESSAGE},
    end_tokens=("<|call|>",),
    signs=(r"<\|channel\|>commentary",),
)
