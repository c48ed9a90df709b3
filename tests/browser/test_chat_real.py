"""The main job, in a browser, on real weights."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.chatting import Chat

RECORD_GROWTH = """(live) => {
  window.growth = [];
  const record = () => growth.push(live.querySelector(".markdown")?.textContent.trim());
  new MutationObserver(record).observe(live, { subtree: true, childList: true, characterData: true });
}"""


def test_a_phone_photo_is_read_and_can_be_inspected(real_app, visit):
    chat = Chat(visit(real_app.url))
    chat.attach("phone-exif6.JPG")
    chat.tab.locator("#live").evaluate(RECORD_GROWTH)
    chat.send("What does the text in this picture say?")
    expect(chat.answers).to_contain_text(re.compile("GATE 47", re.IGNORECASE))
    expect(chat.answers).to_contain_text(re.compile(r"s to first token · [\d.]+ tokens/s · [\d,]+ of 8,192 tokens"))
    whole = chat.answers.locator(".markdown").inner_text().strip()
    assert any(text and text != whole and whole.startswith(text) for text in chat.page.evaluate("growth"))

    chat.button("What the model saw").click()
    expect(chat.dialog.locator(".views img").first).to_be_visible()
    expect(chat.dialog.locator("pre")).to_contain_text("What does the text in this picture say?")
    expect(chat.dialog.locator(".token").first).to_be_visible()


@pytest.mark.slow
def test_a_video_is_read(real_app, visit):
    chat = Chat(visit(real_app.url))
    chat.field("Frames from a clip").fill("3")
    chat.field("Token limit").fill("40")
    chat.attach("clean.mp4")
    expect(chat.attached.locator("figcaption")).to_have_count(3)
    expect(chat.ask("What words are shown in the video?")).to_contain_text(re.compile(r"\b(ONE|TWO|THREE)\b"))


@pytest.mark.slow
def test_stop_ends_an_answer_in_mid_stream(real_app, visit):
    chat = Chat(visit(real_app.url))
    # A schema that takes thousands of tokens to satisfy, so the answer cannot end by itself first.
    chat.field("JSON schema").fill('{"type": "array", "items": {"enum": ["tick", "tock"]}, "minItems": 900}')
    chat.field("Token limit").fill("6000")
    chat.send("Count.")
    expect(chat.growing).to_contain_text(re.compile("t[io]ck"))
    chat.button("Stop").click()
    expect(chat.answers).to_contain_text(re.compile("t[io]ck.*Stopped", re.DOTALL))
