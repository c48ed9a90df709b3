import base64
import io
import re
from unittest.mock import patch

import pytest
from PIL import Image as Pixels

from hub.core.errors import Busy, ModelError, PromptTooLong
from hub.core.events import Progress, ReasoningDelta, ToolCalled
from hub.core.messages import Document, Image, Message, ToolCall, ToolResult
from hub.core.settings import VisitorLimits
from hub.service import Caller
from hub.ui.chat import messaging, versions
from hub.ui.chat.draft import Draft, Upload
from hub.ui.chat.picking import pick
from tests.scripted import Gate, ScriptedBackend


def test_files_stay_with_their_turn_and_settings_reach_the_model(desk, model):
    desk.do(messaging.send, text="One", uploads=desk.upload("clean.png", "phone.HEIC"))
    desk.do(
        messaging.send, text="Two", uploads=desk.upload("clean.mp4"), settings={"system": "Be brief.", "frames": "3"}
    )
    system, first, _, second = model.requests[-1].messages
    assert system == Message.of("system", "Be brief.")
    assert [part.name for part in first.media] == ["clean.png", "phone.HEIC"]
    assert len(second.media[0].frames) == 3


def test_a_bad_file_is_named_and_holds_the_message_back(desk, model):
    desk.do(messaging.send, text="Before")
    uploads = desk.upload("clean.png", "cut-off.png")
    signals = desk.do(messaging.send, text="Look", uploads=uploads)
    assert "sent" not in signals
    assert "cut-off.png" in desk.shown["tray"]
    assert desk.texts == ["Before", "You said: Before"]

    desk.do(messaging.detach, target="cut-off.png")
    desk.do(messaging.send, text="Look", uploads=uploads)
    assert desk.texts[-1] == "You said: Look [clean.png]"


def test_a_refused_message_comes_back_whole_and_leaves_no_trace(desk, model):
    model.say(Progress("prompt"), PromptTooLong("It needs 9,000 tokens."))
    signals = desk.do(messaging.send, text="Long", uploads=desk.upload("clean.png"))
    assert signals["returned"]["text"] == "Long"
    assert "9,000" in desk.shown["problem"]
    assert "clean.png" in desk.shown["tray"]
    assert not desk.session.chat.nodes
    assert not desk.session.service.chats.search(desk.session.caller)


def test_a_failure_in_mid_answer_keeps_the_words_and_the_next_request_works(desk, model):
    model.say("Half", ModelError("The server went away."))
    desk.do(messaging.send, text="Hi")
    assert "Half" in desk.shown["transcript"]
    assert "The server went away." in desk.shown["transcript"]
    desk.do(messaging.retry, target=desk.last.id)
    assert desk.texts == ["Hi", "You said: Hi"]


def test_only_an_upload_can_be_attached(desk, model, tmp_path):
    (tmp_path / "private.txt").write_text("secret")
    for path in (tmp_path / "private.txt", desk.uploads / ".." / "private.txt"):
        desk.do(messaging.send, text="Read", uploads=[Upload(id=str(path)[-20:], path=str(path), name="a.txt")])
    assert desk.shown["tray"].count("Attach it again") == 2
    assert not model.requests


def test_stop_cancels_and_keeps_what_was_written(desk, model):
    model.say("So far", Gate(), "never")
    sending = desk.begin(messaging.send, text="Hi")
    next(change for change in sending if "So far" in desk.shown["live"])
    assert "being written" in (desk.do(messaging.send, text="Again") and desk.shown["problem"])
    desk.do(messaging.stop)
    list(sending)
    assert model.cancelled.is_set()
    assert desk.texts == ["Hi", "So far"]
    assert "Stopped" in desk.shown["transcript"]


def test_retry_and_edit_keep_earlier_versions_reachable(desk, model):
    desk.do(messaging.send, text="First", uploads=desk.upload("clean.png"))
    question, answer = desk.session.chat.path
    model.say("Other words")
    desk.do(messaging.retry, target=answer.id)
    assert desk.texts == ["First", "Other words"]
    assert "2 / 2" in desk.shown["transcript"]

    desk.do(messaging.edit, target=question.id, values={"text": "Second"})
    assert desk.texts == ["Second", "You said: Second [clean.png]"]
    desk.do(versions.version, target=answer.id)
    assert desk.texts == ["First", "You said: First [clean.png]"]


def test_undo_returns_the_text_and_the_files(desk):
    desk.do(messaging.send, text="Look", uploads=desk.upload("clean.png"))
    assert desk.do(versions.undo)["returned"]["text"] == "Look"
    assert desk.texts == []
    desk.do(messaging.send, text="Again")
    assert desk.texts[-1] == "You said: Again [clean.png]"


def test_attaching_reads_ahead_once_and_the_meter_follows_the_text(desk, model):
    uploads = desk.upload("clean.png")
    desk.do(messaging.prepare, uploads=uploads, text="a")
    desk.do(messaging.prepare, uploads=uploads, text="a b c")
    assert [[part.name for part in request.media] for request in model.reads_ahead] == [["clean.png"]]
    assert "67 of 4,096 tokens, 64 for media" in desk.shown["meter"]


