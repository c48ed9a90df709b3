import re

import pytest

from hub.core.settings import Example
from hub.demos import read_keys
from hub.service import Caller
from hub.ui.chat import inspection, messaging
from hub.ui.chat.examples import Examples
from tests.scripted import ScriptedBackend
from tests.ui.chat.conftest import SAMPLES

START = {"system": "Be brief."}


@pytest.fixture(scope="module")
def examples():
    return Examples((Example("Total?", (SAMPLES / "clean.png",), "It is 12.", "test/scripted"),))


@pytest.fixture
def desk(open_desk, model):
    demo = read_keys(
        {"system_prompt": "Be brief.", "settings": {"temperature": 0.2, "top_k": 5}, "locked": "temperature"}
    )
    return open_desk(model, ScriptedBackend("test/other"), caller=Caller("browser:1"), **demo)


def test_a_saved_answer_is_marked_and_asks_no_model_until_it_is_retried(desk, model):
    assert "Saved answer" in desk.shown["transcript"]
    desk.do(messaging.example, target="0", settings=START)
    assert (desk.texts, model.requests) == (["Total?", "It is 12."], [])
    assert "computed when the demo was exported" in desk.shown["transcript"]
    assert "first token" not in desk.shown["transcript"]
    assert "dialog" in desk.do(inspection.inspect, target=desk.last.id)
    desk.do(messaging.retry, target=desk.last.id, settings=START)
    assert (desk.texts[-1], desk.last.answer.notices) == ("You said: Total? [clean.png]", ())


@pytest.mark.parametrize(
    "draft",
    [
        {"settings": {}},
        {"settings": START | {"seed": "1"}},
        {"settings": START | {"pages": "1"}},
        {"model": "test/other"},
    ],
)
def test_a_saved_answer_does_not_stand_in_for_another_question(desk, draft):
    desk.do(messaging.example, target="0", **{"settings": START, **draft})
    assert desk.texts[-1] == "You said: Total? [clean.png]"


def test_the_settings_show_the_demos_defaults_and_locks(desk):
    fields = dict(re.findall(r'<input id="field-(\w+)"([^>]*)>', desk.shown["settings"]))
    assert 'placeholder="0.2"' in fields["temperature"] and 'placeholder="5"' in fields["top_k"]
    assert [name for name, attributes in fields.items() if "disabled" in attributes] == ["temperature"]


@pytest.mark.parametrize(("asked", "told"), [("", False), ("3", False), ("2", True), ("6", True)])
def test_a_clip_says_that_its_frames_are_locked(open_desk, model, asked, told):
    desk = open_desk(model, **read_keys({"settings": {"frames": 3}, "locked": "frames"}))
    desk.do(messaging.attach, uploads=desk.upload("clean.mp4"), settings={"frames": asked})
    assert len(desk.session.tray.parts[0].frames) == 3
    assert ("not as asked for: frames" in desk.shown["tray"]) == told
