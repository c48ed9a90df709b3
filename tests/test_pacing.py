from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.core.events import Finished, Progress, ReasoningDelta, TextDelta
from hub.core.pacing import QUIET_SECONDS, Pace

WORD, HEARTBEAT = TextDelta("word"), Progress("answer")


def dues(timed_events, seconds=1, **options):
    pace = Pace(seconds, clock=iter(moment for moment, _ in timed_events).__next__, **options)
    return [pace.due(event) for _, event in timed_events]


def test_the_first_of_each_kind_is_due_at_once():
    events = [Progress("queue"), Progress("media"), ReasoningDelta("hm"), WORD, Finished("stop", 1, 2)]
    assert all(dues([(0, event) for event in events]))


def test_a_burst_is_due_once_an_interval():
    assert dues([(moment, WORD) for moment in (0, 0.5, 0.9, 1, 1.9, 2)]) == [True, False, False, True, False, True]


def test_a_long_answer_is_due_less_often():
    timed = [(0, TextDelta("x" * 300)), (2, WORD), (3, WORD)]
    assert dues(timed, characters_per_second=100) == [True, False, True]


@pytest.mark.parametrize("flush", [True, False])
def test_a_heartbeat_is_early_only_for_words_that_were_held_back(flush):
    timed = [(0, HEARTBEAT), (0, WORD), (0.2, HEARTBEAT), (0.3, WORD), (0.5, HEARTBEAT), (0.7, HEARTBEAT)]
    assert dues(timed, flush_when_quiet=flush) == [True, True, False, False, flush, False]


def test_characters_of_several_tokens_do_not_pass_for_a_quiet_stream():
    assert sum(dues([(step / 100, (WORD, HEARTBEAT)[step % 2]) for step in range(90)])) == 2


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(st.floats(0, 0.3), st.sampled_from([WORD, HEARTBEAT]))))
def test_no_word_is_held_past_a_heartbeat_of_silence(steps):
    timed = list(zip(accumulate(gap for gap, _ in steps), (event for _, event in steps), strict=True))
    held = []
    for (moment, event), due in zip(timed, dues(timed), strict=True):
        held = [] if due else [*held, moment] if event is WORD else held
        assert not held or moment < held[-1] + QUIET_SECONDS
