"""The page in a program's own app, in a notebook's frame, and behind "Sign in with Hugging Face"."""

import re

import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from tests.browser.chatting import SAMPLES, Chat, watch
from tests.loopback import listening
from tests.scripted import Gate, ScriptedBackend, scripted_service
from tests.server.hosts import launched, mounted, nested, scripted_demo
from tests.server.provider import space_with_oauth
from tests.serving import serve

pytestmark = pytest.mark.slow


def framing(url):
    """Another site, which shows the page in a frame."""
    return listening(HTMLResponse(f'<iframe src="{url}" width=1240 height=740></iframe>'))


@pytest.mark.parametrize("host", [mounted, nested])
def test_styles_scripts_uploads_and_streams_work_in_a_programs_app(visit, host, tmp_path):
    backend, gate = ScriptedBackend(), Gate()
    with scripted_demo(backend, data_dir=tmp_path, tabs=("chat", "ocr")) as demo, host(demo) as url:
        page = visit("about:blank")
        failures = watch(page)
        page.goto(url)
        chat = Chat(page)
        expect(chat.box).to_have_css("resize", "none")
        chat.attach("clean.png")
        expect(chat.attached).to_have_count(1)
        backend.say("So far", gate)
        chat.send("Look")
        expect(chat.growing).to_contain_text("So far")
        gate.open()
        expect(chat.answers).to_have_count(1)
        assert [part.name for part in backend.requests[-1].media] == ["clean.png"]
        page.reload()
        expect(Chat(page).answers).to_contain_text("So far")

        expect(page.get_by_role("tab", name="Models")).to_have_count(0)
        page.get_by_role("tab", name="OCR").click()
        page.locator("#ocr-files input[type=file]").set_input_files(SAMPLES / "clean.png")
        expect(page.locator("#ocr-preview img")).to_be_visible()
        page.locator("#ocr-read").click()
        expect(page.locator("#ocr-tab")).to_contain_text("You said")
        if host is nested:
            page.get_by_role("tab", name="Shout").click()
            page.get_by_label("Say").fill("still mine")
            page.get_by_label("Say").press("Enter")
            expect(page.get_by_label("Heard")).to_have_value("STILL MINE")
        assert [failure for failure in failures if "manifest.json" not in str(failure)] == []


@pytest.mark.parametrize("public", [True, False])
def test_in_a_notebooks_frame_a_chat_outlasts_a_reload(visit, tmp_path, public):
    with (
        scripted_demo(ScriptedBackend(), data_dir=tmp_path, proxied=public) as demo,
        launched(demo, inline=True) as url,
        framing(url) as notebook,
    ):
        page = visit(notebook.replace("127.0.0.1", "localhost"))
        frame = page.frame_locator("iframe")
        Chat(frame).attach("clean.png")
        expect(Chat(frame).ask("Hello")).to_contain_text("You said: Hello")
        expect(frame.locator("#chat .failure:visible")).to_have_count(0)
        expect(frame.get_by_role("tab", name="Models")).to_have_count(0 if public else 1)
        page.frames[1].evaluate("() => { document.querySelector('#app').remove(); location.reload() }")
        expect(Chat(frame).answers).to_contain_text("You said: Hello")


def test_use_via_api_shows_the_three_endpoints(visit, scripted_app):
    page = visit(scripted_app(ScriptedBackend(), proxied=True).url)
    page.get_by_role("button", name=re.compile("Use via API")).click()
    page.locator(".api-docs").get_by_text("Python", exact=True).first.click()
    for name in ("/chat", "/ocr", "/transcribe"):
        expect(page.locator(".api-docs")).to_contain_text(f'api_name="{name}"')
    expect(page.locator(".api-docs")).not_to_contain_text("chat_answer")


def test_a_visitor_signs_in_from_the_spaces_frame_and_keeps_what_they_typed(visit, tmp_path):
    settings = {"data_dir": tmp_path, "space_id": "ada/demo", "sign_in": True}
    with (
        space_with_oauth("ada/demo"),
        serve(scripted_service(ScriptedBackend(), **settings)) as app,
        framing(app.url) as site,
    ):
        frame = visit(site).frame_locator("iframe")
        chat, sign_in = Chat(frame), frame.get_by_role("button", name="Sign in with Hugging Face")
        chat.send("Hello")
        expect(chat.problem).to_contain_text("Sign in with Hugging Face first")
        expect(chat.box).to_have_value("Hello")
        sign_in.click()
        frame.get_by_label("Username").fill("bob")
        frame.get_by_role("button", name="Authorize").click()

        expect(frame.locator("#brand .user")).to_have_text("bob")
        expect(Chat(frame).box).to_have_value("Hello")
        chat.button("Send").click()
        expect(chat.answers).to_contain_text("You said: Hello")
        expect(sign_in).to_have_count(0)
        frame.get_by_role("link", name="Log out").click()
        expect(sign_in).to_be_visible()
        expect(chat.answers).to_have_count(0)
