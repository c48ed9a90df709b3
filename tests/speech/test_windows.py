"""Packing utterances, and giving words their true times, with no model."""

from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hub.core.messages import Segment
from hub.speech.alignment import rising_path
from hub.speech.windows import WINDOW_SECONDS, SpeechWindow, Utterance, Word, pack

RATE = 16_000


def utterance(start, seconds):
    return Utterance(start, np.broadcast_to(np.float32(0), round(seconds * RATE)))


def test_a_sentence_that_runs_over_a_long_pause_is_cut_there():
    window = SpeechWindow((utterance(10, 2), utterance(100, 4)))
    words = [Word(" The", 0.3), Word(" code", 1), Word(" is", 2.5), Word(" red.", 3.2), Word(" Go.", 5.2)]
    assert window.segments(words) == [
        Segment(10, 12, "The code"),
        Segment(100, 103, "is red."),
        Segment(103, 104, "Go."),
    ]
    assert window.is_covered(words)
    assert not window.is_covered(words[:2])


def test_a_sentence_that_is_placed_a_moment_early_still_follows_its_pause():
    window = SpeechWindow((utterance(10, 2), utterance(100, 2)))
    words = [Word(" Look", 0.3), Word(" out.", 1.8), Word(" Go", 1.9), Word(" on.", 3)]
    assert window.segments(words) == [Segment(10, 12, "Look out."), Segment(100, 102, "Go on.")]


@given(st.lists(st.tuples(st.floats(0, 50), st.floats(0.3, 29)), min_size=1, max_size=12), st.randoms())
def test_every_word_is_kept_in_order_and_within_speech(shape, rng):
    utterances, now = [], 0
    for pause, seconds in shape:
        utterances.append(utterance(now + pause, seconds))
        now = utterances[-1].end
    windows = pack(utterances)
    assert [each for window in windows for each in window.utterances] == utterances
    for window in windows:
        assert window.seconds <= WINDOW_SECONDS + 0.21
        moments = sorted(rng.uniform(0, window.seconds) for _ in range(20))
        words = [Word(f" w{index}{rng.choice(['', '', ',', '.'])}", moment) for index, moment in enumerate(moments)]
        segments = window.segments(words)
        assert " ".join(segment.text for segment in segments) == "".join(word.text for word in words).strip()
        assert all(a.start <= a.end <= b.start for a, b in pairwise(segments))
        assert all(any(u.start - 0.01 <= s.start <= u.end + 0.01 for u in window.utterances) for s in segments)


@pytest.mark.parametrize("seed", range(10))
def test_the_rising_path_is_the_best_of_all(seed):
    weights = torch.rand(4, 6, generator=torch.Generator().manual_seed(seed))
    best = max(combinations_with_replacement(range(6), 4), key=lambda path: weights[range(4), path].sum())
    assert rising_path(weights) == list(best)
