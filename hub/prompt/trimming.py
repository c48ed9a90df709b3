"""Fitting a chat into a context by dropping its oldest turns. Importing it needs no torch."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate

from hub.core.errors import PromptTooLong
from hub.core.events import Notice
from hub.core.messages import Message
from hub.core.request import Request

Messages = tuple[Message, ...]
ANSWER_ROOM = 512
_MESSAGE_BYTES, _MEDIA_BYTES = 20, 1000


def turn_starts(messages: Messages) -> list[int]:
    """Where a chat may be cut, from 0. A turn runs from a user's message to the next, so a call keeps its result."""
    return [0, *[index for index, message in enumerate(messages) if message.role == "user"][1:]]


def kept_from(messages: Messages, start: int) -> Messages:
    """System messages always stay."""
    return (*(message for message in messages[:start] if message.role == "system"), *messages[start:])


def prompt_limit(request: Request, context_length: int) -> int:
    """The length to trim a prompt to, so that its answer has room."""
    return context_length - min(request.sampling.max_tokens or ANSWER_ROOM, context_length // 4)


def trim(messages: Messages, fits: Callable[[Messages], bool]) -> Messages:
    """The chat if it fits. Otherwise at least about half of the latest turns that would, or else the last alone.

    Cutting just enough would move the cut on every turn, and no prompt would begin like the one before. So it falls
    on a round distance from the chat's start, where the next few turns will put it too.
    """
    starts = turn_starts(messages)
    if len(starts) == 1 or fits(messages):
        return messages
    least = bisect_left(starts, True, 1, len(starts) - 1, key=lambda start: fits(kept_from(messages, start)))
    distances = list(accumulate(map(_bulk, messages), initial=0))
    cut = distances[starts[least]]
    step = 1 << max(0, (distances[-1] - cut).bit_length() - 2)
    roundest = bisect_left(starts, cut + -cut % step, least, len(starts) - 1, key=distances.__getitem__)
    return kept_from(messages, starts[roundest])


def _bulk(message: Message) -> int:
    """A measure of a message that is quick, and never changes: about its tokens in bytes of text."""
    texts = (getattr(part, "text", "") for part in message.parts)
    return (
        _MESSAGE_BYTES + _MEDIA_BYTES * len(message.media) + sum(len(text.encode(errors="replace")) for text in texts)
    )


def trimmed_notice(dropped: int, context_length: int) -> Notice:
    """A `context_length` of 0 is unknown."""
    size = f" of {context_length:,} tokens" if context_length else ""
    what = "message was" if dropped == 1 else f"{dropped} messages were"
    return Notice(f"The chat outgrew the model's context{size}: the oldest {what} left out.")


def too_long(tokens: int, context_length: int, *, at_least: bool = False) -> PromptTooLong:
    return PromptTooLong(
        f"The prompt needs {'at least ' if at_least else ''}{tokens:,} tokens, and the model's context holds "
        f"{context_length:,} with the answer. Send less text, fewer pictures or frames, or a lower detail.",
        None if at_least else tokens,
    )
