import pytest
from playwright.sync_api import expect

from tests.browser.chatting import Chat
from tests.judging import rated, unzipped
from tests.scripted import Gate, ScriptedBackend
from tests.service.asking import VISITOR

pytestmark = pytest.mark.slow


def downloaded(page, click):
    with page.expect_download() as started:
        click()
    return started.value


def test_a_visitor_rates_and_comments_and_the_owner_reads_and_downloads_it(scripted_app, visit):
    model, gate = ScriptedBackend(), Gate()
    app = scripted_app(model, feedback=True, proxied=True)
    for number in range(20):
        rated(app.service, VISITOR, text=f"Earlier {number}")
    chat = Chat(visit(app.url))
    expect(chat.page.get_by_role("tab", name="Feedback")).to_have_count(0)
    chat.button("What is kept").click()
    expect(chat.dialog).to_contain_text("The owner of this app can read and download it")
    chat.page.keyboard.press("Escape")
    chat.attach("clean.png")
    chat.ask("What is it?")
    chat.ask("Why?")
    model.say("Quite", gate, " sure.")
    chat.send("Sure?")
    expect(chat.growing).to_contain_text("Quite")
    chat.button("Bad answer").first.click()
    chat.button("Add a comment").click()
    chat.dialog.get_by_label("What was good or bad").fill("<b>Wrong</b> ${1}")
    gate.open()
    expect(chat.answers).to_have_count(3)
    chat.page.keyboard.press("Escape")
    chat.button("Add a comment").click()
    chat.dialog.get_by_label("The right answer").fill("Stripes")
    chat.button("Send to the owner").click()
    expect(chat.button("Edit your comment")).to_be_visible()
    chat.page.reload()
    expect(chat.button("Bad answer").first).to_have_attribute("aria-pressed", "true")

    owner = visit(app.owner_url, tab="Feedback")
    tab = owner.locator("#feedback-tab")
    expect(tab.locator("article").first).to_contain_text("<b>Wrong</b> ${1}")
    expect(tab.locator("article").first.locator("img")).to_be_visible()
    expect(tab.get_by_role("table", name="Ratings")).to_contain_text("95%")
    tab.get_by_role("button", name="Older").click()
    expect(tab.locator("article")).to_have_count(1)
    tab.get_by_text("Delete", exact=True).click()
    tab.get_by_role("button", name="Delete for good").click()
    expect(tab.locator("article")).to_have_count(20)
    expect(tab.get_by_role("button", name="Delete for good")).to_have_count(0)
    tab.get_by_role("button", name="With a comment").click()
    expect(tab.locator("article")).to_have_count(1)
    rows, files = unzipped(downloaded(owner, tab.get_by_role("button", name="Download").click).path())
    assert (len(rows), rows[-1]["prompt"], rows[-1]["expected"]) == (20, "What is it?", "Stripes")
    assert rows[-1]["file"][0] in files


def test_a_published_chat_is_read_by_another_until_it_is_taken_back(scripted_app, visit, tmp_path):
    app = scripted_app(ScriptedBackend(), proxied=True)
    chat = Chat(visit(app.url))
    chat.attach("clean.png")
    chat.ask('Look at "this" & <that>')
    chat.share("Publish…")
    chat.button("Publish and copy the link").click()
    link = chat.dialog.locator("pre").inner_text()
    chat.wait_for_clipboard(link)

    reader = visit(link)
    view = reader.get_by_role("dialog", name="Published chat")
    expect(view.frame_locator("iframe").locator(".answer")).to_contain_text('You said: Look at "this" & <that>')
    expect(view.get_by_role("button", name="Take back")).to_have_count(0)
    downloaded(reader, view.get_by_role("button", name="Download").click).save_as(tmp_path / "chat.html")
    view.get_by_role("button", name="Go to the app").click()
    expect(Chat(reader).questions).to_have_count(0)

    chat.page.goto(link)
    chat.page.get_by_role("button", name="Take back").click()
    expect(chat.page.get_by_text("The link has been taken back.")).to_be_visible()
    reader.goto(link)
    expect(view).to_contain_text("There is no chat at this link")

    saved = visit((tmp_path / "chat.html").as_uri(), offline=True)
    assert saved.get_by_alt_text("clean.png").evaluate("picture => picture.naturalWidth") > 0
