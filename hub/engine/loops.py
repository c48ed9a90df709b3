"""Getting a model out of a loop inside enforced JSON, which it would otherwise never close."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor

from hub.output.pieces import Pieces

CLOSERS = '"]},'
LONGEST_PERIOD = 64
LOOP_TOKENS = (12, 512)
"""A repetition is a loop once it has taken as many tokens as the answer has left, within these bounds."""
MOST_DIGITS = 24


class LoopBreaker:
    """Closes the string, number or array that repeats, and from then on every array and object that may end.

    Data repeats too, so nothing is touched until the repetition could not end in time. `closers` has the id
    of each of `CLOSERS`.
    """

    def __init__(self, pieces: Pieces, closers: Mapping[str, int], max_tokens: int) -> None:
        self.broke = False
        self._pieces = pieces
        self._closers = closers
        self._left = max_tokens
        self._digits = 0
        self._recent = np.full(LONGEST_PERIOD, -1)
        self._runs = np.zeros(LONGEST_PERIOD, int)  # For each period, how many tokens have repeated at it.

    def steer(self, token_id: int, scores: Tensor) -> int:
        """The model's choice, or a closer in its place. `scores` are infinite where the grammar forbids."""
        allowed = {sign for sign, closer in self._closers.items() if scores[closer].isfinite()}
        in_string = {"]", "}"} <= allowed
        piece = self._pieces[token_id]
        if self._looping() or (not in_string and self._digits >= MOST_DIGITS):
            wanted = '"' if in_string else ']},"'
        elif self.broke and (b'"' if in_string else b",") in piece:
            wanted = '"' if in_string else "]}"
        else:
            return token_id
        closer = next((self._closers[sign] for sign in wanted if sign in allowed), token_id)
        self.broke = self.broke or closer != token_id
        return closer

    def take(self, token_id: int) -> None:
        piece = self._pieces[token_id]
        self._left -= 1
        self._digits = self._digits + len(piece) if piece.isdigit() else 0
        self._runs = np.where(self._recent == token_id, self._runs + 1, 0)
        self._recent = np.concatenate([[token_id], self._recent[:-1]])

    def _looping(self) -> bool:
        least, most = LOOP_TOKENS
        three_turns = self._runs >= 2 * np.arange(1, LONGEST_PERIOD + 1)
        return bool((three_turns & (self._runs >= min(max(self._left, least), most))).any())
