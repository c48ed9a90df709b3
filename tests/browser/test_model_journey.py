"""The tabs together, on the real engine: from a tiny vision model on the Hub to a chat that outlives a restart."""

from contextlib import closing, contextmanager

from playwright.sync_api import expect

from hub.engine.scheduler import Scheduler
from hub.options import LoadOptions
from hub.service import Service
from hub.settings import Settings
from tests.browser.chatting import Chat
from tests.serving import serve
from tests.tiny import checkpoint

MODEL = "acme/eyes"


@contextmanager
def app(data_dir):
    settings = Settings(models=(str(checkpoint("qwen2")),), options=LoadOptions(fused=False), port=0, data_dir=data_dir)
    with closing(Service(settings, Scheduler(2, 10**9))) as service, serve(service) as served:
        yield served


def choose(place, label, option):
    place.get_by_label(label, exact=True).click()
    place.page.get_by_role("option", name=option).click()


def test_download_load_compare_inspect_restart_and_reopen(stand_in, visit, tmp_path):
    stand_in.models.publish(MODEL, checkpoint("smolvlm"))
    with app(tmp_path / "data") as first:
        page = visit(first.url)
        Chat(page)
        page.get_by_role("tab", name="Models").click()
        page.get_by_label("Search the Hub").fill("eyes")
        page.keyboard.press("Enter")
        page.get_by_role("button", name=MODEL).click()
        card = page.get_by_role("region", name="Model", exact=True)
        expect(card).to_contain_text("text, pictures, video")
        expect(card.get_by_role("listitem").last).to_contain_text("Fits")
        card.get_by_role("button", name="Download").click()
        card.get_by_role("button", name="Load in 4-bit").click()

        chat = Chat(page)
        expect(chat.status).to_contain_text("4-bit")
        chat.field("Token limit").fill("3")
        chat.attach("clean.png")
        expect(chat.ask("What is on the sign?")).to_contain_text("to first token")
        chat.button("What the model saw").click()
        expect(chat.dialog.locator(".views img").first).to_be_visible()
        page.keyboard.press("Escape")

        page.get_by_role("tab", name="Compare").click()
        compare = page.locator("#compare-tab")
        for letter in "AB":
            compare.get_by_label(f"Model {letter}", exact=True).fill(MODEL)
            page.keyboard.press("Enter")
        choose(page.locator("#compare-b"), "Precision", "4-bit")
        compare.get_by_text("Settings for both").click()
        compare.get_by_label("Token limit").fill("3")
        page.locator("#compare-composer textarea").fill("Hello")
        page.locator("#compare-composer .submit-button").click()
        sixteen, four = (page.locator("#compare-history").get_by_role("region", name=f"Answer {x}") for x in "AB")
        for side in (sixteen, four):
            expect(side).to_contain_text("eyes")
            expect(side).to_contain_text("to first token")
        expect(four).to_contain_text("4-bit")
        expect(sixteen).not_to_contain_text("4-bit")
        page.close()

    stand_in.go_down()
    with app(tmp_path / "data") as second:
        chat = Chat(visit(second.url))
        saved = chat.button("What is on the sign?")
        saved.click()
        expect(chat.questions.get_by_role("img", name="clean.png")).to_be_visible()
        expect(chat.tab.get_by_label("Model", exact=True)).to_have_value(MODEL)
