"""Signing in with Hugging Face on a Space, through gradio's OAuth and a provider on loopback."""

from unittest.mock import patch

import httpx
import pytest
from gradio_client.exceptions import AppError

from hub.core.errors import InvalidRequest
from hub.core.settings import Login, Settings, VisitorLimits
from hub.service.access import Access
from tests.chat_client import ChatClient
from tests.scripted import ScriptedBackend, scripted_service
from tests.server.calling import call_tools, connect
from tests.server.provider import space_with_oauth
from tests.server.proxy import proxying, self_signed
from tests.serving import serve
from tests.stand_in.spaces import Account

SPACE = {"space_id": "Ada/demo", "sign_in": True}
HELLO = {"text": "Hello", "model": "test/scripted", "quant": "none"}


@pytest.mark.parametrize(
    ("settings", "owners"),
    [
        (SPACE, ["ada"]),
        ({**SPACE, "space_id": "acme/demo"}, []),
        ({**SPACE, "owner": "bob"}, ["bob"]),
        ({**SPACE, "auth": (Login("bob", "secret"),)}, ["bob"]),
        ({**SPACE, "sign_in": False}, []),
        ({"owner": "bob"}, ["bob"]),
    ],
)
def test_the_owner_is_the_spaces_author_unless_another_is_named(settings, owners):
    access = Access(Settings(**settings))
    assert [user for user in ("ada", "bob", None) if access.identify("browser", user).owner] == owners
    assert not access.identify_by_token("ada").owner


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    limits = VisitorLimits(per_minute=1, upload_bytes=1000)
    with (
        space_with_oauth(SPACE["space_id"]),
        serve(scripted_service(ScriptedBackend(), data_dir=folder, visitor=limits, **SPACE)) as app,
        proxying(lambda: app.url, **self_signed(folder)) as url,
    ):
        yield app, url


def browser(url, user=None):
    http = httpx.Client(base_url=url, timeout=120, follow_redirects=True, verify=False)
    http.get("/")
    if user:
        assert http.post(http.get("/login/huggingface").url, data={"user": user}).raise_for_status().url.path == "/"
    return http


@pytest.mark.slow
def test_the_limits_and_the_chats_follow_the_person_and_nobody_else_is_answered(space):
    _, url = space
    assert "Sign in with Hugging Face first" in ChatClient(browser(url)).do("send", **HELLO)
    assert "You said" in ChatClient(browser(url, "bob")).do("send", **HELLO)
    elsewhere = browser(url, "bob")
    assert "limit of 1 a minute" in ChatClient(elsewhere).do("send", **HELLO)
    assert "Hello" in ChatClient(elsewhere).do("search", values={"query": ""})
    assert "Hello" not in ChatClient(browser(url, "cy")).do("search", values={"query": ""})
    elsewhere.get("/logout")
    assert "Sign in with Hugging Face first" in ChatClient(elsewhere).do("send", **HELLO)


@pytest.mark.slow
def test_the_author_has_no_limits(space):
    _, url = space
    author, large = browser(url, "ada"), {"files": ("notes.txt", b"x" * 20_000)}
    assert all("You said" in ChatClient(author).do("send", **HELLO) for _ in range(2))
    uploads = [http.post("/gradio_api/upload", files=large) for http in (author, browser(url, "bob"))]
    assert [upload.status_code for upload in uploads] == [200, 413]


@pytest.mark.slow
def test_a_program_is_known_by_its_token_and_shares_that_persons_limits(space, stand_in):
    app, url = space
    stand_in.spaces.accounts["hf_of_dee"] = Account("dee")
    for headers, reason in (({}, "Authorization: Bearer"), ({"Authorization": "Bearer hf_x"}, "does not know that")):
        with connect(app.url, headers=headers) as client, pytest.raises(AppError, match=reason):
            client.predict("Hi", api_name="/chat")
    headers = {"Authorization": "Bearer hf_of_dee"}
    assert call_tools(app.url, ("chat", {"message": "Hi"}), headers=headers) == ["You said: Hi"]
    with connect(app.url, headers=headers) as client, pytest.raises(AppError, match="limit of 1 a minute"):
        client.predict("Hi", api_name="/chat")
    assert "limit of 1 a minute" in ChatClient(browser(url, "dee")).do("send", **HELLO)


@pytest.mark.slow
@pytest.mark.parametrize(("system", "reason"), [("spaces", "hf_oauth: true"), ("", "SYSTEM is not 'spaces'")])
def test_a_space_that_cannot_sign_anyone_in_does_not_start(tmp_path, system, reason):
    service = scripted_service(ScriptedBackend(), data_dir=tmp_path, **SPACE)
    with (
        space_with_oauth("ada/demo"),
        patch.dict("os.environ", SYSTEM=system),
        patch("gradio.oauth.OAUTH_CLIENT_ID", None),
        pytest.raises(InvalidRequest, match=reason),
        serve(service),
    ):
        pass
    service.close()
