"""A demo as its visitors meet it, and as its owner writes it."""

import zipfile

import pytest
from playwright.sync_api import expect

from hub.demos import read_demo, read_keys
from tests.browser.chatting import Chat
from tests.demos.samples import write_demo
from tests.scripted import ScriptedBackend

pytestmark = pytest.mark.slow


def test_a_demo_that_opens_on_ocr_tells_what_it_is_and_a_link_cannot_unlock_it(scripted_app, visit):
    keys = {
        "description": "Reads **bills**.",
        "tabs": ["ocr", "chat"],
        "examples": ["Hello"],
        "locked": ["temperature"],
    }
    backend = ScriptedBackend()
    app = scripted_app(backend, proxied=True, **read_keys({**keys, "settings": {"temperature": 0.2}}))
    page = visit(f"{app.url}/?temperature=1.5")
    expect(page.locator("#ocr-tab").get_by_text("Reads bills.")).to_be_visible()
    expect(page.get_by_role("tab")).to_have_text(["OCR", "Chat"])
    page.get_by_role("tab", name="Chat").click()
    chat = Chat(page)
    assert chat.button("Hello").bounding_box()["width"] < 200
    expect(chat.field("Temperature")).to_be_disabled()
    expect(chat.ask("Hi")).not_to_contain_text("Locked")
    assert backend.requests[-1].sampling.temperature == 0.2


def test_the_owner_writes_a_demo_from_the_page_and_previews_it(scripted_app, visit, tmp_path):
    write_demo(tmp_path, "")
    backend = ScriptedBackend()
    app = scripted_app(backend, proxied=True)
    page = visit(app.owner_url)
    chat = Chat(page)
    chat.field("Temperature").fill("0.3")
    chat.attach("clean.png")
    chat.ask("What is this?")

    page.get_by_role("tab", name="Demo").click()
    editor = page.locator("#demo-tab")
    editor.get_by_label("Title", exact=True).fill("Acme")
    editor.get_by_label("Colour").fill("#e11d48")
    for box in ("Chat", "Lock temperature"):
        editor.get_by_label(box, exact=True).check()
    editor.get_by_label("Logo", exact=True).set_input_files(tmp_path / "logo.png")
    editor.get_by_role("button", name="Add the Chat tab's question").click()
    expect(editor.locator("pre")).to_contain_text("What is this?")

    editor.get_by_role("button", name="Preview as a visitor").click()
    expect(page.locator(".brand img")).to_be_visible()
    expect(page.get_by_role("tab")).to_have_text(["Chat"])
    chat = Chat(page)
    expect(chat.field("Temperature")).to_be_disabled()
    chat.button("What is this?").click()
    expect(chat.answers).to_contain_text("You said: What is this? [clean.jpg]")
    assert backend.requests[-1].sampling.temperature == 0.3
    assert page.evaluate("getComputedStyle(document.body).getPropertyValue('--primary-700')") == "#e11d48"
    expect(visit(app.url).locator(".brand")).to_have_text("lenshub")

    page.get_by_role("button", name="Back to editing").click()
    expect(editor.get_by_label("Title", exact=True)).to_have_value("Acme")
    with page.expect_download() as started:
        editor.get_by_role("button", name="Download the demo").click()
    zipfile.ZipFile(started.value.path()).extractall(tmp_path / "unpacked")
    demo = read_demo(tmp_path / "unpacked")
    assert (demo["tabs"], demo["locked"], demo["logo"].name) == (("chat",), {"temperature"}, "logo.png")
    page.get_by_role("tab", name="Chat").click()
    expect(chat.answers).to_contain_text("[clean.png]")

    page.get_by_role("tab", name="Demo").click()
    editor.get_by_label("Chat", exact=True).uncheck()
    editor.get_by_label("OCR", exact=True).check()
    editor.get_by_role("button", name="Preview as a visitor").click()
    expect(page.get_by_role("tab")).to_have_text(["OCR"])
    expect(page.locator("#ocr-tab")).to_be_visible()


def test_a_preview_starts_and_ends_in_a_browser_that_denies_storage(scripted_app, visit):
    page = visit(scripted_app(ScriptedBackend(), proxied=True).owner_url)
    page.add_init_script("Object.defineProperty(window, 'sessionStorage', { get() { throw new DOMException('No'); } })")
    page.reload()
    page.get_by_role("tab", name="Demo").click()
    page.locator("#demo-tab").get_by_label("Title", exact=True).fill("Acme")
    page.get_by_role("button", name="Preview as a visitor").click()
    page.get_by_role("button", name="Back to editing").click()
    page.get_by_role("tab", name="Demo").click()
    expect(page.locator("#demo-tab").get_by_label("Title", exact=True)).to_have_value("Acme")
