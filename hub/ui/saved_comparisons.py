"""A comparison is saved as two ordinary chats, whose ids differ in their last letter."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from hub.chats import Answer, Conversation, Node, Setup
from hub.chats.conversation import new_id
from hub.chats.store import ChatSummary
from hub.core.errors import InvalidRequest
from hub.core.messages import Message
from hub.service import Caller, Service
from hub.ui.comparison import Round, Side

Pair = tuple[Conversation, Conversation]

LISTED = 10
_SUFFIXES = ("-a", "-b")
_UNANSWERED = "This side did not take the message."


def new_pair(*, sealed: bool = False) -> Pair:
    stem = new_id()
    return Conversation(stem + _SUFFIXES[0], sealed=sealed), Conversation(stem + _SUFFIXES[1], sealed=sealed)


def comparison_id(chat_id: str) -> str:
    return chat_id[:-2]


def latest(service: Service, caller: Caller) -> list[ChatSummary]:
    sides = (chat for chat in service.chats.search(caller) if chat.id.endswith(_SUFFIXES))
    pairs = {comparison_id(chat.id): replace(chat, title=chat.title.split(": ", 1)[-1]) for chat in sides}
    return [replace(chat, id=stem) for stem, chat in pairs.items()][:LISTED]


def open_pair(service: Service, caller: Caller, stem: str) -> Pair:
    """A side that is gone is empty. With both gone it is a new comparison, since the id may be anyone's."""

    def side(suffix: str) -> Conversation:
        with suppress(InvalidRequest):
            return service.chats.open_sealed(caller, stem + suffix) or service.chats.open(caller, stem + suffix)
        return Conversation(stem + suffix)

    first, second = map(side, _SUFFIXES)
    return (first, second) if first.nodes or second.nodes else new_pair()


def rounds_of(service: Service, caller: Caller, chats: Pair) -> Iterator[Round]:
    replies = [{asked.id: reply for asked, reply in pairwise(chat.path) if reply.answer} for chat in chats]
    questions = {asked: chat.nodes[asked] for chat, own in zip(chats, replies, strict=True) for asked in own}
    for question in sorted(questions.values(), key=lambda node: node.chosen):
        sides = [_side(service, chat, own.get(question.id)) for chat, own in zip(chats, replies, strict=True)]
        yield Round(service, caller, question.message, sides)


def _side(service: Service, chat: Conversation, reply: Node | None) -> Side:
    answer = reply.answer if reply and reply.answer else Answer(chat.setup or Setup(model=""), "failed", _UNANSWERED)
    spec = service.spec(answer.setup.model, answer.setup.quant)
    return Side(chat, spec, answer.setup, reply or Node("", None, Message("assistant", ()), answer))
