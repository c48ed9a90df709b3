"""The Chat tab's server function is a route of its own in gradio, so it is held to the same rules here."""

import httpx
import pytest
from gradio.context import LocalContext

from hub.core.settings import Login
from tests.chat_client import ChatClient
from tests.scripted import ScriptedBackend, scripted_service
from tests.serving import serve

MODEL = "test/scripted"


def open_page(app, path="/", user=None):
    http = httpx.Client(base_url=app.url, timeout=120, follow_redirects=True, verify=False)
    if user:
        http.post("/login", data={"username": user, "password": "secret"})
    http.get(path)
    return ChatClient(http)


def test_a_call_needs_the_login_and_acts_for_its_user(tmp_path):
    logins = (Login("ada", "secret"), Login("bob", "secret"))
    with serve(scripted_service(ScriptedBackend(), data_dir=tmp_path, auth=logins)) as app:
        ada, bob = open_page(app, user="ada"), open_page(app, user="bob")
        ada.do("send", text="Ada's diary", model=MODEL)
        assert "s diary" in open_page(app, user="ada").do("arrive")
        assert "s diary" not in bob.do("arrive")
        assert "Only the owner" not in ada.do("link", model="test/other")
        assert "Only the owner" in bob.do("link", model="test/other")
        ada.http.cookies.clear()
        assert ada.call({"action": "arrive"}).status_code == 401


def test_calls_and_streams_share_a_page_which_its_id_opens_for_nobody_else(public):
    owner, visitor = open_page(public, public.owner_url), open_page(public)
    owner.do("send", text="Confidential", model=MODEL)
    assert "You said: Confidential" in owner.do("export", target="md")
    assert "This chat is empty" in open_page(public, public.owner_url).do("export", target="md")
    visitor.session = owner.session
    assert "This chat is empty" in visitor.do("export", target="md")


def test_an_answer_starts_in_the_context_where_zerogpu_finds_the_visitors_quota(public, monkeypatch):
    generate, tokens = ScriptedBackend.generate, []

    def spying(backend, request):
        tokens.append(LocalContext.request.get().headers["x-ip-token"])
        return generate(backend, request)

    monkeypatch.setattr(ScriptedBackend, "generate", spying)
    page = open_page(public)
    page.http.headers["x-ip-token"] = "this visitor"
    page.do("send", text="Hi", model=MODEL)
    assert tokens == ["this visitor"]


@pytest.mark.parametrize(
    "draft", [None, "text", {"action": "nothing"}, {"action": "send", "text": "Hi", "model": MODEL}]
)
def test_a_call_that_is_unreadable_or_belongs_in_the_queue_is_refused(public, draft):
    refusal = open_page(public).call(draft)
    assert (refusal.status_code, "Reload the page" in refusal.text) == (400, True)


def test_a_call_that_changes_nothing_is_answered(public):
    assert open_page(public).call({"action": "undo"}).json() == {"regions": {}, "signals": []}


def test_a_call_is_held_to_the_upload_limit(public):
    assert open_page(public).call({"action": "prepare", "text": "x" * 200_000}).status_code == 413
