"""A public app as a browser meets it: in another site's iframe, behind a proxy's prefix or a login."""

import httpx
import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from hub.core.settings import Login, VisitorLimits
from tests.browser.chatting import Chat
from tests.loopback import listening
from tests.scripted import ScriptedBackend
from tests.server.proxy import proxying, self_signed


@pytest.mark.slow
def test_a_framed_app_behind_a_prefix_works_and_its_limits_outlast_a_reload(scripted_app, visit, tmp_path, monkeypatch):
    monkeypatch.setattr("hub.service.admission.MINUTE", 3600)
    limits = VisitorLimits(per_minute=1, upload_bytes=100_000)
    app = scripted_app(ScriptedBackend(), space_id="ada/demo", root_path="/demo", visitor=limits)
    (tmp_path / "large.txt").write_text("x" * 200_000)
    with proxying(lambda: app.url, "/demo") as url:
        with listening(HTMLResponse(f'<iframe src="{url}/" style="width: 98vw; height: 95vh"></iframe>')) as site:
            page = visit(site)
            chat = Chat(page.frame_locator("iframe"))
            chat.attach("clean.png")
            expect(chat.attached).to_have_count(1)
            expect(chat.ask("Hello")).to_contain_text("You said: Hello [clean.png]")

            page.reload()
            chat = Chat(page.frame_locator("iframe"))
            chat.send("Again")
            expect(chat.problem).to_contain_text("the limit of 1 a minute")
            chat.attach(tmp_path / "large.txt")
            expect(chat.tab).to_contain_text("Visitors can upload 100 kB")

        page.goto(f"{url}/v1/models")
        expect(page.locator("body")).to_contain_text("The API is closed")


def log_in(frame):
    frame.get_by_label("username").fill("bob")
    frame.get_by_label("password").fill("second-secret")
    frame.get_by_role("button", name="Login").click()
    return Chat(frame)


def keeps_cookie(frame, attributes):
    script = "(_, reach) => (document.cookie = `probe=1; SameSite=None; Secure; ${reach}`, document.cookie)"
    return "probe" in frame.locator("body").evaluate(script, attributes)


@pytest.mark.slow
def test_a_login_holds_in_the_frame_of_another_site_where_third_party_cookies_are_blocked(
    scripted_app, visit, tmp_path
):
    logins = (Login("ada", "first-secret"), Login("bob", "second-secret"))
    app, https = scripted_app(ScriptedBackend(), space_id="ada/demo", auth=logins), self_signed(tmp_path)
    with (
        proxying(lambda: app.url, **https) as url,
        listening(HTMLResponse(f'<iframe src="{url}/" style="width: 98vw; height: 95vh"></iframe>'), **https) as site,
        httpx.Client(base_url=app.url, timeout=120) as elsewhere,
    ):
        # To a browser, localhost and 127.0.0.1 are two sites.
        page = visit(site.replace("127.0.0.1", "localhost"), ignore_https_errors=True)
        frame = page.frame_locator("iframe")
        assert not keeps_cookie(frame, "")
        assert keeps_cookie(frame, "Partitioned")
        expect(log_in(frame).ask("Hello")).to_contain_text("You said: Hello")

        page.reload()
        chat = Chat(frame)
        chat.button("Hello").click()
        expect(chat.answers).to_have_count(1)
        chat.attach("clean.png")
        expect(chat.ask("Look")).to_contain_text("You said: Look [clean.png]")
        expect(chat.questions.get_by_role("img", name="clean.png")).to_have_js_property("naturalWidth", 512)

        elsewhere.post("/login", data={"username": "bob", "password": "second-secret"})
        frame.get_by_role("link", name="Log out").click()
        expect(frame.get_by_label("password")).to_be_visible()
        page.reload()
        expect(frame.get_by_label("password")).to_be_visible()
        assert not [cookie for cookie in page.context.cookies() if cookie["name"].startswith("access-token")]
        assert elsewhere.get("/config").status_code == 200
