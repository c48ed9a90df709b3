"""From generated tokens to events: whole characters, stop strings, reasoning and tool calls."""

from hub.output.dialects import Dialect, choose_dialect
from hub.output.plain_tools import spell_out_tools
from hub.output.reasoning_formats import ReasoningFormat
from hub.output.reply import ReplyParser
from hub.output.stream import AnswerStream
from hub.output.tool_formats import ToolFormat

__all__ = [
    "AnswerStream",
    "Dialect",
    "ReasoningFormat",
    "ReplyParser",
    "ToolFormat",
    "choose_dialect",
    "spell_out_tools",
]
