"""What a chat does after a slip, a refusal, or another page's doing."""

import json
import re
import shutil

import pytest

from hub.chats import Conversation
from hub.core.errors import ModelError
from hub.core.events import Prompted, SeenMedia
from hub.core.messages import Message
from hub.core.settings import VisitorLimits
from hub.service import OWNER, Caller
from hub.ui.chat import messaging, picking, saved, versions
from hub.ui.chat.screen import PAGE_CHATS, draw
from tests.scripted import Gate, ScriptedBackend

BOX = json.dumps([{"bbox_2d": [100, 100, 500, 500], "label": "gate"}])


def titles(desk):
    return [chat.title for chat in desk.session.service.chats.search(desk.session.caller)]


def test_undo_leaves_no_ghost_and_redo_brings_the_chat_back(desk):
    desk.do(messaging.send, text="Look", uploads=desk.upload("clean.png"))
    answer = desk.last.id
    for _ in range(2):
        desk.do(versions.undo, target=answer)
    assert (desk.texts, titles(desk), len(desk.session.tray.attachments)) == ([], [], 1)
    assert desk.do(versions.redo)["sent"] == {"text": "Look", "files": ["clean.png"]}
    assert (desk.texts[0], titles(desk), desk.session.tray.attachments) == ("Look", ["Look"], ())


def test_undo_after_an_edit_of_the_first_question_is_saved_as_the_first_version(desk, open_desk, model):
    desk.do(messaging.send, text="First")
    desk.do(messaging.edit, target=desk.session.chat.path[0].id, values={"text": "Second"})
    assert "returned" not in desk.do(versions.undo)
    restarted = open_desk(model)
    restarted.do(saved.reopen, target=desk.session.chat.id)
    assert restarted.texts == ["First", "You said: First"]
    assert "1 / 2" in restarted.shown["transcript"]


def test_a_file_that_undo_returns_is_read_with_the_settings_on_show(desk, model):
    desk.do(messaging.send, uploads=desk.upload("clean.mp4", "pages.pdf"), settings={"frames": "2", "pages": "1"})
    desk.do(versions.undo)
    desk.do(messaging.send, settings={"frames": "3", "pages": "2-3"})
    clip, *pages = model.requests[-1].media
    assert (len(clip.frames), [page.name[-1] for page in pages]) == (3, ["2", "3"])


@pytest.mark.parametrize("caller", [OWNER, Caller("browser:1")], ids=["saved", "in memory"])
def test_a_chat_that_another_page_deleted_is_saved_anew_when_it_goes_on(open_desk, model, caller):
    desk = open_desk(model, caller=caller)
    desk.do(messaging.send, text="One")
    open_desk(beside=desk, caller=caller).do(saved.delete, target=desk.session.chat.id)
    assert titles(desk) == []
    desk.do(messaging.send, text="Two")
    assert titles(desk) == ["One"]


def test_a_chat_whose_database_was_moved_is_saved_anew_with_its_pictures(desk, open_desk, model, tmp_path):
    desk.do(messaging.send, text="One", uploads=desk.upload("clean.png"))
    shutil.move(tmp_path / "chats.sqlite", tmp_path / "elsewhere")
    desk.do(messaging.send, text="Two")
    restarted = open_desk(model)
    restarted.do(saved.reopen, target=desk.session.chat.id)
    assert restarted.session.chat.messages == desk.session.chat.messages


def test_a_damaged_database_is_named_as_the_page_opens(open_desk, model, tmp_path):
    (tmp_path / "chats.sqlite").write_bytes(b"not a database" * 100)
    assert "chats.sqlite cannot be used" in open_desk(model).shown["chats"]


def test_a_text_model_goes_on_without_the_picture_and_says_so(open_desk, model):
    blind = ScriptedBackend("test/text", vision=False)
    desk = open_desk(model, blind)
    desk.do(messaging.send, text="Look", uploads=desk.upload("clean.png"))
    desk.do(picking.pick, model="test/text")
    desk.do(messaging.prepare, text="And?")
    assert "tokens" in desk.shown["meter"]
    desk.do(messaging.send, text="And?")
    assert (desk.texts[-1], blind.requests[0].media) == ("You said: And?", ())
    assert "answers without clean.png" in desk.shown["transcript"]
    assert "answers without clean.png" in desk.do(saved.export, target="md")["download"]["text"]

    question, chat = desk.session.chat.path[0].id, desk.texts
    assert desk.do(messaging.edit, target=question, values={"text": "Kept"})["editing"]["values"] == {"text": "Kept"}
    assert desk.texts == chat
    desk.do(messaging.edit, target=question, values={"text": "Kept", "remove.0": "on"})
    assert desk.texts == ["Kept", "You said: Kept"]


