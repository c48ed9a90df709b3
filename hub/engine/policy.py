"""Whose turn it is: the scheduler's policy, with no thread and no clock.

A step of prefill can take seconds and a token milliseconds, so turns are fair in time, not in number. Every sequence
has a `due` time on a virtual clock. The earliest goes next, and the seconds that it took move it back. A newcomer
is due now, which is before one that has just had a long step. This is start-time fair queueing.

Among batched requests only the total counts. Their prompts go first, one at a time, so that more decode in each step.
"""

from hub.engine.sequence import Sequence


def count_active(sequences: list[Sequence], most: int, memory_bytes: int) -> int:
    """How many of the sequences, oldest first, may advance together. The oldest always may, however large it is."""
    held = 0
    for count, sequence in enumerate(sequences[:most]):
        held += sequence.memory_bytes
        if count and held > memory_bytes:
            return count
    return min(most, len(sequences))


def next_turn(active: list[Sequence]) -> list[Sequence]:
    """The sequence that is due first; if it is decoding, all that decode on its engine ride along after it."""
    reading = next((s for s in active if s.request.batched and s.stage != "decode"), None)
    eligible = [s for s in active if reading in (None, s) or not s.request.batched]
    first = min(eligible, key=lambda sequence: sequence.due)
    if first.stage != "decode":
        return [first]
    return [first, *(s for s in active if s is not first and s.engine is first.engine and s.stage == "decode")]
