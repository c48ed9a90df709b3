"""A public app as a browser meets it: in another site's iframe, behind a proxy's prefix."""

import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from hub.core.settings import VisitorLimits
from tests.browser.chatting import Chat
from tests.loopback import listening
from tests.scripted import ScriptedBackend
from tests.server.proxy import proxying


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
