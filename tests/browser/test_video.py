"""Sound, timelines and the live view, in Chromium. Its fake camera and microphone play files."""

import json
import re
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import hub
from hub.core.settings import VisitorLimits
from tests.browser.chatting import Chat, download
from tests.media.files import encoded
from tests.real_models import SPEECH_MODEL
from tests.scripted import Gate, ScriptedBackend, spoken
from tests.speaking import ENGLISH, film, grainy, recording, sign, talk, track

EXAMPLES = Path(hub.__file__).parent / "ui/chat/examples"
SCENES = [(0, sign("ONE")), (5, sign("TWO", "orange")), (12, sign("END"))]


def written(folder, name, data):
    (folder / name).write_bytes(data)
    return folder / name


def plays_at(player, low, high):
    playing = "([v, low, high]) => v.readyState > 1 && !v.paused && low <= v.currentTime && v.currentTime < high"
    player.page.wait_for_function(playing, arg=[player.locator("video").element_handle(), low, high])


def make_timeline(page, file):
    tab = page.locator("#video-tab")
    tab.locator("input[type=file]").set_input_files(file)
    expect(tab.locator("#video-file .file-preview")).to_be_visible()
    tab.get_by_role("button", name="Make a timeline").click()
    return tab


def camera_file(folder, texts, seconds):
    rng, file = np.random.default_rng(0), folder / "camera.y4m"
    with av.open(file, "w") as container:
        stream = container.add_stream("rawvideo", rate=5, width=640, height=480, pix_fmt="yuv420p")
        for text in texts:
            for _ in range(5 * seconds):
                container.mux(stream.encode(av.VideoFrame.from_image(grainy(sign(text, "silver", (640, 480)), 8, rng))))
    return f"--use-file-for-fake-video-capture={file}"


@pytest.mark.slow
def test_a_transcript_shows_is_corrected_is_saved_and_seeks(visit, scripted_app, tmp_path):
    backend = ScriptedBackend()
    app = scripted_app(backend, speech_model=SPEECH_MODEL)
    chat = Chat(visit(app.url))
    chat.attach(written(tmp_path, "zoo #1.mp4", film(SCENES, 15, [(6, ENGLISH[1])])))
    expect(chat.attached.locator(".speech")).to_have_text(f"0:05{ENGLISH[1]}")

    def correct(text):
        chat.button("Correct").click()
        chat.dialog.get_by_label("Transcript").fill(text)
        chat.button("Save").click()
        expect(chat.tab.locator(".speech")).to_contain_text(text.partition(" ")[2])

    chat.button("Correct").click()
    chat.dialog.get_by_label("Transcript").fill("[0:05] Half a")
    chat.page.reload()
    chat.button("Correct").click()
    expect(chat.dialog.get_by_label("Transcript")).to_have_value("[0:05] Half a")
    chat.page.keyboard.press("Escape")

    correct("[0:05] Bring the <b>red</b> folder.")
    chat.page.reload()
    expect(chat.attached.locator(".speech")).to_have_text("0:05Bring the <b>red</b> folder.")
    backend.say("See 0:12.")
    chat.ask("Which folder?").get_by_role("button", name="0:12").click()
    assert "<b>red</b>" in spoken(backend.requests[-1].messages[0])
    plays_at(chat.tab.locator("#dock"), 12, 15)

    correct("[0:05] Bring the green folder.")
    chat = Chat(visit(chat.page.url))
    chat.ask("And now?").get_by_role("button", name="What the model saw").click()
    assert "green" in spoken(backend.requests[-1].messages[0])
    expect(chat.dialog.locator(".speech")).to_contain_text("green")
    chat.page.keyboard.press("Escape")
    chat.button("0:12").click()
    expect(chat.tab.locator("#dock figcaption")).to_contain_text("This is the frame at 0:12")


@pytest.mark.slow
def test_transcribing_that_is_stopped_stays_stopped(visit, scripted_app, tmp_path):
    chat = Chat(visit(scripted_app(ScriptedBackend(), speech_model=SPEECH_MODEL).url))
    chat.attach(written(tmp_path, "talk.wav", recording(track(600, talk(600)))))
    chat.button("Stop transcribing").click()
    expect(chat.attached).to_contain_text("Stopped")
    chat.box.fill("Typing counts the message again.")
    expect(chat.tab.locator(".cost")).to_contain_text("tokens")
    chat.page.wait_for_timeout(1000)
    assert "Stopped" in chat.attached.inner_text()


@pytest.mark.slow
def test_the_microphone_speaks_for_the_user(launch, visit, scripted_app, tmp_path):
    voice = written(tmp_path, "voice.wav", recording(track(6, [(0.7, ENGLISH[1])]), rate=48000))
    backend = ScriptedBackend(vision=False)
    with closing(launch(f"--use-file-for-fake-audio-capture={voice}%noloop")) as browser:
        chat = Chat(visit(scripted_app(backend, speech_model=SPEECH_MODEL).url, browser=browser))
        chat.button("Record your voice").click()
        expect(chat.tab.locator("#recording")).to_contain_text("Recording")
        chat.page.wait_for_timeout(4500)
        chat.button("Send").click()
        expect(chat.answers).to_contain_text("blue folder")
        expect(chat.questions.locator(".speech")).to_contain_text("blue folder")


