"""A conversation rearranged for a chat template that would refuse it, or drop part of it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from hub.core.messages import Message, Part, Reasoning, Role, Text, ToolCall, ToolResult

Rearrangement = Callable[[Sequence[Message]], list[Message]]


def gather_system(messages: Sequence[Message]) -> list[Message]:
    """All system messages as one, at the start."""
    system = [message for message in messages if message.role == "system"]
    rest = [message for message in messages if message.role != "system"]
    return [_as_one("system", system), *rest] if system else rest


def fold_system(messages: Sequence[Message]) -> list[Message]:
    """All system messages at the start of the user's first turn."""
    gathered = gather_system(messages)
    if not gathered or gathered[0].role != "system":
        return gathered
    system, *rest = gathered
    if rest and rest[0].role == "user":
        return [Message.of("user", *system.parts, "\n\n", *rest[0].parts), *rest[1:]]
    return [Message("user", system.parts), *rest]


def join_questions(messages: Sequence[Message]) -> list[Message]:
    """The user's messages in a row as one. They come of an answer that was stopped before its first word."""
    joined: list[Message] = []
    for asks, run in groupby(messages, key=lambda message: message.role == "user"):
        neighbours = list(run)
        joined += [_as_one("user", neighbours)] if asks else neighbours
    return joined


def order_results(messages: Sequence[Message]) -> list[Message]:
    """Results in the order of their calls. Most templates write no ids, so only the order pairs them."""
    ordered: list[Message] = []
    for are_results, run in groupby(messages, key=lambda message: message.role == "tool"):
        calls = _calls(ordered[-1]) if are_results and ordered else []
        places = {call.id: place for place, call in enumerate(calls)}
        ordered += sorted(run, key=lambda message: places.get(_call_id(message), len(calls)))
    return ordered


def shorten_ids(messages: Sequence[Message]) -> list[Message]:
    """Each call's id as nine letters and digits, which Mistral's templates insist on."""

    def short(call_id: str) -> str:
        fits = len(call_id) == 9 and call_id.isalnum()
        return call_id if fits else hashlib.sha256(call_id.encode()).hexdigest()[:9]

    def shortened(part: Part) -> Part:
        if isinstance(part, ToolCall):
            return replace(part, id=short(part.id))
        return replace(part, call_id=short(part.call_id)) if isinstance(part, ToolResult) else part

    return [Message(message.role, tuple(map(shortened, message.parts))) for message in messages]


def answer_results(messages: Sequence[Message]) -> list[Message]:
    """An answer between a result and the user's next message, where roles must alternate."""
    answered: list[Message] = []
    for message in messages:
        if message.role == "user" and answered and answered[-1].role == "tool":
            answered.append(Message.of("assistant", "..."))
        answered.append(message)
    return answered


def defer_words(messages: Sequence[Message]) -> list[Message]:
    """What was said beside a call, said after its results instead. While they are the last word, it is reasoning."""
    last_word = max((index for index, m in enumerate(messages) if m.role != "tool" and not _calls(m)), default=-1)
    arranged: list[Message] = []
    deferred: list[str] = []
    for index, message in enumerate(messages):
        parts = message.parts
        if _calls(message) and message.text:
            parts = tuple(part for part in parts if not isinstance(part, Text))
            if index < last_word:
                deferred.append(message.text)
            else:
                parts += (Reasoning("\n\n" * any(isinstance(part, Reasoning) for part in parts) + message.text),)
        elif deferred and message.role != "tool" and not _calls(message):
            words, deferred = "\n\n".join(deferred), []
            if message.role == "assistant":
                parts = (Text(words + "\n\n"), *parts)
            else:
                arranged.append(Message.of("assistant", words))
        arranged.append(Message(message.role, parts))
    return arranged


def one_call_a_turn(messages: Sequence[Message]) -> list[Message]:
    """Each tool call in a turn of its own, followed by its result."""
    starts = [index for index, message in enumerate(messages) if not index or message.role != "tool"]
    turns = (messages[start:stop] for start, stop in pairwise([*starts, len(messages)]))
    return [paired for turn in turns for paired in _in_pairs(turn[0], turn[1:])]


def _in_pairs(message: Message, results: Sequence[Message]) -> Iterator[Message]:
    calls = _calls(message)
    words: list[Part] = [part for part in message.parts if not isinstance(part, ToolCall)]
    answering: dict[str, list[Message]] = {call.id: [] for call in calls[:-1]}
    rest: list[Message] = []
    for result in results:
        answering.get(_call_id(result), rest).append(result)
    for call in calls[:-1]:
        yield Message(message.role, (*words, call))
        yield from answering.pop(call.id, ())
        words = []
    yield Message(message.role, (*words, *calls[-1:]))
    yield from rest


def _as_one(role: Role, messages: Iterable[Message]) -> Message:
    return Message(role, tuple(part for message in messages for part in (Text("\n\n"), *message.parts))[1:])


def _calls(message: Message) -> list[ToolCall]:
    return [part for part in message.parts if isinstance(part, ToolCall)]


def _call_id(result: Message) -> str:
    return next((part.call_id for part in result.parts if isinstance(part, ToolResult)), "")
