"""Real Whisper weights behind the service."""

import threading
import tracemalloc
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from hub.core.errors import InvalidRequest, ModelError
from hub.core.generators import drain
from hub.media import ReadOptions, read_audio
from hub.service import OWNER
from hub.speech.whisper import Whisper
from tests.real_models import SPEECH_MODEL, TEXT_MODEL
from tests.scripted import ScriptedBackend, scripted_service
from tests.speaking import ENGLISH, GERMAN, RATE, music, recording, talk, track, voice, word_error_rate


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with closing(
        scripted_service(ScriptedBackend(), data_dir=tmp_path_factory.mktemp("d"), speech_model=SPEECH_MODEL)
    ) as it:
        yield it


@pytest.fixture
def windows_read(monkeypatch):
    counts, read = [], Whisper._read
    monkeypatch.setattr(
        Whisper, "_read", lambda self, windows, *rest: counts.append(len(windows)) or read(self, windows, *rest)
    )
    return counts


def heard(service, samples, **options):
    return drain(service.transcribe(OWNER, read_audio(recording(samples), options=ReadOptions(**options))))


def assert_says(transcript, said):
    assert word_error_rate(transcript.text, " ".join(sentence for _, sentence in said)) < 0.08
    assert [segment.start for segment in transcript.segments] == pytest.approx([start for start, _ in said], abs=0.7)
    ends = [start + len(voice(sentence)) / RATE for start, sentence in said]
    assert [segment.end for segment in transcript.segments] == pytest.approx(ends, abs=1.2)


def test_sentences_after_pauses_and_across_blocks_have_their_true_times(service):
    said = [(18, ENGLISH[1]), (28.5, ENGLISH[3]), (59.7, ENGLISH[6]), (92, ENGLISH[9])]
    threads = service.runner.call(torch.get_num_threads)
    transcript = heard(service, track(95, said))
    assert_says(transcript, said)
    assert (transcript.language, transcript.model) == ("en", "whisper-base")
    assert service.runner.call(torch.get_num_threads) == threads
    assert_says(heard(service, track(95, said), start=50, end=70), said[2:3])


@pytest.mark.parametrize("samples", [np.zeros(31 * RATE, np.float32), track(5), music(20), track(0.01)], ids=len)
def test_silence_and_music_give_no_words(service, samples, windows_read):
    assert heard(service, samples).segments == ()
    assert windows_read == []


@pytest.mark.slow
def test_the_language_is_detected_or_set(service):
    german = track(8, [(1, GERMAN)])
    assert (found := heard(service, german)).language == "de"
    assert "heute sehr schön" in found.text
    assert heard(service, german, language="German").text == found.text
    assert "heute" not in heard(service, german, language="en-US").text
    with pytest.raises(InvalidRequest, match="does not know the language 'klingon'"):
        heard(service, german, language="klingon")


@pytest.mark.slow
def test_a_stop_keeps_what_was_heard_and_content_is_heard_once(service, windows_read, monkeypatch):
    monkeypatch.setattr("hub.service.speech.BATCH", 1)
    said = talk(70)
    audio = read_audio(recording(track(70, said)), "talk.wav")
    with closing(service.transcribe(OWNER, audio)) as work:
        next(progress for progress in work if progress.stage == "speech" and progress.done > 20)
    assert windows_read == [1]

    results = []
    others = [threading.Thread(target=lambda: results.append(drain(service.transcribe(OWNER, audio)))) for _ in "ab"]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, others))
    assert_says(results[0], said)
    assert results[1] is results[0] is drain(service.transcribe(OWNER, replace(audio, name="copy.wav", decode=None)))
    assert windows_read == [1, 1, 1]


@pytest.mark.slow
def test_a_sentence_that_is_said_again_and_again_is_heard_as_often(service):
    said = [(1 + 3.5 * index, ENGLISH[1]) for index in range(12)]
    assert_says(heard(service, track(45, said)), said)


@pytest.mark.slow
def test_two_hours_take_no_more_memory_than_two_minutes(service, tmp_path):
    def peak(minutes):
        samples = np.zeros(minutes * 60 * RATE, np.float32)
        samples[-5 * RATE :] = track(5, [(1, ENGLISH[1])])
        (file := tmp_path / "long.flac").write_bytes(recording(samples, "flac", "flac"))
        tracemalloc.start()
        try:
            assert_says(drain(service.transcribe(OWNER, read_audio(file))), [(minutes * 60 - 4, ENGLISH[1])])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(120) < 1.5 * peak(2)


def test_another_kind_of_model_is_refused_by_name(tmp_path):
    with (
        closing(scripted_service(ScriptedBackend(), data_dir=tmp_path, speech_model=TEXT_MODEL)) as service,
        pytest.raises(ModelError, match="is not a Whisper model"),
    ):
        heard(service, track(5, [(1, ENGLISH[0])]))
