"""A conversation rearranged for a chat template that would refuse it, or drop part of it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from hub.core.messages import Message, Part, Text, ToolCall, ToolResult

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
    calls = [part for part in message.parts if isinstance(part, ToolCall)]
    words: list[Part] = [part for part in message.parts if not isinstance(part, ToolCall)]
    for call in calls[:-1]:
        yield Message(message.role, (*words, call))
        yield from (result for result in results if _answers(result, call))
        words, results = [], [result for result in results if not _answers(result, call)]
    yield Message(message.role, (*words, *calls[-1:]))
    yield from results


def _answers(result: Message, call: ToolCall) -> bool:
    return any(isinstance(part, ToolResult) and part.call_id == call.id for part in result.parts)
