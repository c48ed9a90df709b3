from dataclasses import replace

import pytest

from hub.core.messages import Audio, Image, Message, Segment, Transcript
from hub.media import read_file
from hub.media.spoken import in_words
from tests.media.files import SAMPLES


@pytest.mark.parametrize("question_first", [False, True])
def test_a_short_speech_and_the_question_come_after_the_frames(question_first):
    (clip,) = read_file(SAMPLES / "clean.mp4")
    clip = replace(clip, audio=Audio("clean.mp4", "digest", 0, 2, transcript=Transcript((Segment(0, 1, "Hello."),))))
    parts = ("What is said?", clip) if question_first else (clip, "What is said?")
    *frames, recalled, question = in_words(Message.of("user", *parts), "auto").parts
    assert any(isinstance(part, Image) for part in frames)
    assert recalled.text + question.text == '\nTranscript of the audio: "Hello."\n\nQuestion: What is said?'
