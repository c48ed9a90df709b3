"""What the model saw: its prompt and pictures, and how sure it was of each token."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hub.core.errors import InvalidRequest
from hub.core.events import Token
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.session import Session
from hub.ui.views import render

_REPEATED_TAG = re.compile(r"(<[^<>\s]{1,40}>)\1{3,}")


@dataclass(frozen=True)
class Span:
    """Whole characters of an answer: one token, or the few that share a character. `probability` is of them all."""

    text: str
    probability: float
    alternatives: tuple[tuple[str, float], ...]


def inspect(session: Session, draft: Draft) -> Iterator[Change]:
    node = session.chat.node(draft.target)
    if node.answer is None:
        raise InvalidRequest("Only an answer can be inspected.")
    prompted = session.chat.prompt_of(node.id)
    dialog = render(
        "chat/inspection.html",
        answer=node.answer,
        prompted=prompted,
        prompt_runs=runs(prompted.text if prompted else ""),
        sounds=[audio for message in session.chat.messages_before(node.id) for audio in message.sounds],
        spans=list(spans(node.answer.tokens)),
    )
    yield Change(("problem",), {"dialog": dialog})


def spans(tokens: Iterable[Token]) -> Iterator[Span]:
    """The tokens that have a probability, joined so that no span holds part of a character."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text, logprob = "", 0.0
    held: list[Token] = []
    for token in tokens:
        if token.logprob is None:
            continue
        held.append(token)
        text, logprob = text + decoder.decode(token.piece), logprob + token.logprob
        if not decoder.getstate()[0]:
            yield Span(text, math.exp(logprob), tuple(map(_alternative, held[0].alternatives)))
            text, logprob, held = "", 0.0, []


def runs(prompt: str) -> Iterator[tuple[str, int]]:
    """The prompt in pieces, each with how often it repeats: a picture is hundreds of one placeholder."""
    position = 0
    for run in _REPEATED_TAG.finditer(prompt):
        yield prompt[position : run.start()], 1
        yield run[1], len(run[0]) // len(run[1])
        position = run.end()
    yield prompt[position:], 1


def _alternative(token: Token) -> tuple[str, float]:
    return token.piece.decode(errors="backslashreplace"), math.exp(token.logprob or 0.0)
