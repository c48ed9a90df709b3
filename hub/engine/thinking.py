"""Follows a model's reasoning token by token, and closes it when its budget is spent."""

import math
from collections import deque
from collections.abc import Sequence

from transformers import PreTrainedTokenizerBase

from hub.output import Dialect, ReasoningFormat, ReplyParser
from hub.output.pieces import Detokenizer, Pieces

_ANSWER_SHARE = 0.5
_MARKER_TOKENS = 16  # Enough of a prompt's end to hold a marker and the white space after it.
_CHARACTER_TOKENS = 3  # The most that are needed to finish a character.


def thinking_budget(asked: int | None, max_tokens: int | None) -> float:
    """The tokens that reasoning may take: as many as asked, but never the answer's share of the limit."""
    room = math.inf if max_tokens is None else math.floor(max_tokens * (1 - _ANSWER_SHARE))
    return room if asked is None else min(asked, room)


class Thinking:
    """The reasoning at the start of one answer.

    Attributes:
        margins: Tokens that may come now although they are no part of the answer, and so of its grammar: the
            opening marker at the start, and a blank line after the closing one.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        pieces: Pieces,
        markers: ReasoningFormat,
        budget: float,
        prompt_ids: Sequence[int],
        *,
        under_way: bool,
    ) -> None:
        dialect = Dialect(markers)
        self._text = Detokenizer(pieces, dialect.markers)
        self._parser = ReplyParser(dialect, prompt_text=markers.opening if under_way else "")
        self._pieces = pieces
        self._marker = markers.closing.encode()
        self._tail = b""
        self._left = budget
        self._closing = deque(tokenizer.encode("\n" + markers.closing, add_special_tokens=False))
        self._closing_begun = False
        blank_line = tokenizer.encode("\n\n", add_special_tokens=False)
        self._blank_line = tuple(blank_line) if len(blank_line) == 1 and pieces[blank_line[0]].isspace() else ()
        opener = tokenizer.get_added_vocab().get(markers.opening)
        prompt_end = b"".join(pieces[token_id] for token_id in prompt_ids[-_MARKER_TOKENS:]).rstrip()
        settled = under_way or prompt_end.endswith(self._marker)
        self.margins: tuple[int, ...] = () if opener is None or settled else (opener,)

    @property
    def under_way(self) -> bool:
        return self._parser.thinking

    def forced(self) -> int | None:
        """The next token of the closing marker, once the budget is spent."""
        if not self.under_way or self._left > 0 or not self._closing:
            return None
        if self._text.mid_character and self._left > -_CHARACTER_TOKENS and not self._closing_begun:
            return None
        self._closing_begun = True
        return self._closing.popleft()

    def runs_into_answer(self, token_id: int) -> bool:
        """Whether a token would finish the closing marker and begin the answer, where no grammar could check it."""
        return bool((self._tail + self._pieces[token_id]).partition(self._marker)[2].strip())

    def take(self, token_id: int) -> bool:
        """Notes a chosen token, and returns whether it is part of the reasoning or of its markers."""
        was_under_way, was_margin = self.under_way, token_id in self.margins
        self._parser.feed(self._text.push(token_id))
        self._left -= was_under_way
        self._tail = (self._tail + self._pieces[token_id])[-len(self._marker) :]
        self.margins = self._blank_line if was_under_way and not self.under_way else ()
        return was_under_way or was_margin or self.under_way
