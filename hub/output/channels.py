"""Reads an answer that is a run of messages, as gpt-oss writes it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hub.core.events import ReasoningDelta, TextDelta
from hub.core.request import Tool
from hub.output.dialects import Dialect
from hub.output.formats import harmony
from hub.output.formats.harmony import CHANNEL, END, MESSAGE, RECIPIENT, START
from hub.output.reply import ReplyParser

_BOUNDS = (END, START, CHANNEL)  # A model may begin a message without having ended the last.


class ChannelParser(ReplyParser):
    """`analysis` is reasoning, a message to a function is a call, and any other is text. Headers are never shown."""

    def __init__(
        self, dialect: Dialect, *, prompt_text: str = "", stop: Sequence[str] = (), tools: Sequence[Tool] = ()
    ) -> None:
        super().__init__(dialect, prompt_text=prompt_text, stop=stop, tools=tools)
        self._addresses_calls = dialect.tools is harmony.CALLS
        if self._addresses_calls:
            self._calls = replace(self._calls, closing=END)

    def _before_reasoning(self) -> bool:
        starts = [self._begins_with(marker) for marker in (START, CHANNEL, RECIPIENT)]
        if not any(starts):
            if None not in starts:
                self._state = self._in_answer
            return None not in starts
        header, whole, body = self._unread.partition(MESSAGE)
        if not (whole or self._ended):
            return False
        if RECIPIENT in header and self._tools and self._addresses_calls:
            self._unread = self._unread.partition(RECIPIENT)[2]
            self._state, self._searched = self._in_call, 0
            return True
        self._unread = body
        if RECIPIENT not in header and re.search(rf"{re.escape(CHANNEL)}\s*analysis", header):
            return self._resume(self._in_reasoning, ReasoningDelta)
        return self._resume(self._in_answer, TextDelta)

    def _in_reasoning(self) -> bool:
        return self._leave(self._show_until(_BOUNDS, ReasoningDelta))

    def _in_answer(self) -> bool:
        opening = self._calls.opening if self._tools and not self._addresses_calls else ""
        marker = self._show_until([*_BOUNDS, opening] if opening else _BOUNDS, TextDelta)
        if marker != opening:
            return self._leave(marker)
        self._state, self._searched = self._in_call, 0
        return True

    def _leave(self, bound: str | None) -> bool:
        if bound is None:
            return False
        self._unread = ("" if bound == END else bound) + self._unread
        return self._enter(self._before_reasoning)


def reply_parser(
    dialect: Dialect, *, prompt_text: str = "", stop: Sequence[str] = (), tools: Sequence[Tool] = ()
) -> ReplyParser:
    kind = ChannelParser if isinstance(dialect.reasoning, harmony.Channels) else ReplyParser
    return kind(dialect, prompt_text=prompt_text, stop=stop, tools=tools)
