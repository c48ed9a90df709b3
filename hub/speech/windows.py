"""Utterances packed into the windows that Whisper takes, and the words heard there put back at their true times."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from hub.core.messages import Segment
from hub.media.sound import RATE

WINDOW_SECONDS = 30.0
JOINT_SECONDS = 0.2
"""The silence between two utterances of a window, however long it really was."""
PAUSE_SECONDS = 1.0
"""A real silence of this length ends a segment, even within a sentence."""
SHORTEST_SECONDS, CLAUSE_SECONDS, LONGEST_SECONDS = 1.0, 6.0, 12.0

_TAIL_SECONDS = 0.5
_SENTENCE_END = re.compile(r"""[.!?…。！？؟।]["'”’»)]*$""")
_CLAUSE_END = re.compile(r"[,;:，、；،]$")


@dataclass(frozen=True)
class Utterance:
    """Speech without a pause, which begins `start` seconds into its file."""

    start: float
    samples: np.ndarray = field(repr=False, compare=False)

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE

    @property
    def end(self) -> float:
        return self.start + self.seconds


@dataclass(frozen=True)
class Word:
    """`text` has the space before it, if any. `seconds` count from the start of its window."""

    text: str
    seconds: float


@dataclass(frozen=True)
class SpeechWindow:
    utterances: tuple[Utterance, ...]

    @property
    def seconds(self) -> float:
        return self._offsets[-1]

    @property
    def samples(self) -> np.ndarray:
        joint = np.zeros(round(JOINT_SECONDS * RATE), np.float32)
        return np.concatenate([piece for utterance in self.utterances for piece in (utterance.samples, joint)])

    def halves(self) -> list["SpeechWindow"]:
        middle = len(self.utterances) // 2
        return [SpeechWindow(self.utterances[:middle]), SpeechWindow(self.utterances[middle:])]

    def is_covered(self, words: Iterable[Word]) -> bool:
        """Whisper sometimes skips a sentence. Only a short utterance may be a cough."""
        heard = {place for place, _ in self._locate(words)}
        return all(place in heard or utterance.seconds < 1.2 for place, utterance in enumerate(self.utterances))

    def segments(self, words: Sequence[Word]) -> list[Segment]:
        """Sentences, cut further at pauses and where they run long."""
        located = list(self._locate(words))
        firsts = [index == 0 or place != located[index - 1][0] for index, (place, _) in enumerate(located)]
        starts = [
            self.utterances[place].start if first else time
            for (place, time), first in zip(located, firsts, strict=True)
        ]
        segments, began = [], 0
        for index, (place, _) in enumerate(located):
            last = index + 1 == len(words)
            end = self.utterances[place].end if last or firsts[index + 1] else starts[index + 1]
            if last or starts[index + 1] - end >= PAUSE_SECONDS or _ends_at(words[index], end - starts[began]):
                text = "".join(word.text for word in words[began : index + 1]).strip()
                segments.append(Segment(round(starts[began], 2), round(end, 2), text))
                began = index + 1
        return [segment for segment in segments if any(map(str.isalnum, segment.text))]

    @property
    def _offsets(self) -> list[float]:
        return list(accumulate((utterance.seconds + JOINT_SECONDS for utterance in self.utterances), initial=0.0))

    def _locate(self, words: Iterable[Word]) -> Iterator[tuple[int, float]]:
        """Which utterance each word belongs to, and its true time.

        One in a joint is about to be said, and so is one that follows a stop in the last moments before that.
        """
        offsets, place, before = self._offsets, 0, ""
        for word in words:
            ahead = JOINT_SECONDS + (_TAIL_SECONDS if _SENTENCE_END.search(before) or _CLAUSE_END.search(before) else 0)
            place = max(place, min(bisect_right(offsets, word.seconds + ahead), len(self.utterances)) - 1)
            utterance, before = self.utterances[place], word.text
            yield place, float(np.clip(utterance.start + word.seconds - offsets[place], utterance.start, utterance.end))


def pack(utterances: Iterable[Utterance]) -> list[SpeechWindow]:
    windows: list[SpeechWindow] = []
    for utterance in utterances:
        if windows and windows[-1].seconds + utterance.seconds <= WINDOW_SECONDS:
            windows[-1] = SpeechWindow((*windows[-1].utterances, utterance))
        else:
            windows.append(SpeechWindow((utterance,)))
    return windows


def _ends_at(word: Word, seconds: float) -> bool:
    if _SENTENCE_END.search(word.text):
        return seconds >= SHORTEST_SECONDS
    return seconds >= (CLAUSE_SECONDS if _CLAUSE_END.search(word.text) else LONGEST_SECONDS)
