import base64
import re

from hub.core.events import Notice
from hub.media import picture
from hub.service import OWNER
from hub.ui.chat import publishing, saved
from hub.ui.chat.messaging import send
from hub.ui.chat.versions import undo
from tests.chats.examples import full_chat, noise
from tests.judging import answered
from tests.scripted import ScriptedBackend


def exported(desk):
    return desk.do(saved.export, target="html")["download"]["text"]


def test_the_file_holds_the_branch_on_show_and_asks_for_nothing_else(desk):
    desk.session.show(full_chat())
    page = exported(desk)
    for said in ("Weather in 東京?", "Be brief.", "Ask the tool.", "Rain", "It rains.", "A notice.", "notes.md"):
        assert said in page
    assert "No idea." not in page
    assert [source[:15] for source in re.findall(r' src="([^"]*)"', page)] == ["data:image/jpeg"] * 3


def test_text_stays_text_and_this_machines_folders_are_left_out(open_desk, tmp_path):
    model = ScriptedBackend(str(tmp_path / "tuned"))
    model.say("<script>alert(1)</script> ![x](https://example.com/x.png)", Notice(f"Read {tmp_path}/config.json"))
    desk = open_desk(model)
    desk.do(send, text="</title><img src=x>", settings={"system": "</p><iframe>"})
    page = exported(desk)
    assert not re.search("<script|<img|<iframe", page)
    assert "<h2>tuned</h2>" in page
    assert str(tmp_path) not in page


def test_a_windows_folder_is_left_out_too(desk):
    desk.session.show(answered("Hi", model=r"C:\Users\ada\tuned"))
    assert "<h2>tuned</h2>" in exported(desk)


def test_a_picture_leaves_without_its_metadata(desk):
    pixels = noise(1)
    pixels.info = {"comment": b"at home"}
    desk.session.show(answered(picture(pixels, "photo.jpg")))
    assert b"at home" not in base64.b64decode(re.search('base64,([^"]*)', exported(desk))[1])


def test_a_link_shows_the_chat_as_it_was_until_it_is_updated(desk):
    published = desk.session.service.chats.published
    desk.do(send, text="First")
    link = desk.do(publishing.publish, address="https://app.example/sub/?owner=secret#chat=1")["copy"]
    address, _, token = link.partition("?published=")
    assert address == "https://app.example/sub/"
    desk.do(send, text="Second")
    assert "Second" not in published.open(OWNER, token)[1]
    assert "only on this machine" in desk.do(publishing.publish)["dialog"]
    assert published.open(OWNER, token)[1] == exported(desk)


def test_deleting_a_chat_takes_its_link_back_and_undo_does_not(desk):
    published = desk.session.service.chats.published
    desk.do(send, text="Hello")
    desk.do(publishing.publish)
    desk.do(undo)
    assert len(published.latest(OWNER)) == 1
    desk.do(saved.delete, target=desk.session.chat.id)
    assert published.latest(OWNER) == []


def test_an_empty_chat_is_not_published(desk):
    assert "This chat is empty" in desk.do(publishing.publish)["dialog"]
    assert desk.session.service.chats.published.latest(OWNER) == []
