"""Follows a model's reasoning token by token, and closes it when its budget is spent."""

import math
from collections import deque
from collections.abc import Sequence

from transformers import PreTrainedTokenizerBase

from hub.core.request import Request
from hub.output import Dialect
from hub.output.channels import reply_parser
from hub.output.pieces import Detokenizer, Pieces

_ANSWER_SHARE = 0.5
_SHORTEST_THOUGHT = 16  # A limit this small asks for the model's first tokens, and has no room to share.
_MARKER_TOKENS = 16  # Enough of a prompt's end to hold a marker and the white space after it.
_CHARACTER_TOKENS = 3  # The most that are needed to finish a character.
_EFFORT_BUDGETS = {"none": 0, "minimal": 256, "low": 1024, "medium": 4096}


class ThinkingMarkers:
    """One model's reasoning markers, as tokens.

    Attributes:
        openings: The ways to begin reasoning, by their first token. There is none if the marker is ordinary text.
        closing: What ends the reasoning.
        header: What then begins the answer, in a model that writes messages.
        breaks: The line breaks that may follow the closing marker, likewise.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, pieces: Pieces, dialect: Dialect) -> None:
        def encode(text: str) -> list[int]:
            return tokenizer.encode(text, add_special_tokens=False)

        def as_one_token(space: str) -> list[int]:
            return [token_id for token_id in encode(space) if pieces[token_id] == space.encode()][:1]

        assert dialect.reasoning is not None
        self.format, self.pieces, self.dialect = dialect.reasoning, pieces, Dialect(dialect.reasoning)
        opening = encode(self.format.opening)
        ways = [opening, as_one_token("\n") + opening] if tokenizer.added_tokens_decoder.keys() & opening[:1] else []
        self.openings = {way[0]: way for way in ways}  # GLM-4.6 breaks the line first.
        self.takes_effort = dialect.takes_effort
        self.header = encode(dialect.answer_header)
        self.closing = encode(self.format.closing if self.header else "\n" + self.format.closing)
        self.breaks = {token_id: [token_id] for token_id in as_one_token("\n") + as_one_token("\n\n")}


class Thinking:
    """The reasoning in one answer. It may take the budget that was asked for, but not the answer's share.

    Attributes:
        margins: Tokens that may come now although they are no part of an enforced answer, and so of its grammar:
            the start of the opening marker, and a line break after the closing one.
        cut_by_limit: It was closed for the sake of that share.
    """

    def __init__(
        self,
        markers: ThinkingMarkers,
        request: Request,
        max_tokens: int | None,
        prompt_ids: Sequence[int],
        *,
        under_way: bool,
        enforced: bool,
    ) -> None:
        self._markers = markers
        self._text = Detokenizer(markers.pieces, markers.dialect.keeps)
        self._parser = reply_parser(markers.dialect, prompt_text=markers.format.opening if under_way else "")
        self._marker = markers.format.closing.encode()
        self._tail = b""
        self._enforced = enforced
        self._may_call = bool(request.callable_tools)

        asked = _budget(request, markers.takes_effort)
        share = math.inf if max_tokens is None else math.floor(max_tokens * (1 - _ANSWER_SHARE))
        share = share if enforced or asked < math.inf else max(share, _SHORTEST_THOUGHT)
        self._left, self._limited = min(asked, share), share < asked
        self.cut_by_limit = False

        prompt_end = b"".join(markers.pieces[token_id] for token_id in prompt_ids[-_MARKER_TOKENS:]).rstrip()
        may_open = enforced and not under_way and not prompt_end.endswith(self._marker)
        self.margins = markers.openings if may_open else {}
        self._script: deque[int] = deque()  # Tokens that are written for the model.
        if may_open and markers.header:  # Its grammar begins after a first message.
            self._script += next(iter(markers.openings.values()), ())

    @property
    def under_way(self) -> bool:
        return self._parser.thinking

    def forced(self) -> int | None:
        """The next token of a marker that has been begun, or of the closing one once the budget is spent."""
        finishing_character = self._text.mid_character and self._left > -_CHARACTER_TOKENS
        if not self._script and self.under_way and self._left <= 0 and not finishing_character:
            self.cut_by_limit = self._limited
            # The header is left to a grammar, and once to a model that may want to call a tool instead.
            self._script += self._markers.closing + ([] if self._enforced or self._may_call else self._markers.header)
            self._may_call = False
        return self._script[0] if self._script else None

    def runs_into_answer(self, token_id: int) -> bool:
        """Whether a token would finish the closing marker and begin the answer, where no grammar could check it."""
        return bool((self._tail + self._markers.pieces[token_id]).partition(self._marker)[2].strip())

    def take(self, token_id: int) -> bool:
        """Notes a chosen token, and returns whether it is part of the reasoning or of its markers."""
        was_under_way, was_marker = self.under_way, bool(self._script) or token_id in self.margins
        if self._script:
            self._script.popleft()
        elif token_id in self.margins:
            self._script += self.margins[token_id][1:]
        self._parser.feed(self._text.push(token_id))
        self._left -= was_under_way
        self._tail = (self._tail + self._markers.pieces[token_id])[-len(self._marker) :]
        self.margins = self._markers.breaks if was_under_way and not self.under_way else {}
        return was_under_way or was_marker or self.under_way


def _budget(request: Request, takes_effort: bool) -> float:
    """An effort is a budget, unless the template takes it. No template takes `none`, so that always is one."""
    effort = request.reasoning_effort
    if request.thinking_budget is not None:
        return request.thinking_budget
    if effort is None or (takes_effort and effort != "none"):
        return math.inf
    return _EFFORT_BUDGETS.get(effort, math.inf)
