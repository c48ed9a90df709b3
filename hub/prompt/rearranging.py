"""A conversation rearranged for a chat template that would refuse it, or drop part of it."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile

from hub.core.messages import Message, Part, Reasoning, Text, ToolCall, ToolResult

Rearrangement = Callable[[Sequence[Message]], list[Message]]


def gather_system(messages: Sequence[Message]) -> list[Message]:
    """All system messages as one, at the start."""
    system = [(Text("\n\n"), *message.parts) for message in messages if message.role == "system"]
    rest = [message for message in messages if message.role != "system"]
    return [Message("system", tuple(part for parts in system for part in parts)[1:]), *rest] if system else rest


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
    for message in messages:
        if joined and joined[-1].role == message.role == "user":
            joined[-1] = Message.of("user", *joined[-1].parts, "\n\n", *message.parts)
        else:
            joined.append(message)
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
    arranged: list[Message] = []
    while messages:
        message = messages[0]
        results = list(takewhile(lambda later: later.role == "tool", messages[1:]))
        arranged += _in_pairs(message, results)
        messages = messages[1 + len(results) :]
    return arranged


def _in_pairs(message: Message, results: list[Message]) -> Iterator[Message]:
    calls = _calls(message)
    words: list[Part] = [part for part in message.parts if not isinstance(part, ToolCall)]
    for call in calls[:-1]:
        yield Message(message.role, (*words, call))
        yield from (result for result in results if _call_id(result) == call.id)
        words, results = [], [result for result in results if _call_id(result) != call.id]
    yield Message(message.role, (*words, *calls[-1:]))
    yield from results


def _calls(message: Message) -> list[ToolCall]:
    return [part for part in message.parts if isinstance(part, ToolCall)]


def _call_id(result: Message) -> str:
    return next((part.call_id for part in result.parts if isinstance(part, ToolResult)), "")
