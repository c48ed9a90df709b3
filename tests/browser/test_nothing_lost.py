"""Reloads, lost connections, restarts, second tabs and phones."""

import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from hub.core.settings import Login
from hub.service import OWNER
from tests.browser.chatting import SAMPLES, Chat, download
from tests.browser.test_compare_tab import box, send, side
from tests.scripted import Gate, ScriptedBackend, scripted_service
from tests.serving import serve

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def restartable(tmp_path):
    """Each call ends the app, and starts another on its port and its data."""
    with ExitStack() as running:
        port = 0

        def start(*backends, **settings):
            nonlocal port
            running.close()
            app = running.enter_context(serve(scripted_service(*backends, data_dir=tmp_path, port=port, **settings)))
            port = int(app.url.rpartition(":")[2])
            return app

        yield start


def log_in(page):
    page.get_by_label("username").fill("ada")
    page.get_by_label("password").fill("secret")
    page.get_by_role("button", name="Login").click()


def test_a_draft_outlasts_a_reload_and_a_restart_that_asks_for_the_login_again(restartable, visit):
    settings = {"auth": (Login("ada", "secret"),), "title": "Plant <doctor>"}
    page = visit(restartable(ScriptedBackend(), **settings).url)
    expect(page.get_by_text("Plant <doctor>")).to_be_visible()
    log_in(page)
    chat = Chat(page)
    expect(page.locator("#brand .user")).to_have_text("ada")
    chat.ask("First")
    chat.button("Edit").click()
    chat.tab.get_by_label("Edited message").fill("Half an edit")
    chat.field("Temperature").fill("0.3")
    chat.button("Reset").click()
    chat.button("Undo reset").click()
    chat.attach("clean.png")
    chat.box.fill("Typed")

    def assert_kept():
        expect(chat.attached.locator("img")).to_be_visible()
        expect(chat.box).to_have_value("Typed")
        expect(chat.tab.get_by_label("Edited message")).to_have_value("Half an edit")
        expect(chat.tab.get_by_label("Edited message")).to_be_visible()
        expect(chat.field("Temperature")).to_have_value("0.3")

    assert_kept()
    page.reload()
    assert_kept()

    name = page.locator("#brand .user").bounding_box()
    restartable(model := ScriptedBackend(), **settings)
    while not page.get_by_label("username").is_visible():
        page.mouse.click(name["x"] + 1, name["y"] + 1)  # Any click finds that the login is gone; this one does no more.
        page.wait_for_timeout(500)
    log_in(page)
    assert_kept()
    chat.button("Send").dblclick()
    expect(chat.answers.last).to_contain_text("You said: Typed [clean.png]")
    assert [request.sampling.temperature for request in model.requests] == [0.3]
    expect(chat.problem).to_have_text("")

    chat.box.fill("Private")
    page.get_by_role("link", name="Log out").click()
    log_in(page)
    expect(Chat(page).box).to_have_value("")


def test_ocr_goes_on_through_a_lost_connection_and_its_pages_outlast_a_restart(restartable, visit):
    model, second = ScriptedBackend(), Gate()
    for script in (["One"], ["Two", second], ["Three", Gate()]):
        model.say(*script)
    page = visit(restartable(model).url, tab="OCR")
    tab = page.locator("#ocr-tab")
    tab.locator("input[type=file]").set_input_files(SAMPLES / "pages.pdf")
    tab.get_by_role("textbox", name="Pages").fill("1-3")
    expect(tab.locator(".sheet")).to_be_visible()
    tab.get_by_role("button", name="Read", exact=True).click()
    expect(tab.locator("#ocr-current")).to_contain_text("Two")

    page.context.set_offline(True)
    second.open()
    page.wait_for_timeout(3000)
    page.context.set_offline(False)
    expect(tab.locator("#ocr-current")).to_contain_text("Three")
    page.reload()
    expect(tab.locator("#ocr-current")).to_contain_text("Three")
    expect(tab.locator(".ocr-page img:visible")).to_have_count(3)
    assert len(model.requests) == 3

    restartable(ScriptedBackend())
    page.reload()
    expect(tab.get_by_text("no longer has this job")).to_be_visible()
    expect(tab.locator("#ocr-finished .markdown")).to_have_text(["One", "Two"])
    expect(tab.get_by_role("textbox", name="Pages")).to_have_value("1-3")
    expect(tab.locator(".sheet")).to_be_visible()
    assert download(page, "Download Markdown").endswith("Two\n\n> Not read: the last 1 of 3 pages.\n")


