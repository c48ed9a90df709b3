"""Sorts a model's text into reasoning, answer and tool calls, however it is cut into pieces."""

import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hub.core.events import Notice, ReasoningDelta, TextDelta, ToolCalled
from hub.core.messages import ToolCall
from hub.core.request import Tool
from hub.output.dialects import Dialect
from hub.output.reasoning_formats import ReasoningFormat
from hub.output.stops import StopFilter, split_undecided
from hub.output.tool_formats import UnfinishedCall

ReplyEvent = TextDelta | ReasoningDelta | ToolCalled | Notice


class ReplyParser:
    """Reads one answer. Text that has no reasoning and no call comes out exactly as it went in.

    Reasoning counts only at the start unless its form recurs, and calls only outside it and when there are
    `tools`. White space next to their markers is dropped.
    """

    def __init__(
        self, dialect: Dialect, *, prompt_text: str = "", stop: Sequence[str] = (), tools: Sequence[Tool] = ()
    ) -> None:
        self._reasoning = dialect.reasoning or ReasoningFormat("", "")
        self._calls = dialect.call_format
        self._tools = tools
        self._stops = StopFilter(stop)
        self._unread = ""
        self._events: list[ReplyEvent] = []
        self._ended = False
        self._after_marker = False  # White space is dropped until something else comes.
        self._gap = ""  # White space that is shown only if more text follows.
        self._shown: set[type] = set()
        self._answer_end = ""
        self._searched = 0
        self.called = False
        # Each state reads what it can of `_unread`, and returns whether to go on without more text.
        self._state: Callable[[], bool] = self._before_reasoning
        if dialect.reasoning and dialect.reasoning.is_open_in(prompt_text):
            self._enter(self._in_reasoning)

    @property
    def stopped(self) -> bool:
        """A stop string was met; later text is ignored."""
        return bool(self._stops.met)

    @property
    def stop_string(self) -> str:
        return self._stops.met

    @property
    def thinking(self) -> bool:
        return self._state == self._in_reasoning

    def feed(self, text: str) -> list[ReplyEvent]:
        return self._read(self._stops.feed(text))

    def finish(self) -> list[ReplyEvent]:
        """Whatever was held back in case it became a marker."""
        self._ended = True
        events = self._read(self._stops.finish())
        if self._gap and not (self.called or self.thinking or self._after_marker):
            events.append(TextDelta(self._gap))
        self._gap = ""
        return events

    def _read(self, text: str) -> list[ReplyEvent]:
        self._unread += text
        while self._state():
            pass
        events, self._events = self._events, []
        return events

    def _before_reasoning(self) -> bool:
        opens = self._begins_with(self._reasoning.opening)
        if opens:
            self._unread = self._unread.partition(self._reasoning.opening)[2]
            return self._enter(self._in_reasoning)
        if opens is not None:
            self._state = self._before_answer
        return opens is not None

    def _in_reasoning(self) -> bool:
        if self._show_until([self._reasoning.closing], ReasoningDelta) is None:
            return False
        return self._resume(self._before_answer, TextDelta)

    def _before_answer(self) -> bool:
        opening, closing = self._reasoning.answer_tags or ("", "")
        wrapped = self._begins_with(opening)
        bare_call = self._begins_with("{" if self._tools and not self._calls.opening else "")
        if wrapped is None or bare_call is None:
            return False
        if wrapped:
            self._unread, self._answer_end = self._unread.partition(opening)[2], closing
            return self._enter(self._in_answer)
        self._state = self._in_call if bare_call else self._in_answer
        return True

    def _in_answer(self) -> bool:
        recurring = self._reasoning.markers if self._reasoning.recurs else ()
        markers = [self._calls.opening if self._tools else "", self._answer_end, *recurring]
        marker = self._show_until([marker for marker in markers if marker], TextDelta)
        if marker is None:
            return False
        if marker in recurring:  # A closing one here closes nothing, and is dropped.
            return marker != self._reasoning.opening or self._resume(self._in_reasoning, ReasoningDelta)
        if marker == self._answer_end:
            self._answer_end = ""
            return self._enter(self._in_answer)
        self._state, self._searched = self._in_call, 0
        return True

    def _in_call(self) -> bool:
        closing = self._calls.closing
        end = self._unread.find(closing, self._searched) if closing else -1
        if end == -1 and not self._ended:
            return False
        body, closing = (self._unread, "") if end == -1 else (self._unread[:end], closing)
        try:
            self._announce(body)
        except (ValueError, RecursionError) as error:
            if isinstance(error, UnfinishedCall) and closing:
                self._searched = end + 1
                return True
            problem = f"is malformed ({error})" if closing else "is cut off or malformed"
            self._show(self._calls.opening + body + closing, TextDelta)
            self._events.append(Notice(f"The model's tool call {problem}, so it is shown as text."))
        self._unread = self._unread[len(body) + len(closing) :]
        self._state = self._in_answer
        return True

    def _announce(self, body: str) -> None:
        calls = [_tool_call(*call) for call in self._calls.read(body.strip(), self._tools)]
        if calls:
            self._events += map(ToolCalled, calls)
            self.called = self._after_marker = True
        else:
            self._show(self._calls.opening + body, TextDelta)

    def _enter(self, state: Callable[[], bool]) -> bool:
        self._state, self._after_marker = state, True
        return True

    def _resume(self, state: Callable[[], bool], kind: type[TextDelta | ReasoningDelta]) -> bool:
        """Enters a stretch of text or reasoning. A blank line parts it from an earlier one of its kind."""
        self._gap = "\n\n" if kind in self._shown else ""
        return self._enter(state)

    def _begins_with(self, marker: str) -> bool | None:
        """Whether `marker` comes next, white space aside; `None` if it is too early to tell."""
        text = self._unread.lstrip()
        if not marker or text.startswith(marker):
            return bool(marker)
        return None if marker.startswith(text) and not self._ended else False

    def _show_until(self, markers: Sequence[str], kind: type[TextDelta | ReasoningDelta]) -> str | None:
        """Shows the text before the first of `markers`, and consumes and returns that marker if it has come."""
        found = [(start, marker) for marker in markers if (start := self._unread.find(marker)) != -1]
        marker = min(found)[1] if found else None
        if marker:
            text, _, self._unread = self._unread.partition(marker)
        else:
            text, self._unread = split_undecided(self._unread, () if self._ended else markers)
        self._show(text, kind, hold_gap=bool(markers))
        return marker

    def _show(self, text: str, kind: type[TextDelta | ReasoningDelta], *, hold_gap: bool = False) -> None:
        if self._after_marker:
            text = text.lstrip()
        words = text.rstrip() if hold_gap else text
        if words:
            self._events.append(kind(self._gap + words))
            self._shown.add(kind)
            self._gap, self._after_marker = "", False
        self._gap += text[len(words) :]


def _tool_call(name: str, arguments: Mapping[str, Any]) -> ToolCall:
    """Raises `ValueError` for what Python's JSON reader accepts and others do not: NaN, and half a surrogate pair."""
    text = json.dumps(arguments, ensure_ascii=False, allow_nan=False)
    (name + text).encode()
    return ToolCall(f"call_{secrets.token_hex(12)}", name, text)
