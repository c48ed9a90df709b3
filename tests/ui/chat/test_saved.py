import pytest

from hub.service import Caller
from hub.ui.chat import saved
from hub.ui.chat.inspection import inspect
from hub.ui.chat.messaging import retry, send
from hub.ui.chat.picking import pick
from hub.ui.chat.versions import version
from tests.scripted import Gate, ScriptedBackend


def test_a_chat_reopens_with_its_model_and_settings(open_desk, model):
    first = open_desk(model, ScriptedBackend("test/other"))
    first.do(pick, model="test/other", quant="8bit")
    first.do(send, text="Remember me", settings={"temperature": "0.25"})

    second = open_desk(beside=first)
    signals = second.do(saved.arrive, chat=first.session.chat.id)
    assert second.texts == first.texts
    assert second.session.spec == first.session.spec
    assert signals["settings"]["temperature"] == "0.25"


def test_search_rename_and_delete(desk):
    desk.do(send, text="About apples")
    apples = desk.session.chat.id
    desk.do(saved.start)
    desk.do(send, text="About pears")
    desk.do(saved.rename, target=apples, values={"text": "<b>Fruit</b>"})
    desk.do(saved.search, values={"query": "apples"})
    assert "&lt;b&gt;Fruit" in desk.shown["chats"]
    assert "pears" not in desk.shown["chats"]

    desk.do(saved.reopen, target=apples)
    desk.do(saved.delete, target=apples)
    assert desk.texts == []
    assert "No chat matches." in desk.shown["chats"]


def test_a_new_chat_ends_the_answer_and_stays_empty(desk, model):
    model.say("So far", Gate())
    sending = desk.begin(send, text="Hi")
    next(change for change in sending if "So far" in desk.shown["live"])
    desk.do(saved.start)
    list(sending)
    assert model.cancelled.is_set()
    assert "So far" not in desk.shown["transcript"] + desk.shown["live"]


def test_clicking_the_open_chat_lets_its_answer_go_on(desk, model):
    model.say("So far", gate := Gate(), " and on")
    sending = desk.begin(send, text="Hi")
    next(change for change in sending if "So far" in desk.shown["live"])
    next(desk.begin(saved.reopen, target=desk.session.chat.id))
    gate.open()
    list(sending)
    assert desk.texts == ["Hi", "So far and on"]


def test_an_export_imports_again(desk):
    desk.do(send, text="Gate/../number?", uploads=desk.upload("clean.png"))
    original = desk.session.chat
    download = desk.do(saved.export, target="json")["download"]
    assert download["name"] == "gate-number.json"

    (desk.uploads / "chat.json").write_text(download["text"], encoding="utf-8")
    desk.do(saved.restore, values={"path": str(desk.uploads / "chat.json")})
    assert desk.session.chat is not original
    assert desk.session.chat.messages == original.messages


def test_the_code_names_this_servers_api_without_the_pages_query(desk):
    desk.do(send, text="Hi")
    code = desk.do(saved.export, target="code", address="https://example.org/lens/?owner=secret#chat=1")["copy"]
    assert "https://example.org/lens/v1" in code
    assert "secret" not in code


@pytest.mark.parametrize("action", [saved.arrive, saved.reopen, saved.rename, saved.delete, retry, version, inspect])
def test_a_visitor_cannot_reach_another_persons_chat(open_desk, model, action):
    owner = open_desk(model, proxied=True)
    owner.do(send, text="Confidential")
    chat = owner.session.chat

    visitor = open_desk(beside=owner, caller=Caller("browser:2"))
    for target in (chat.id, owner.last.id):
        signals = visitor.do(action, chat=target, target=target, values={"text": "Mine"})
        assert "Confidential" not in str([visitor.shown, signals])
    assert [kept.title for kept in owner.session.service.chats.search(owner.session.caller)] == ["Confidential"]
