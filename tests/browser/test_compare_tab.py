from pathlib import Path

import pytest
from playwright.sync_api import expect

from hub.core.errors import ModelError
from tests.scripted import Gate, ScriptedBackend

PICTURE = Path(__file__).parents[1] / "samples" / "clean.png"


@pytest.fixture
def models():
    return ScriptedBackend("acme/big", placement={"cpu": 700_000_000}), ScriptedBackend("acme/small")


def box(page):
    return page.locator("#compare-composer textarea")


def send(page, text):
    box(page).fill(text)
    page.locator("#compare-composer .submit-button").click()


def side(page, letter, view="history"):
    return page.locator(f"#compare-{view}").get_by_role("region", name=f"Answer {letter}").last


@pytest.mark.slow
def test_both_stream_side_by_side_and_each_goes_on_from_its_own_answer(models, scripted_app, visit):
    big, small = models
    gate = Gate()
    big.say("A slow ", gate, "<b>reply</b>")
    small.say("A quick one")
    page = visit(scripted_app(big, small).url, tab="Compare")
    page.locator("#compare-composer input[type=file]").set_input_files(PICTURE)
    expect(page.locator("#compare-composer img")).to_be_visible()
    send(page, "What is it?")
    expect(side(page, "A", "live")).to_contain_text("A slow")
    expect(side(page, "B", "live")).to_contain_text("to first token")
    gate.open()
    expect(side(page, "A")).to_contain_text("A slow <b>reply</b>")
    expect(side(page, "A")).to_contain_text("700 MB")
    expect(side(page, "A")).to_contain_text("tokens/s")
    assert big.requests[0].messages == small.requests[0].messages
    assert [media.name for media in big.requests[0].media] == ["clean.png"]

    send(page, "Why?")
    expect(side(page, "B")).to_contain_text("You said: Why?")
    assert [model.requests[1].messages[1].text for model in models] == ["A slow <b>reply</b>", "A quick one"]

    page.get_by_role("button", name="Clear", exact=True).click()
    expect(page.get_by_text("Ask two at once")).to_be_visible()
    send(page, "Anew")
    expect(side(page, "B")).to_contain_text("You said: Anew")
    assert len(small.requests[-1].messages) == 1


@pytest.mark.slow
def test_models_that_do_not_fit_together_answer_in_turn(models, scripted_app, visit):
    page = visit(scripted_app(*models, resident_bytes=700_000_000).url, tab="Compare")
    send(page, "Hello")
    for letter in "AB":
        expect(side(page, letter)).to_contain_text("You said: Hello")
    expect(side(page, "B")).to_contain_text("1.0 MB")
    expect(page.get_by_text("they answer in turn")).to_be_visible()


@pytest.mark.slow
def test_stop_ends_both_and_a_message_that_neither_took_comes_back(models, scripted_app, visit):
    for model in models:
        model.say("So far", Gate())
        model.say(ModelError(f"{model.info.name} broke."))
    page = visit(scripted_app(*models).url, tab="Compare")
    send(page, "Go on")
    for letter in "AB":
        expect(side(page, letter, "live")).to_contain_text("So far")
    page.locator("#compare-composer .stop-button").click()
    for letter, model in zip("AB", models, strict=True):
        expect(side(page, letter)).to_contain_text("Stopped")
        model.wait_until_cancelled()

    send(page, "Precious words")
    expect(side(page, "B", "live")).to_contain_text("acme/small broke.")
    expect(box(page)).to_have_value("Precious words")


@pytest.mark.slow
def test_tuned_against_base_in_one_click_and_a_blind_vote_on_it(scripted_app, visit):
    backends = ScriptedBackend("acme/tuned", base_model="acme/base"), ScriptedBackend("acme/other")
    app = scripted_app(*backends, ScriptedBackend("acme/base"), feedback=True, proxied=True)
    page = visit(app.url, tab="Compare")
    page.get_by_role("button", name="Tuned against base").click()
    expect(page.get_by_label("Model B")).to_have_value("acme/base")
    send(page, "Hello")
    expect(side(page, "A")).to_contain_text("Hidden until you vote")
    page.reload()
    ballot = page.get_by_role("region", name="Vote")
    ballot.get_by_label("Comment").fill("Terser")
    ballot.get_by_role("button", name="B is better").click()
    expect(ballot).to_contain_text("You voted")
    winner = side(page, "B").locator("header b").get_attribute("title")
    expect(page.get_by_label("Model B")).to_have_value(winner)

    owner = visit(app.owner_url, tab="Feedback").locator("#feedback-tab")
    expect(owner.locator("article")).to_contain_text("Terser")
    expect(owner.locator("article")).to_contain_text(f"B: {winner}")
