"""From an empty disk to a reopened chat: every tab's part, on real weights, across a restart."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser.chatting import SAMPLES, Chat, choose
from tests.processes import serving_process
from tests.real_models import TEXT_MODEL, VISION_MODEL

QUESTION = "What does the text in this picture say?"
GATE = re.compile("GATE 47", re.IGNORECASE)
DOWNLOAD_MS = 600_000


@contextmanager
def serving(folder):
    arguments = ("app.py", "-m", TEXT_MODEL, "--port", "0", "--data-dir", str(folder / "data"))
    with serving_process(*arguments, HF_HUB_CACHE=str(folder / "hub")) as server:
        yield server.printed(r"http://127\.0\.0\.1:\d+")
        assert server.terminate() == 0


def download_and_load_in_4_bits(page):
    page.get_by_role("tab", name="Models").click()
    page.get_by_label("Search the Hub").fill(VISION_MODEL)
    page.keyboard.press("Enter")
    page.get_by_role("button", name=VISION_MODEL).first.click()
    card = page.get_by_role("region", name="Model", exact=True)
    expect(card.get_by_role("listitem")).to_contain_text([re.compile(rf"{bits}-bit\s+Fits") for bits in (16, 8, 4)])
    card.get_by_role("button", name="Download").click()
    card.get_by_role("button", name="Load in 4-bit").click(timeout=DOWNLOAD_MS)


def compare_with_16_bits(page):
    page.get_by_role("tab", name="Compare").click()
    for letter, precision in (("A", "4-bit"), ("B", "Full")):
        picker = page.get_by_label(f"Model {letter}", exact=True)
        picker.fill(VISION_MODEL)
        picker.press("Enter")
        choose(page.locator(f"#compare-{letter.lower()}").get_by_label("Precision"), precision)
    composer = page.locator("#compare-composer")
    composer.locator("input[type=file]").set_input_files(SAMPLES / "clean.png")
    expect(composer.locator("img")).to_be_visible()
    composer.locator("textarea").fill(QUESTION)
    composer.locator(".submit-button").click()
    return [page.locator("#compare-history").get_by_role("region", name=f"Answer {letter}") for letter in "AB"]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_pick_download_load_compare_inspect_restart_and_reopen(visit, tmp_path):
    with serving(tmp_path) as url:
        page = visit(url)
        chat = Chat(page, ready=False)
        download_and_load_in_4_bits(page)
        expect(chat.status).to_contain_text(re.compile("SmolVLM2.*4-bit"), timeout=DOWNLOAD_MS)

        for side, precision in zip(compare_with_16_bits(page), ("4-bit", "float"), strict=True):
            expect(side).to_contain_text(GATE, timeout=DOWNLOAD_MS)
            expect(side).to_contain_text(precision)
            expect(side).to_contain_text("tokens/s")

        page.get_by_role("tab", name="Chat").click()
        chat.attach("clean.png")
        expect(chat.ask(QUESTION)).to_contain_text(GATE)
        chat.button("What the model saw").click()
        expect(chat.dialog.locator(".views img").first).to_be_visible()
        expect(chat.dialog.locator(".tokens")).to_contain_text("%")

    with serving(tmp_path) as url:
        chat = Chat(visit(url), ready=False)
        chat.button(QUESTION).click()
        expect(chat.answers).to_contain_text(GATE)
        expect(chat.questions.get_by_role("img", name="clean.png")).to_have_js_property("naturalWidth", 512)
        expect(chat.tab.get_by_label("Model", exact=True)).to_have_value(VISION_MODEL)
        expect(chat.tab.get_by_label("Precision")).to_have_value("4-bit")