def test_a_comparison_is_saved_and_goes_on_after_a_restart(restartable, visit):
    page = visit(restartable(ScriptedBackend()).url, tab="Compare")
    expect(page.locator("#compare-b").get_by_label("Detail")).to_have_value("Auto detail")
    send(page, "A long\n" * 40)
    expect(side(page, "B")).to_contain_text("You said: A long")
    expect(page.get_by_text("They shared the machine")).to_be_visible()
    assert page.get_by_role("button", name="Settings for both").locator("..").bounding_box()["height"] > 35
    page.locator("#compare-composer input[type=file]").set_input_files(SAMPLES / "clean.png")
    expect(page.locator("#compare-composer img")).to_be_visible()
    box(page).fill("Next")

    restartable(model := ScriptedBackend())
    page.reload()
    expect(side(page, "A")).to_contain_text("You said: A long")
    expect(box(page)).to_have_value("Next")
    expect(page.locator("#compare-composer img")).to_be_visible()
    page.locator("#compare-composer .submit-button").click()
    expect(side(page, "B")).to_contain_text("You said: Next [clean.png]")
    assert [len(request.messages) for request in model.requests] == [3, 3]

    page.get_by_role("button", name="Clear", exact=True).click()
    page.get_by_role("navigation", name="Earlier comparisons").get_by_role("button").click()
    expect(page.locator("#compare-history .compare-turn")).to_have_count(2)


def test_a_long_chat_stays_whole_and_the_status_follows_another_page(scripted_app, visit):
    app = scripted_app(ScriptedBackend())
    chat = Chat(visit(app.url))
    for number in range(4):
        chat.ask(f"Number {number}")
    chat.button("Undo").click()
    expect(chat.questions.locator(".bubble")).to_have_text([f"Number {number}" for number in range(3)])
    expect(chat.button("Undo")).to_have_count(1)

    chat.button("What the model saw").first.click()
    expect(chat.dialog).to_contain_text("Number 0")
    chat.page.keyboard.press("Escape")
    expect(chat.dialog).to_be_hidden()
    chat.box.fill("")
    chat.page.wait_for_timeout(1000)
    app.service.unload(OWNER, app.service.spec("test/scripted"))
    expect(chat.status).to_contain_text("Not loaded")


def test_on_a_phone_names_and_errors_are_whole_and_buttons_fit_a_finger(scripted_app, visit):
    name = "HuggingFaceTB/SmolVLM2-256M"
    chat = Chat(visit(scripted_app(ScriptedBackend(name), title="Plant doctor").url, **PHONE))
    chat.ask("Hello")
    chat.field("Token limit").fill("0")
    chat.page.keyboard.press("Escape")
    chat.box.fill("More")
    refusal = chat.tab.locator(".cost")
    expect(refusal).to_have_text(re.compile("^Token limit must be at least 1"))
    expect(chat.page.locator("#brand").get_by_text("Plant doctor")).to_be_visible()
    for element in (refusal, chat.tab.get_by_label("Model", exact=True)):
        assert element.evaluate("it => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight")
    buttons = chat.page.locator("#app :is(button, summary):visible:not(.visually-hidden *)").all()
    sizes = {button.get_attribute("aria-label") or button.inner_text(): button.bounding_box() for button in buttons}
    assert len(sizes) > 10
    assert [label for label, size in sizes.items() if min(size["width"], size["height"]) < 44] == []
