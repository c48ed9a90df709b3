"""Runs a chat template, and learns its habits by trying it. transformers is imported at the first use."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jinja2 import TemplateError

TemplateMessage = dict[str, Any]

PROBE = "lenshub probe"
REFUSALS = (TemplateError, TypeError, AttributeError)
"""What a template raises for a conversation that it was not written for."""


@dataclass(frozen=True)
class Renderer:
    """`tokens` are the tokenizer's named ones, such as `bos_token`."""

    source: str
    tokens: Mapping[str, Any]

    def render(
        self, turns: list[TemplateMessage], variables: Mapping[str, Any] | None = None, *, ask: bool = True
    ) -> str:
        """`ask` ends the text with the assistant's cue."""
        from hub.models.compat import render_jinja_template

        named = {**self.tokens, **(variables or {})}
        texts, _ = render_jinja_template([turns], chat_template=self.source, add_generation_prompt=ask, **named)
        return str(texts[0])

    def tried(self, *turns: TemplateMessage) -> str:
        """The text of a conversation, or none if it is refused."""
        with suppress(*REFUSALS):
            return self.render(list(turns))
        return ""

    def shows(self, *turns: TemplateMessage) -> bool:
        """Whether `PROBE` comes through as text: not refused, dropped, or printed as part of a list."""
        text = self.tried(*turns)
        return PROBE in text and not re.search(rf"""['"](?:text|thinking)['"]: ?['"]{PROBE}""", text)

    def takes_strings(self) -> bool:
        """Some templates take a string for a turn's content and some a list of parts, and none says which."""
        return self.shows({"role": "user", "content": PROBE})
