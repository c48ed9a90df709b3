import re
from contextlib import closing

import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from tests.scripted import ScriptedBackend
from tests.stand_in.repositories import GGUF, SMALL, already_downloaded

MARKUP = "<img src=x onerror=alert(1)>"


def button(place, name):
    return place.get_by_role("button", name=name)


@pytest.mark.slow
def test_from_a_search_to_a_chat_and_back_to_an_empty_disk(stand_in, scripted_app, visit):
    stand_in.models.publish("acme/tiny", SMALL, tags=[f"license:{MARKUP}"])
    stand_in.models.publish("acme/tiny-GGUF", GGUF, tags=["gguf"], gguf={"total": 1000})
    stall = stand_in.models.stall("model.safetensors")
    tiny = ScriptedBackend("acme/tiny")
    page = visit(scripted_app(ScriptedBackend(), tiny, models=("test/scripted",)).url, tab="Models")
    card, downloads, memory, disk = (
        page.get_by_role("region", name=name, exact=True) for name in ("Model", "Downloads", "In memory", "On disk")
    )

    page.get_by_label("Search the Hub").fill("tiny")
    page.keyboard.press("Enter")
    button(page, "acme/tiny-GGUF").click()
    button(card, "Q8_0 800 B").click()
    expect(button(card, "Download 800 B")).to_be_visible()
    expect(card).to_contain_text("Dequantized")

    button(page, "acme/tiny Text").click()
    expect(card.get_by_role("listitem")).to_contain_text([re.compile(rf"{bits}-bit\s+Fits") for bits in (16, 8, 4)])
    expect(card).to_contain_text(MARKUP)
    assert "model.safetensors" not in stand_in.models.sent

    button(card, "Download").click()
    expect(downloads).to_contain_text(re.compile(r"1\.\d MB of 3\.\d MB"))
    page.reload()
    page.get_by_role("tab", name="Models").click()
    button(downloads, "Cancel").click()
    expect(disk).to_contain_text("Incomplete")
    stall.release()
    button(disk, "acme/tiny").first.click()
    button(disk, "Finish").click()

    button(card, "Load in 4-bit").click()
    expect(page.locator("#chat").get_by_label("Model", exact=True)).to_have_value("acme/tiny")
    expect(page.locator("#chat")).to_be_visible()
    page.get_by_role("tab", name="Models").click()
    loaded = memory.get_by_role("listitem").filter(has_text="acme/tiny")
    expect(loaded).to_contain_text("1.0 MB on cpu")
    assert [options.quant for options in tiny.loads] == ["4bit"]

    def delete(answer):
        button(disk, "Delete acme/tiny").click()
        button(page.get_by_role("dialog", name="Delete from this disk?"), answer).click()

    delete("Delete")
    expect(page.get_by_text("Unload it, and then delete it.")).to_be_visible()
    button(loaded, "Unload").click()
    expect(loaded).to_have_count(0)
    delete("Keep")
    delete("Delete")
    expect(disk).to_contain_text("Nothing is downloaded yet.")


@pytest.mark.slow
def test_a_visitor_neither_sees_the_tab_nor_gets_past_its_handlers(stand_in, scripted_app, visit):
    already_downloaded(stand_in, "acme/tiny")
    stand_in.calls.clear()
    app = scripted_app(ScriptedBackend(), proxied=True)
    owner, visitor = visit(app.owner_url), visit(app.url)
    expect(owner.get_by_role("tab", name="Models")).to_be_visible()
    expect(visitor.get_by_role("tab", name="Chat")).to_be_visible()
    expect(visitor.get_by_role("tab", name="Models")).to_have_count(0)

    calls = {"search": ["tiny", "any", 0, "likes"], "refresh": []}
    for action in ("describe", "download", "dismiss", "erase", "release"):
        calls[action] = [{action: {"name": "acme/tiny", "quant": "none"}}]
    with closing(Client(app.url, verbose=False, analytics_enabled=False)) as client:
        for action, arguments in calls.items():
            with pytest.raises(AppError, match="Only the owner"):
                client.predict(*arguments, api_name=f"/models_{action}")
    assert not [call for call in stand_in.calls if "models" in call.path]
    assert list(stand_in.cache.glob("models--acme--tiny"))
