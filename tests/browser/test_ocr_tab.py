import pytest
from playwright.sync_api import expect

from hub.core.errors import OutOfMemory
from tests.browser.chatting import download
from tests.media.files import SAMPLES
from tests.scripted import Gate, ScriptedBackend


@pytest.mark.slow
def test_pages_are_cropped_read_stopped_and_downloaded(visit, scripted_app):
    backend = ScriptedBackend()
    backend.say("<fcel>Prices<lcel><nl><fcel><img src=x><fcel>=1+1<nl>")
    backend.say(OutOfMemory("No room."))
    backend.say("Half a page", Gate())
    page = visit(scripted_app(backend).url, tab="OCR")
    tab = page.locator("#ocr-tab")

    tab.locator("input[type=file]").set_input_files([SAMPLES / "pages.pdf", SAMPLES / "sound-only.mp4"])
    expect(tab.get_by_role("alert")).to_contain_text("sound-only.mp4 is not a picture or a PDF")
    sheet = tab.locator(".sheet")
    sheet.hover()
    box = sheet.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 9, box["y"] - 9, steps=3)
    page.mouse.up()
    expect(tab.get_by_text("Only this region of each page is read")).to_be_visible()

    tab.get_by_role("button", name="Read", exact=True).click()
    expect(tab.locator("#ocr-current")).to_contain_text("Half a page")
    tab.get_by_role("button", name="Stop").click()
    backend.wait_until_cancelled()

    expect(tab.locator("#ocr-current")).to_contain_text("Stopped before the end")
    expect(tab.locator(".job-summary")).to_contain_text("2 of 3 pages, 1 failed")
    assert backend.requests[0].media[0].pixels.size == pytest.approx((1067 / 2, 800 / 2), abs=6)
    expect(tab.locator("td[colspan='2']")).to_have_text("Prices")
    expect(tab.get_by_role("cell", name="<img src=x>")).to_be_visible()
    assert download(page, "Download CSV") == '"Prices",""\n"<img src=x>","\'=1+1"\n'
    markdown = download(page, "Download Markdown")
    assert "> No room.\n\n## pages.pdf, page 3\n\nHalf a page\n\n> Stopped" in markdown
    assert "> Not read: sound-only.mp4" in markdown

    backend.say("The whole page")
    tab.get_by_role("button", name="Resume").click()
    expect(tab.locator("#ocr-finished")).to_contain_text("The whole page")
    expect(tab.locator(".ocr-page img:visible")).to_have_count(3)

    tab.get_by_role("button", name="Clear the region").click()
    tab.get_by_role("textbox", name="Pages").fill("2")
    tab.get_by_role("button", name="Read", exact=True).click()
    expect(tab.locator(".job-summary")).to_contain_text("1 of 1 page")
    expect(tab.locator(".ocr-page header b")).to_have_text(["pages.pdf, page 2"])
    assert backend.requests[-1].media[0].pixels.size == (1067, 800)
