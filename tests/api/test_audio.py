"""Sound through OpenAI's own client, on real Whisper weights."""

import base64
import re

import openai
import pytest

from hub.core.errors import PromptTooLong
from hub.core.events import Notice
from tests.api.calls import SAMPLES, serve_api
from tests.real_models import SPEECH_MODEL
from tests.scripted import ScriptedBackend, scripted_service, spoken
from tests.speaking import ENGLISH, film, recording, sign, track

MP3 = ("memo.mp3", recording(track(9, [(5.5, ENGLISH[1])]), "mp3", "libmp3lame", 44100))


@pytest.fixture(scope="module")
def hearing(tmp_path_factory):
    backend = ScriptedBackend(vision=False)
    with serve_api(scripted_service(backend, data_dir=tmp_path_factory.mktemp("d"), speech_model=SPEECH_MODEL)) as api:
        yield api, backend


def test_a_transcription_in_each_format(hearing):
    def create(**options):
        return hearing[0].client.audio.transcriptions.create(**{"model": "whisper-1", "file": MP3} | options)

    assert create().text == create(model=SPEECH_MODEL, response_format="text", temperature=0).strip() == ENGLISH[1]
    assert re.fullmatch(rf"1\n00:00:05,\d+ --> 00:00:0[78],\d+\n{ENGLISH[1]}\n", create(response_format="srt"))
    assert create(response_format="vtt").startswith("WEBVTT\n\n00:00:05.")
    verbose = create(response_format="verbose_json", timestamp_granularities=["segment"], language="en")
    assert (verbose.language, round(verbose.duration), int(verbose.segments[0].start)) == ("en", 9, 5)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ({"model": "acme/other"}, 404, SPEECH_MODEL),
        ({"language": "xx"}, 400, "language 'xx'"),
        ({"prompt": "Names"}, 400, "prompt"),
        ({"timestamp_granularities": ["word", "segment"]}, 400, "timestamp_granularities"),
        ({"response_format": "diarized_json"}, 400, "response_format"),
        ({"file": ("a.png", (SAMPLES / "clean.png").read_bytes())}, 400, "a.png has no sound"),
        ({"file": ("a.wav", b"")}, 400, "a.wav is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_done_is_refused_by_name(hearing, options, status, words):
    with pytest.raises(openai.APIStatusError, match=words) as refusal:
        hearing[0].client.audio.transcriptions.create(**{"model": "whisper-1", "file": MP3} | options)
    assert refusal.value.status_code == status


def test_a_text_model_hears_input_audio(hearing):
    api, backend = hearing
    audio = {"type": "input_audio", "input_audio": {"data": base64.b64encode(MP3[1]).decode(), "format": "mp3"}}
    answer = api.ask([audio, {"type": "text", "text": "What is said?"}])
    assert f"[0:05] {ENGLISH[1]}" in spoken(backend.requests[-1].messages[-1])
    assert "notices" not in answer.model_extra


def test_an_answer_says_that_a_clips_sound_was_not_heard(start):
    api = start(ScriptedBackend(), speech_model="none")
    data = base64.b64encode(film([(0, sign("ONE"))], 4, [(1, ENGLISH[0])])).decode()
    content = [{"type": "video_url", "video_url": {"url": f"data:video/mp4;base64,{data}"}}]
    (notice,) = api.ask(content).notices
    assert "was not heard" in notice
    assert list(api.ask(content, stream=True))[-1].notices == [notice]


def test_a_refusal_after_a_notice_keeps_its_status(start):
    backend = ScriptedBackend()
    backend.say(Notice("Something was left out."), PromptTooLong("Too long."))
    with pytest.raises(openai.BadRequestError, match="Too long"):
        start(backend).ask(stream=True)
