"""Times in an answer, and a transcript as a person corrects it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.core.messages import Audio, Segment, Transcript
from hub.media.spoken import timed_lines
from hub.ui.chat.corrections import corrected
from hub.ui.markdown import render_markdown
from hub.ui.seeking import with_time_links

TALK = Audio("talk.wav", "d", 0, 4000)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("From 1:56 to 2:06.", ["116", "126"]),
        ("After 2 minutes and 5 seconds, or 3 minutes.", ["125", "180"]),
        ("At **116.5 seconds**, or [1:02:03], or 9s.", ["116.5", "3723", "9"]),
        ("At 3:30 pm, 16:9, 2:00:00, `1:30`, 5 stars, the 90's and [1:30](http://a.example/1:30).", []),
        ("```\n0:05\n```", []),
    ],
)
def test_times_within_the_file_become_links_and_the_words_stay(text, seconds):
    html = render_markdown(text)
    linked = with_time_links(html, TALK)
    assert re.findall(r'data-seek="([^"]*)"', linked) == seconds
    assert linked.striptags() == html.striptags()


@given(
    st.lists(st.tuples(st.floats(0, 9000), st.from_regex(r"[a-z\[\]:0-9]+( [a-z<>]+)?", fullmatch=True)), max_size=8)
)
def test_a_transcript_that_is_saved_unchanged_is_the_same(said):
    transcript = Transcript(tuple(Segment(start, start + 2, text) for start, text in sorted(said)), "en", "whisper")
    assert (
        corrected(Audio("a", "d", 0, 9999, transcript=transcript), timed_lines(transcript)).segments
        == transcript.segments
    )


def test_lines_can_be_changed_broken_added_and_removed():
    audio = Audio("a", "d", 0, 99, transcript=Transcript((Segment(1.5, 3, "lunch code"), Segment(9, 10, "you"))))
    after = corrected(audio, "[0:01] launch\r\n code\n\n[0:09]\n[1:00] Added.")
    assert (after.segments, after.corrected) == ((Segment(1.5, 3, "launch code"), Segment(60, 61, "Added.")), True)
