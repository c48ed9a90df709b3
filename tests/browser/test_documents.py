"""Real documents in the page: a scan, a long PDF, an Office file and a web address."""

import csv
import json

import pytest
from playwright.sync_api import expect
from starlette.responses import Response

from hub.core.settings import Settings
from hub.engine.scheduler import Scheduler
from hub.service import Service
from tests.browser.chatting import Chat, download
from tests.loopback import listening
from tests.media import office
from tests.media.files import FACT, SAMPLES, long_pdf
from tests.real_models import DOCUMENT_MODEL, VISION_MODEL
from tests.scripted import Gate, ScriptedBackend, spoken
from tests.serving import serve
from tests.typeset import scans, sheets


@pytest.mark.slow
def test_granite_docling_turns_a_scan_into_markdown_and_a_csv(visit, tmp_path):
    report = sheets()[0]
    scans([report])[0].save(scan := tmp_path / "scan.png")
    settings = Settings(models=(VISION_MODEL,), ocr_model=DOCUMENT_MODEL, port=0, data_dir=tmp_path)
    with serve(Service(settings, Scheduler(8, 2**32))) as app:
        page = visit(app.url, tab="OCR")
        tab = page.locator("#ocr-tab")
        tab.locator("input[type=file]").set_input_files(scan)
        tab.locator(".sheet").wait_for()
        tab.get_by_role("button", name="Read", exact=True).click()
        expect(tab.locator("#ocr-finished .ocr-page")).to_have_count(1, timeout=600_000)
        assert list(csv.reader(download(page, "Download CSV").splitlines())) == report.tables[0]
        markdown = download(page, "Download Markdown")
    assert "# Harvest Report\n" in markdown and "| Crop | Tonnes | Price |" in markdown and "<" not in markdown
    assert all(f"- {item}\n" in markdown for item in report.blocks[-1][1])


@pytest.mark.slow
def test_elements_are_outlined_and_unsure_words_are_marked(visit, scripted_app):
    backend = ScriptedBackend()
    backend.say("<doctag><title><loc_50><loc_50><loc_450><loc_150>", "Harvest <i>", "</title></doctag>")
    page = visit(scripted_app(backend).url, tab="OCR")
    tab = page.locator("#ocr-tab")
    tab.locator("input[type=file]").set_input_files(SAMPLES / "clean.png")
    tab.locator(".sheet").wait_for()
    tab.get_by_role("button", name="Read", exact=True).click()
    outline, tip = tab.locator("#ocr-finished .element"), tab.locator("#ocr-finished .element-text")
    expect(tab.locator("#ocr-finished .result h1 mark")).to_have_text("Harvest")
    expect(tip).to_be_hidden()
    outline.hover()
    expect(tip).to_be_visible()
    expect(tip).to_contain_text("Harvest <i>")
    assert outline.bounding_box()["width"] == pytest.approx(
        0.8 * tab.locator(".outlined").bounding_box()["width"], abs=2
    )
    assert json.loads(download(page, "JSON"))["pages"][0]["elements"][0]["unsure"] == ["Harvest"]
    assert "<h1><mark>Harvest</mark> &lt;i&gt;</h1>" in download(page, "HTML")


def with_long_pdf(page, tmp_path):
    (file := tmp_path / "report.pdf").write_bytes(long_pdf())
    chat = Chat(page)
    chat.attach(file)
    expect(chat.attached).to_contain_text("100 pages as text")
    expect(chat.tab.locator(".cost")).to_contain_text("Too long to read whole")
    return chat


@pytest.mark.slow
def test_a_fact_on_one_page_of_a_hundred_is_found_and_its_page_opens(visit, real_app, tmp_path):
    chat = with_long_pdf(visit(real_app.url), tmp_path)
    answer = chat.ask("How much is the lighthouse keeper paid?")
    expect(answer.locator(".markdown")).to_contain_text("4,217")
    expect(answer).to_contain_text("Read 1 of 100 pages")
    chat.button("report.pdf, page 63").click()
    expect(chat.dialog.get_by_role("img", name="Page 63")).to_be_visible()
    expect(chat.dialog).to_contain_text(FACT)
    chat.page.keyboard.press("Escape")
    chat.button("What the model saw").click()
    expect(chat.dialog.locator("section", has_text="The passages")).to_contain_text(FACT)


@pytest.mark.slow
def test_a_summary_shows_its_progress_and_stops(visit, scripted_app, tmp_path):
    backend = ScriptedBackend()
    backend.say("A note")
    backend.say(Gate())
    chat = with_long_pdf(visit(scripted_app(backend).url), tmp_path)
    chat.send("Summarise this")
    expect(chat.growing).to_contain_text("Reading the files: part 2 of")
    chat.button("Stop").click()
    backend.wait_until_cancelled()


@pytest.mark.slow
def test_an_office_file_is_attached_by_its_address_and_outlasts_a_reload(visit, scripted_app, monkeypatch):
    monkeypatch.setattr("safehttpx.is_public_ip", lambda address: True)
    backend = ScriptedBackend()
    with listening(Response(office.word(SAMPLES / "clean.png"))) as site:
        chat = Chat(visit(scripted_app(backend).url))
        chat.button("Attach a web address").click()
        chat.tab.get_by_label("Web address", exact=True).fill(f"{site}/harvest.docx")
        chat.button("Attach").click()
        expect(chat.attached).to_contain_text("harvest.docx1 picture left out")
        chat.page.reload()
        expect(chat.attached).to_contain_text("harvest.docx")
        chat.ask("Which crops?")
    assert "| Barley | 120 |" in spoken(backend.requests[0].messages[0])
