"""The branch on show, as Markdown."""

import re
import textwrap
from collections.abc import Iterator

from hub.chats.answers import Answer
from hub.chats.conversation import Conversation, Node
from hub.core.messages import Audio, Document, Image, Part, Reasoning, Text, ToolCall, ToolResult, Video
from hub.core.units import format_clock
from hub.media.spoken import timed_lines
from hub.output.elements import fenced, plain_line


def to_markdown(chat: Conversation) -> str:
    """Messages stand as they were written. Pictures, clips and recordings are named, with what is said in them."""
    blocks = [f"# {plain_line(chat.title) or 'Chat'}"]
    if chat.setup and chat.setup.system.strip():
        blocks += ["## System", _closed(chat.setup.system)]
    for node in chat.path:
        blocks += [f"## {_speaker(node)}", *map(_block, node.message.parts)]
        blocks += [f"*{plain_line(remark)}*" for remark in (remarks(node.answer) if node.answer else ())]
    return "\n\n".join(blocks) + "\n"


def remarks(answer: Answer) -> Iterator[str]:
    """Whatever keeps the answer from being a whole one to the whole chat."""
    yield from answer.notices
    if answer.state != "finished":
        yield answer.error or "This answer was stopped."
    elif answer.finished and answer.finished.reason == "length":
        yield "This answer was cut off at the token limit."


def _speaker(node: Node) -> str:
    return plain_line(node.answer.setup.model) if node.answer else node.message.role.capitalize()


def _block(part: Part) -> str:
    match part:
        case Text():
            return _closed(part.text)
        case Reasoning():
            return textwrap.indent(f"**Reasoning**\n\n{part.text.strip()}", "> ", lambda _line: True)
        case Image():
            return f"*Picture: {plain_line(part.name)}*"
        case Video():
            return f"*Clip: {plain_line(part.name)} ({format_clock(part.duration)})*{_said(part.audio)}"
        case Audio():
            return f"*Recording: {plain_line(part.name)} ({format_clock(part.end - part.start)})*{_said(part)}"
        case Document():
            return f"*File: {plain_line(part.name)}*\n\n{fenced(part.text.rstrip())}"
        case ToolCall():
            return f"*Calls {plain_line(part.name)}*\n\n{fenced(part.arguments.rstrip(), 'json')}"
        case ToolResult():
            return fenced(part.text.rstrip())


def _said(audio: Audio | None) -> str:
    return (
        f"\n\n{fenced(timed_lines(audio.transcript))}"
        if audio and audio.transcript and audio.transcript.segments
        else ""
    )


def _closed(text: str) -> str:
    """An answer that stops inside a code block would swallow the rest of the chat."""
    opened = ""
    for fence, rest in re.findall(r"^ {0,3}(`{3,}|~{3,})([^`\n]*)$", text, re.MULTILINE):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text.rstrip()}\n{opened}".rstrip()
