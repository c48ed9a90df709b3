"""A blind comparison: which model gets which side, and how much of a turn is shown before the vote."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from hub.chats import Node, Setup
from hub.core.errors import InvalidRequest
from hub.core.events import Progress, Stage
from hub.core.messages import Message
from hub.ui.compare_form import Contender
from hub.ui.comparison import Round
from hub.ui.saved_comparisons import Pair


@dataclass(frozen=True)
class MaskedAnswer:
    """`node` has nothing but the answer's words. `progress` is the same for both sides."""

    node: Node | None
    progress: Progress | None
    cut_short: bool


def dealt(setups: Sequence[Setup], chats: Pair, question: Message) -> list[Setup]:
    """In the order of the sides: by lot at first, and from then on as before."""
    chosen = [Contender.of(setup) for setup in setups]
    if before := [Contender.of(chat.setup) for chat in chats if chat.setup]:
        if sorted(before) != sorted(chosen):
            raise InvalidRequest("The models of a blind comparison cannot change. Vote, or show the names, first.")
        return [setups[chosen.index(contender)] for contender in before]
    if chosen[0] == chosen[1]:
        raise InvalidRequest("Both sides are the same, so a vote would tell nothing. Change one, or untick Blind.")
    if chosen[0]._replace(detail=chosen[1].detail) == chosen[1] and not question.media:
        raise InvalidRequest("The sides differ only in how they see pictures. Attach one, or untick Blind.")
    return secrets.SystemRandom().sample(list(setups), len(setups))


def can_be_judged(turn: Round) -> bool:
    """An error would name its model. A Stop while one is ahead would tell the faster, and hand it the vote."""
    answers = [(side.node.answer, len(side.node.message.text)) for side in turn.sides if side.node and side.spoke]
    longest = max((length for _, length in answers), default=0)
    return len(answers) == len(turn.sides) and all(
        answer and not answer.error and (answer.finished or length == longest) for answer, length in answers
    )


def masked(turn: Round) -> list[MaskedAnswer]:
    """Speed tells a small model from a large one, so neither answer is shown further than the slower has got."""
    nodes = [side.node for side in turn.sides]
    writing = [node for node in nodes if not (node and node.answer and node.answer.state != "streaming")]
    shown = min((len(node.message.text) if node else 0 for node in writing), default=None)
    progress = _least_progress(turn) if writing else None
    return [
        MaskedAnswer(_words(node, shown), progress, cut_short=not writing and node is not None and not _is_whole(node))
        for node in nodes
    ]


def _least_progress(turn: Round) -> Progress | None:
    """Whichever side it is on: that of side A would tell whether A is the model that was in memory already."""
    waits = (side.progress for side in turn.sides if side.progress)
    return min(waits, key=lambda wait: (get_args(Stage).index(wait.stage), wait.done, wait.total), default=None)


def _words(node: Node | None, length: int | None) -> Node | None:
    if node is None or length == 0:
        return None
    return replace(node, message=Message.of("assistant", node.message.text[:length]))


def _is_whole(node: Node) -> bool:
    return node.answer is not None and node.answer.is_whole
