"""Fitting a chat into a context by dropping its oldest turns. Importing it needs no torch."""

from bisect import bisect_left
from collections.abc import Callable

from hub.core.errors import PromptTooLong
from hub.core.events import Notice
from hub.core.messages import Message
from hub.core.request import Request

Messages = tuple[Message, ...]
ANSWER_ROOM = 512


def shortenings(messages: Messages) -> list[Messages]:
    """The chat whole, then with one turn fewer each time, down to its last. System messages always stay.

    A turn runs from a user's message to the next, so a tool call is never parted from its result.
    """
    starts = [i for i, message in enumerate(messages) if message.role == "user"][1:]
    return [messages, *((*(m for m in messages[:i] if m.role == "system"), *messages[i:]) for i in starts)]


def prompt_limit(request: Request, context_length: int) -> int:
    """The length to trim a prompt to, so that its answer has room."""
    return context_length - min(request.sampling.max_tokens or ANSWER_ROOM, context_length // 4)


def trim(messages: Messages, fits: Callable[[Messages], bool]) -> Messages:
    """The longest shortening that fits; the last turn alone if none does."""
    *longer, shortest = shortenings(messages)
    if longer and fits(messages):
        return messages
    return [*longer, shortest][bisect_left(longer, True, lo=min(1, len(longer)), key=fits)]


def trimmed_notice(dropped: int, context_length: int) -> Notice:
    """A `context_length` of 0 is unknown."""
    size = f" of {context_length:,} tokens" if context_length else ""
    what = "message was" if dropped == 1 else f"{dropped} messages were"
    return Notice(f"The chat outgrew the model's context{size}: the oldest {what} left out.")


def too_long(tokens: int, context_length: int, *, at_least: bool = False) -> PromptTooLong:
    return PromptTooLong(
        f"The prompt needs {'at least ' if at_least else ''}{tokens:,} tokens, and the model's context holds "
        f"{context_length:,} with the answer. Send less text, fewer pictures or frames, or a lower detail."
    )
