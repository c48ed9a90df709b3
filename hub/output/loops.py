"""Telling a model that is stuck in a loop from an answer that repeats itself, and ending the first.

Answers do repeat: a form has rows of empty cells, a song has a chorus. What marks a loop is that it does not end.
So a repetition is cut only if it ran into the token limit, or outlasts any that a page holds.
"""

import re
import time
from collections.abc import Callable
from contextlib import closing

from hub.core.events import Events, Finished, Notice, Prompted, ReasoningDelta, TextDelta
from hub.core.request import Request

LOOPED = Notice("The model began to repeat itself, and was cut off there. Ask again, or raise the temperature.")
ASKED_TOKENS = 4096
"""A token limit up to this is a length that the caller wants, and ends a loop soon enough."""

# Lengths count words, tags and signs, so that an empty cell weighs the same in every markup.
_UNIT = re.compile(r"</?\w+>|[A-Za-z]{1,12}|\S")
_ENDLESS_UNITS, _ENDLESS_TURNS = 1500, 6
_STUCK_UNITS, _STUCK_TURNS = 40, 3
_CHARACTERS_BETWEEN_CHECKS = 400
_CHARACTERS_CHECKED = 32_000


def without_loop(text: str, *, at_limit: bool) -> str | None:
    """`text` up to the end of its loop's first turn, or `None` if it does not end in a loop.

    `at_limit` says that the model was cut off there, rather than being still at work.
    """
    least_units, least_turns = (_STUCK_UNITS, _STUCK_TURNS) if at_limit else (_ENDLESS_UNITS, _ENDLESS_TURNS)
    if len(text) - len(text.rstrip()) >= _ENDLESS_UNITS:
        return text.rstrip()
    matches = list(_UNIT.finditer(text))[:-3]  # The last may be half a word, or the pieces of half a tag.
    units = [match[0] for match in matches]
    for period in range(1, len(units) // least_turns + 1):
        start = len(units) - period
        while start and units[start - 1] == units[start - 1 + period]:
            start -= 1
        if len(units) - start >= max(least_units, least_turns * period):
            return text[: matches[start + period - 1].end()]
    return None


def cut_loops(events: Events, request: Request, measure: Callable[[Request], Prompted | None]) -> Events:
    """Any backend's answer, ended with `LOOPED` and the reason `length` if it is caught in a loop.

    Enforced output is left alone: cut off, it would not be in its form.
    """
    if request.enforced:
        yield from events
        return
    limit = request.sampling.max_tokens
    watch = _Watch(ends_soon=limit is not None and limit <= ASKED_TOKENS)
    with closing(events):
        for event in events:
            if isinstance(event, Finished) and event.reason == "length" and watch.is_looping(at_limit=True):
                yield LOOPED
            yield event
            if isinstance(event, TextDelta | ReasoningDelta) and watch.sees_loop(event):
                break
        else:
            return
    yield LOOPED
    yield watch.finished(measure(request))


class _Watch:
    """Follows one answer. A backend that is stopped reports nothing, so its tokens are counted and timed here."""

    def __init__(self, *, ends_soon: bool) -> None:
        self._ends_soon = ends_soon
        self._text = ""
        self._unchecked = self._tokens = 0
        self._asked = self._first = self._last = time.perf_counter()

    def sees_loop(self, delta: TextDelta | ReasoningDelta) -> bool:
        self._last = time.perf_counter()
        self._first = self._first if self._tokens else self._last
        self._tokens += len(delta.tokens) or 1  # A remote engine sends a token at a time, and does not list it.
        self._text += delta.text
        self._unchecked += len(delta.text)
        if self._unchecked < _CHARACTERS_BETWEEN_CHECKS:
            return False
        self._text, self._unchecked = self._text[-_CHARACTERS_CHECKED:], 0
        return not self._ends_soon and self.is_looping(at_limit=False)

    def is_looping(self, *, at_limit: bool) -> bool:
        return without_loop(self._text, at_limit=at_limit) is not None

    def finished(self, prompted: Prompted | None) -> Finished:
        return Finished(
            "length",
            prompt_tokens=prompted.tokens if prompted else 0,
            completion_tokens=self._tokens,
            first_token_seconds=self._first - self._asked,
            decode_seconds=self._last - self._first,
        )
