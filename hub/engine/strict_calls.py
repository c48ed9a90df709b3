"""Holds a call to its tool's schema from the moment that the model opens it. All other text is left free."""

import re
from collections.abc import Sequence

from hub.core.request import Tool
from hub.engine.grammar import Grammar
from hub.output import Dialect
from hub.output.formats import harmony
from hub.output.pieces import Pieces
from hub.output.tool_formats import BARE_CALL

_BARE_HEAD_BYTES = 512
"""How far into an answer a call without a marker has named its tool."""


class StrictCalls:
    """Follows the tokens of one answer, less its reasoning.

    Attributes:
        grammar: That of the call under way, if there is one.
    """

    def __init__(self, call: Grammar, tools: Sequence[Tool], pieces: Pieces, dialect: Dialect) -> None:
        self.grammar: Grammar | None = None
        self._call = call
        self._pieces = pieces
        self._form = dialect.call_format
        self._opening = self._form.opening.encode()
        # With no marker, only a tool's name tells a call from an answer in JSON.
        names = "|".join(re.escape(tool.name) for tool in tools)
        self._bare_head = re.compile(rf'\s*{BARE_CALL}\s*:\s*(?="(?:{names})")'.encode())
        self._text = b""
        self._may_open = True

    def opens_badly(self, token_id: int) -> bool:
        """Whether a token would finish the opening marker, and go on with what no call begins with."""
        start = self._start_of_call(self._text + self._pieces[token_id])
        return start is not None and self._call.after(start) is None

    def take(self, token_id: int) -> None:
        if self.grammar:
            self.grammar.take(token_id)
            if self._form.closing and self.grammar.complete:
                self.grammar = None
            return
        text = self._text + self._pieces[token_id]
        if (start := self._start_of_call(text)) is not None:
            self.grammar, self._text = self._call.after(start), b""
        elif not self._opening:
            self._text = text[:_BARE_HEAD_BYTES]
        else:
            self._text = text[-len(self._opening) :]
        if self._form is harmony.CALLS:  # Its marker is plain words, which count only in a message's header.
            bounds = {harmony.MESSAGE: False, harmony.START: True, harmony.CHANNEL: True}
            self._may_open = bounds.get(self._pieces[token_id].decode(errors="replace"), self._may_open)

    def _start_of_call(self, text: bytes) -> bytes | None:
        """What `text` holds of a call, as the grammar spells it, if it opens one."""
        if not self._opening:
            head = self._bare_head.match(text)
            return b'{"name": ' + text[head.end() :] if head else None
        _, opened, start = text.partition(self._opening)
        return start if opened and self._may_open else None
