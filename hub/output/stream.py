"""Turns generated tokens into the events of an answer."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from hub.core.events import Event, Notice, ReasoningDelta, TextDelta, Token
from hub.core.request import Tool
from hub.output.channels import reply_parser
from hub.output.dialects import Dialect
from hub.output.pieces import Detokenizer, Pieces
from hub.output.reply import ReplyEvent

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


class AnswerStream:
    """One answer. Every token pushed is carried by exactly one event, in order, by the time `finish` returns.

    A token whose text is held back or hidden rides on the next event. End tokens have no text, and neither
    has a character that the answer's end cuts short.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        dialect: Dialect,
        *,
        prompt_text: str = "",
        stop: Sequence[str] = (),
        tools: Sequence[Tool] = (),
        end_ids: Collection[int] = (),
        continues: bool = False,
    ) -> None:
        def keeps(special_token: str) -> bool:
            """A stop string may name one, which must then reach the filter."""
            return dialect.keeps(special_token) or any(special_token in end for end in stop)

        self._pieces = Pieces(tokenizer)
        self._text = Detokenizer(self._pieces, keeps, continues=continues)
        self._parser = reply_parser(dialect, prompt_text=prompt_text, stop=stop, tools=tools)
        self._end_ids = end_ids
        self._waiting: list[Token] = []
        self._reasoned = False

    @property
    def stopped(self) -> bool:
        return self._parser.stopped

    @property
    def stop_string(self) -> str:
        return self._parser.stop_string

    @property
    def called(self) -> bool:
        """A tool was called. Final only after `finish`, since some calls end with the answer."""
        return self._parser.called

    @property
    def thinking(self) -> bool:
        return self._parser.thinking

    def push(self, token: Token) -> list[Event]:
        alternatives = tuple(replace(other, piece=self._pieces[other.id]) for other in token.alternatives)
        self._waiting.append(replace(token, piece=self._pieces[token.id], alternatives=alternatives))
        if token.id in self._end_ids:
            return []
        was_thinking = self.thinking
        events = self._parser.feed(self._text.push(token.id))
        self._reasoned = self._reasoned or any(isinstance(event, ReasoningDelta) for event in events)
        if self._reasoned and was_thinking and not self.thinking and not events:
            events = [ReasoningDelta("")]  # The closing marker's tokens belong to the reasoning.
        return self._carry(events)

    def finish(self) -> list[Event]:
        events = self._carry(self._parser.finish())
        return events + self._carry([TextDelta("")]) if self._waiting else events

    def _carry(self, events: Sequence[ReplyEvent]) -> list[Event]:
        carrying: list[Event] = []
        for event in events:
            if self._waiting and not isinstance(event, Notice):
                event, self._waiting = replace(event, tokens=tuple(self._waiting)), []
            carrying.append(event)
        return carrying