@pytest.mark.slow
def test_a_timeline_grows_is_resumed_and_downloads_without_a_playable_file(visit, scripted_app, tmp_path):
    backend = ScriptedBackend()
    for script in (["A million <b>ants</b>."], [Gate()], ["Two lions."], ["The end."]):
        backend.say(*script)
    frames = [(second, next(p for start, p in reversed(SCENES) if start <= second)) for second in range(15)]
    page = visit(scripted_app(backend).url, tab="Video")
    tab = make_timeline(page, written(tmp_path, "zoo.avi", encoded(frames, "avi", "mpeg4", rate=1)))
    scenes = tab.locator(".scene:visible")
    expect(scenes).to_have_text([re.compile(r"0:00 to 0:05\s+A million <b>ants</b>")])
    page.reload()
    tab.get_by_role("button", name="Stop").click()
    backend.wait_until_cancelled()
    expect(tab.get_by_role("button", name="Resume")).to_be_visible()
    assert download(page, "Download Markdown").endswith("Stopped after 1 of 3 scenes.\n")
    tab.get_by_role("button", name="Resume").click()
    expect(scenes).to_have_count(3)

    tab.get_by_label("Search the timeline").fill("Lion")
    expect(scenes).to_have_count(1)
    scenes.click()
    expect(tab.locator("figcaption")).to_have_text("The file cannot be played here. This is the frame at 0:08.")
    assert json.loads(download(page, "JSON"))[1] == {"start": 5, "end": 12, "text": "Two lions.", "speech": ""}
    assert "\n00:00:05.000 --> 00:00:12.000\nTwo lions.\n" in download(page, "WebVTT chapters")


@pytest.mark.slow
def test_the_live_view_skips_what_is_unchanged_pauses_when_hidden_and_meets_limits(
    launch, visit, scripted_app, tmp_path
):
    backend = ScriptedBackend()
    backend.say('{"bbox_2d": [250, 0, 750, 500], "label": "<i>sign"}')
    app = scripted_app(backend, proxied=True, visitor=VisitorLimits(per_minute=2))
    with closing(launch(camera_file(tmp_path, ["OPEN"], 2))) as browser:
        page = visit(app.url, tab="Live", browser=browser)
        tab = page.locator("#live-tab")
        status = tab.locator(".job-summary [role=status]")
        tab.get_by_role("button", name="Start the camera").click()
        expect(status).to_contain_text("nothing has changed")
        expect(tab.locator(".moment")).to_contain_text("from frame to first word")
        expect(tab.locator(".boxes > div")).to_have_text("<i>sign")
        box, video = (tab.locator(name).bounding_box() for name in (".boxes > div", "video"))
        assert (box["x"] - video["x"], box["height"]) == pytest.approx((video["width"] / 4, video["height"] / 2), abs=2)
        page.wait_for_timeout(1500)
        assert len(backend.requests) == 1

        tab.get_by_label("Standing question").fill("Is it open?")
        expect(tab.locator(".moment").first).to_contain_text("You said: Is it open?")
        tab.get_by_role("button", name="Send to Chat").first.click()
        chat = Chat(page)
        expect(chat.attached.locator("img")).to_have_attribute("alt", "moment.jpg")
        expect(chat.box).to_have_value("Is it open?")
        expect(status).to_contain_text("hidden")
        assert not tab.locator("video").evaluate("video => video.srcObject.active")

        page.get_by_role("tab", name="Live").click()
        expect(status).to_contain_text("limit of 2 a minute")


@pytest.mark.slow
def test_real_models_answer_from_speech_and_find_ten_seconds_in_five_minutes(visit, real_app, tmp_path):
    chat = Chat(visit(real_app.url))
    chat.field("Temperature").fill("0")
    chat.field("Token limit").fill("40")
    chat.attach(written(tmp_path, "talk.mp4", film(SCENES, 15, [(6, ENGLISH[0])])))
    expect(chat.ask("What is said in this clip?")).to_contain_text("purple elephant")

    receipt, lighthouse = (
        Image.open(EXAMPLES / f"{n}.png").convert("RGB").resize((480, 360)) for n in ("receipt", "lighthouse")
    )
    scenes = [(0, receipt), (116, lighthouse), (126, receipt)]
    page = visit(real_app.url, tab="Video")
    tab = make_timeline(page, written(tmp_path, "long.mp4", film(scenes, 300, [(200, ENGLISH[9])], fps=2)))
    expect(tab.locator(".scene")).to_have_count(3)
    for words, times in (("dog", "2:06 to 5:00"), ("lighthouse", "1:56 to 2:06")):
        tab.get_by_label("Search the timeline").fill(words)
        expect(tab.locator(".scene:visible time")).to_have_text([times])
    tab.locator(".scene:visible").click()
    plays_at(tab, 116, 126)

    tab.get_by_role("button", name="Ask in Chat").click()
    chat = Chat(page)
    expect(chat.attached).to_contain_text("long.mp4")
    chat.field("Token limit").fill("30")
    expect(chat.ask("When does the lighthouse appear?")).to_contain_text("matches what was asked: 1:56 to 2:06")


@pytest.mark.slow
def test_the_real_model_reads_a_changing_sign(launch, visit, real_app, tmp_path):
    with closing(launch(camera_file(tmp_path, ["OPEN", "CLOSED"], 5))) as browser:
        tab = visit(real_app.url, tab="Live", browser=browser).locator("#live-tab")
        tab.get_by_label("Standing question").fill("What does the sign say?")
        tab.get_by_role("button", name="Start the camera").click()
        for word in ("open", "closed"):
            expect(tab.locator(".moment").first).to_contain_text(word, ignore_case=True)