def test_attachments_follow_the_settings_and_the_model(open_desk, model):
    desk = open_desk(model, ScriptedBackend("test/text", vision=False))
    desk.do(messaging.prepare, uploads=desk.upload("pages.pdf"), settings={"pages": "2-3"})
    assert [type(part) for part in desk.session.tray.attachments[0].parts] == [Image, Image]

    desk.do(pick, model="test/text")
    desk.do(messaging.prepare, uploads=desk.upload("clean.png"))
    pdf, picture = desk.session.tray.attachments
    assert not any(isinstance(part, Image) for part in pdf.parts)
    assert "clean.png is a picture" in picture.error


def test_a_text_file_is_attached_as_text(desk, model):
    desk.do(messaging.send, uploads=desk.upload("README.md"))
    assert isinstance(model.requests[0].messages[0].parts[0], Document)


@pytest.mark.parametrize("card", "0123")
def test_each_example_is_sent_with_its_files(desk, model, examples, card):
    desk.do(messaging.example, target=card)
    example = examples.find(card)
    assert desk.texts[0] == example.prompt
    assert [part.name for part in model.requests[0].media] == [file.name for file in example.files]


def test_results_are_matched_to_their_calls(desk, model):
    model.say(ReasoningDelta("Hm."), ToolCalled(ToolCall("a", "f", "{}")), ToolCalled(ToolCall("b", "g", "{}")))
    desk.do(messaging.send, text="Go", settings={"tools": '[{"name": "f"}, {"name": "g"}]'})
    desk.do(messaging.results, target=desk.last.id, values={"0": "one", "1": "two"})
    results = [message.parts for message in model.requests[-1].messages if message.role == "tool"]
    assert results == [(ToolResult("a", "one"),), (ToolResult("b", "two"),)]


def test_a_box_is_drawn_where_the_answer_puts_it_on_the_upright_picture(desk, model):
    model.say('[{"bbox_2d": [50, 700, 450, 950], "label": "corner"}]')
    desk.do(messaging.send, text="Find", uploads=desk.upload("phone-exif6.JPG"))
    encoded = re.search(r'class="marked" src="data:image/jpeg;base64,([^"]+)', desk.shown["transcript"])[1]
    drawn = Pixels.open(io.BytesIO(base64.b64decode(encoded)))
    left, _, _, bottom = (
        drawn.convert("HSV").getchannel("S").point(lambda value: value > 128).crop((0, 250, 512, 384)).getbbox()
    )
    assert drawn.size == (512, 384)
    assert (left, bottom + 250) == pytest.approx((0.05 * 512, 0.95 * 384), abs=6)


def test_half_a_surrogate_pair_is_mended_so_the_chat_is_saved(desk):
    sent = {"text": "Cut \ud83d, whole 🙂", "settings": {"system": "\ude42", "schema": r'{"title": "\ud83d"}'}}
    desk.do(messaging.send, **Draft.read({**sent, "model": "test/scripted"}).model_dump(exclude={"action"}))
    (saved,) = desk.session.service.chats.search(desk.session.caller)
    assert saved.title == "Cut \ufffd, whole 🙂"
    assert desk.last.answer.state == "finished"


def test_a_file_that_met_a_busy_server_is_read_again(desk):
    uploads = desk.upload("clean.png")
    with patch.object(desk.session.service.files, "read_file", side_effect=Busy("Try again in a moment.")):
        desk.do(messaging.send, text="Look", uploads=uploads)
    assert "Try again in a moment." in desk.shown["problem"]
    desk.do(messaging.send, text="Look", uploads=uploads)
    assert desk.texts == ["Look", "You said: Look [clean.png]"]


def test_a_second_enter_while_a_file_is_read_sends_nothing(desk, model):
    draft = {"text": "Look", "uploads": desk.upload("clean.png")}

    def read_slowly(*_arguments, **_options):
        if reading.call_count == 1:
            desk.do(messaging.send, **draft)
        return (Document("slow.txt", "Words"),)

    with patch.object(desk.session.service.files, "read_file", side_effect=read_slowly) as reading:
        desk.do(messaging.send, **draft)
    assert len(model.requests) == 1
    assert "on its way" not in desk.shown["problem"]


def test_an_answer_in_otsl_is_a_table_and_one_about_it_is_text(desk, model):
    model.say("<fcel>Tea<fcel><b>3<nl><fcel>Total<lcel><nl>")
    model.say("Write `<fcel>a<nl>` for a cell.")
    desk.do(messaging.send, text="Table Recognition:")
    desk.do(messaging.send, text="How?")
    shown = desk.shown["transcript"]
    assert shown.count("<table>") == 1
    assert 'colspan="2"><p dir="auto">Total' in shown
    assert "<b>3" not in shown
    assert "<code>&lt;fcel&gt;a&lt;nl&gt;</code>" in shown


def test_a_file_past_the_visitors_limit_is_named_and_not_read(open_desk, model):
    desk = open_desk(model, caller=Caller("browser:1"), visitor=VisitorLimits(media=1))
    desk.do(messaging.attach, uploads=desk.upload("clean.png", "phone.HEIC"))
    assert [bool(attachment.parts) for attachment in desk.session.tray.attachments] == [True, False]
    assert "phone.HEIC is one too many" in desk.shown["tray"]
