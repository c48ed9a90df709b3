"""`lenshub transcribe` and `lenshub timeline`."""

import json
import re
from contextlib import closing, contextmanager

import pytest

from hub.cli import main
from hub.core.errors import OutOfMemory
from tests.real_models import SPEECH_MODEL, TEXT_MODEL
from tests.scripted import ScriptedBackend, scripted_service
from tests.speaking import ENGLISH, film, music, recording, sign


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    file = tmp_path_factory.mktemp("clip") / "zoo *1*.mp4"
    file.write_bytes(film([(0, sign("ONE")), (5, sign("TWO", "orange")), (12, sign("END"))], 15, [(6, ENGLISH[1])]))
    return str(file)


@pytest.fixture
def backend(monkeypatch, tmp_path):
    scripted = ScriptedBackend()

    @contextmanager
    def loaded_model(args):
        with closing(scripted_service(scripted, data_dir=tmp_path, speech_model=args.speech_model)) as service:
            yield service, service.spec(scripted.info.name)

    monkeypatch.setattr("hub.cli.timeline.loaded_model", loaded_model)
    return scripted


def describing(backend, *texts):
    for text in texts or ("A million <b>ants</b>.", "Two lions. They are", "A bus"):
        backend.say(text)


def test_transcribe_prints_json_and_writes_subtitles(clip, capsys, tmp_path):
    assert main(["transcribe", clip, "--speech-model", SPEECH_MODEL, "--json", "-o", str(tmp_path / "a.SRT")]) == 0
    (segment,) = json.loads(capsys.readouterr().out)
    assert segment == {"start": pytest.approx(6, abs=0.5), "end": pytest.approx(8.4, abs=0.7), "text": ENGLISH[1]}
    assert re.fullmatch(
        rf"1\n00:00:0\d,\d{{3}} --> 00:00:0\d,\d{{3}}\n{ENGLISH[1]}\n", (tmp_path / "a.SRT").read_text()
    )


def test_transcribe_says_when_nobody_speaks_and_refuses_an_unknown_ending(capsys, tmp_path):
    (file := tmp_path / "tune.wav").write_bytes(recording(music(3)))
    assert main(["transcribe", str(file)]) == 0
    assert tuple(capsys.readouterr()) == ("", "No speech was found in tune.wav.\n")
    assert main(["transcribe", str(file), "-o", str(tmp_path / "a.doc")]) == 1
    assert ".txt, .srt, .vtt" in capsys.readouterr().err


def test_a_timeline_has_a_line_a_scene_with_its_speech(clip, backend, capsys):
    describing(backend)
    assert main(["timeline", clip, "--speech-model", SPEECH_MODEL]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "0:00-0:05  A million <b>ants</b>.",
        f'0:05-0:12  Two lions.  Said: "{ENGLISH[1]}"',
        "0:12-0:15  A bus",
    ]


def test_find_matches_the_start_of_a_word_and_unheard_sound_is_said(clip, backend, capsys):
    describing(backend)
    assert main(["timeline", clip, "--speech-model", "none", "--find", "LION", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out) == [{"start": 5, "end": 12, "text": "Two lions.", "speech": ""}]
    assert "The sound was not heard" in printed.err


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("md", "## 0:00 to 0:05\n\nA million \\<b\\>ants\\</b\\>.\n"),
        ("vtt", "WEBVTT\n\n00:00:00.000 --> 00:00:05.000\nA million &lt;b&gt;ants&lt;/b&gt;.\n"),
    ],
)
def test_a_failure_keeps_the_scenes_before_it(clip, backend, capsys, tmp_path, ending, expected):
    describing(backend, "A million <b>ants</b>.", OutOfMemory("No room."))
    assert main(["timeline", clip, "--speech-model", "none", "-o", str(output := tmp_path / f"a.{ending}")]) == 1
    assert output.read_text().endswith(expected)
    assert "Stopped after 1 of 3 scenes.\nlenshub: No room." in capsys.readouterr().err


@pytest.mark.slow
def test_a_real_text_model_answers_from_a_clips_speech(clip, capsys):
    asked = ["chat", "-m", TEXT_MODEL, "--speech-model", SPEECH_MODEL, "--temperature", "0", "-n", "40", "--file", clip]
    assert main([*asked, "Which colour is the folder?"]) == 0
    printed = capsys.readouterr()
    assert "blue" in printed.out
    assert "without its picture" in printed.err