def test_a_refused_retry_leaves_the_good_answer_on_show(desk, model):
    desk.do(messaging.send, text="Hi")
    model.say(ModelError("No room."))
    desk.do(messaging.retry, target=desk.last.id)
    assert (desk.texts[-1], len(desk.session.chat.nodes)) == ("You said: Hi", 2)
    assert "You said: Hi" in desk.shown["transcript"]
    assert "No room." in desk.shown["problem"]


def test_stop_on_a_second_page_ends_the_answer(desk, open_desk, model):
    model.say("So far", Gate())
    sending = desk.begin(messaging.send, text="Hi")
    next(change for change in sending if "So far" in desk.shown["live"])
    other = open_desk(beside=desk)
    other.do(saved.reopen, target=desk.session.chat.id)
    other.do(messaging.stop)
    list(sending)
    assert (model.cancelled.is_set(), desk.last.answer.state) == (True, "stopped")


def test_a_visitors_default_frames_shrink_to_the_limit(open_desk, model):
    desk = open_desk(model, caller=Caller("browser:1"), visitor=VisitorLimits(frames=4))
    desk.do(messaging.send, uploads=desk.upload("clean.mp4"))
    assert len(model.requests[0].media[0].frames) == 4
    assert re.search(r'name="frames" placeholder="4"', desk.shown["settings"])


@pytest.mark.parametrize(
    ("settings", "need"), [({"api_key": "k"}, "needs this app&#39;s API key"), ({"share": True}, "API is closed")]
)
def test_copy_as_code_says_what_the_script_needs(open_desk, model, settings, need):
    desk = open_desk(model, ScriptedBackend("test/picked"), models=("test/scripted",), **settings)
    desk.do(messaging.send, text="Hi", model="test/picked")
    dialog = desk.do(saved.export, target="code")["dialog"]
    assert need in dialog
    assert "only while it is loaded" in dialog


def test_a_schemas_answer_is_code_and_a_cut_one_says_so_in_its_export(desk, model):
    model.say('{"sum": "2*3*4"', "}")
    desk.do(messaging.send, text="Hi", settings={"schema": "{}", "max_tokens": "1"})
    assert "2*3*4" in desk.shown["transcript"]
    assert "cut off at the token limit" in desk.do(saved.export, target="md")["download"]["text"]


def test_a_refusal_calls_the_field_what_the_page_does_and_shows_once(desk):
    desk.do(messaging.prepare, text="Hi", settings={"max_tokens": "0"})
    assert "Token limit must be at least 1" in desk.shown["meter"]
    desk.do(messaging.send, text="Hi", settings={"max_tokens": "0"})
    assert "".join(desk.shown.values()).count("Token limit must be") == 1


@pytest.mark.parametrize("as_pictures", [False, True])
def test_frames_that_the_model_did_not_get_are_marked(desk, model, as_pictures):
    uploads, settings = desk.upload("clean.mp4"), {"frames": "3"}
    desk.do(messaging.prepare, uploads=uploads, settings=settings)
    first, _, last = (frame.seconds for frame in desk.session.tray.attachments[0].parts[0].frames)
    pictures = tuple(SeenMedia(f"clean.mp4 at 0:0{int(time)}", 1, (1, 1)) for time in (first, last))
    model.say(
        Prompted("", 1, media=pictures if as_pictures else (SeenMedia("clean.mp4", 1, (1, 1), (first, last)),)), "Ok"
    )
    desk.do(messaging.send, uploads=uploads, settings=settings)
    assert re.findall(r'<figure class="(\w*)"', desk.shown["transcript"]) == ["", "skipped", ""]


@pytest.mark.parametrize(
    ("question", "caption"),
    [("In the first picture?", "clean.png"), ("In CMYK.jpg?", "cmyk.jpg"), ("Where?", "no one picture")],
)
def test_boxes_are_drawn_on_the_picture_that_was_asked_about(desk, model, question, caption):
    model.say(BOX)
    desk.do(messaging.send, text=question, uploads=desk.upload("clean.png", "cmyk.jpg"))
    assert caption in desk.shown["transcript"].partition('class="turn answer"')[2]


def test_the_list_is_paged_and_the_transcript_sent_from_where_the_browser_has_it(desk):
    for number in range(PAGE_CHATS + 2):
        chat = Conversation()
        chat.add(Message.of("user", f"Chat {number}"))
        desk.session.service.chats.save(OWNER, chat)
    desk.do(saved.turn_page, target=str(PAGE_CHATS))
    assert re.findall(r'data-text="(.*?)"', desk.shown["chats"]) == ["Chat 1", "Chat 0"]

    for text in ("One", "Two", "Three"):
        desk.do(messaging.send, text=text)
    ids = [node.id for node in desk.session.chat.path]
    for shown, first in ((ids[1], 2), (ids[-1], 4), ("unknown", 0)):
        assert re.findall(r'data-node="(\w+)"', draw(desk.session, "transcript", shown)) == ids[first:]
