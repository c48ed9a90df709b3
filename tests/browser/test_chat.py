"""What only a browser can show of the Chat tab. Its logic is tested in tests/ui/chat."""

import base64
import html
import re

import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from hub.core.events import Progress, ReasoningDelta, ToolCalled
from hub.core.info import Knob
from hub.core.messages import Image, ToolCall, Video
from tests.browser.chatting import SAMPLES, Chat, choose
from tests.loopback import listening, wait_until
from tests.scripted import Gate, ScriptedBackend
from tests.server.proxy import proxying

PHONE = {"viewport": {"width": 375, "height": 720}, "is_mobile": True, "has_touch": True}
HAND_OVER = """(element, [type, name, encoded]) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0))], name));
  const options = { bubbles: true, cancelable: true, clipboardData: files, dataTransfer: files };
  element.dispatchEvent(type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options));
}"""


def hand_over(element, event, name):
    element.evaluate(HAND_OVER, [event, name, base64.b64encode((SAMPLES / name).read_bytes()).decode()])


def test_a_conversation_is_rendered_copied_retried_edited_and_undone(scripted_app, visit):
    model = ScriptedBackend()
    app = scripted_app(model)
    chat = Chat(visit(app.url))
    fetched = []
    chat.page.on("request", lambda request: fetched.append(request.url))
    text = (
        "It is $30 and $40, <like this>, and $x^2$.\n\n```python\ndef f():\n    return 1\n```\n\n"
        f"![a]({app.url}/tracker.png) ${{1+1}} {{{{x}}}} "
        f"<img src={app.url}/tracker.png onerror=\"document.title='run'\">"
    )
    model.say(text)
    chat.box.fill("  indented <b>question</b>")
    chat.box.press("Enter")
    expect(chat.answers).to_contain_text("It is $30 and $40, <like this>, and")
    expect(chat.answers).to_contain_text("${1+1} {{x}}")
    expect(chat.answers.locator("math msup")).to_be_visible()
    expect(chat.box).to_have_value("")
    assert chat.questions.locator(".bubble").inner_text() == "  indented <b>question</b>"
    assert chat.page.title() == "lenshub"
    assert not [url for url in fetched if "tracker" in url]

    chat.button("Copy").click()
    chat.wait_for_clipboard("def f():\n    return 1\n")
    chat.button("Copy answer").click()
    chat.wait_for_clipboard(text)

    model.say("Second try")
    chat.button("Retry").click()
    expect(chat.answers).to_contain_text("Second try")
    chat.button("Earlier version").click()
    expect(chat.answers).to_contain_text("It is $30")

    chat.button("Edit").click()
    chat.tab.get_by_label("Edited message").fill("Other words")
    chat.button("Save and send").click()
    expect(chat.answers).to_contain_text("You said: Other words")
    chat.button("Undo").click()
    expect(chat.answers).to_contain_text("It is $30")
    chat.button("Undo").dblclick()
    expect(chat.box).to_have_value("  indented <b>question</b>")
    expect(chat.questions).to_have_count(0)
    chat.button("Redo").click()
    expect(chat.answers).to_contain_text("It is $30")
    expect(chat.box).to_have_value("")


@pytest.mark.slow
def test_files_arrive_by_upload_paste_drop_and_camera_and_a_bad_one_loses_nothing(scripted_app, visit):
    model = ScriptedBackend()
    chat = Chat(visit(scripted_app(model).url))
    chat.box.fill("Typed first")
    chat.attach("cut-off.png", "phone.HEIC")
    expect(chat.attached.first).to_contain_text("cut-off.png")
    chat.button("Send").click()
    expect(chat.problem).to_contain_text("Remove cut-off.png")
    expect(chat.box).to_have_value("Typed first")
    chat.button("Remove cut-off.png").click()

    hand_over(chat.box, "paste", "clean.png")
    hand_over(chat.tab.locator("#scroll"), "drop", "phone-rotated.MOV")
    expect(chat.attached.locator("figcaption").last).to_have_text(re.compile(r"0:05"))
    expect(chat.tab.locator(".cost")).to_contain_text("192 for media")

    chat.button("Use the camera").click()
    chat.button("Take a picture").click()
    expect(chat.attached).to_have_count(4)
    chat.button("Use the camera").click()
    chat.button("Record a clip").click()
    chat.page.wait_for_function(
        "start => document.querySelector('#camera video').currentTime > start + 1",
        arg=chat.tab.locator("#camera video").evaluate("video => video.currentTime"),
    )
    chat.button("Finish the clip").click()
    expect(chat.attached).to_have_count(5)
    chat.button("Send").click()
    expect(chat.answers).to_contain_text("You said: Typed first")
    assert [type(part) for part in model.requests[0].media] == [Image, Image, Video, Image, Video]


@pytest.mark.slow
def test_settings_reasoning_and_tools(scripted_app, visit):
    knobs = (Knob("downsample_mode", "Downsampling", "16x", ("4x", "16x")),)
    model = ScriptedBackend(reasoning=True, thinking_switch=True, tools=True, knobs=knobs)
    chat = Chat(visit(scripted_app(model, system_prompt="Be brief.").url))
    expect(chat.field("System prompt")).to_have_value("Be brief.")
    chat.field("Downsampling").select_option("4x")
    chat.field("Thinking").select_option("On")
    chat.field("Thinking budget").fill("50")
    chat.field("Tools").fill('[{"name": "weather"}]')
    chat.tab.locator('[data-for="temperature"]').fill("0.5")

    queue, thinking = Gate(Progress("queue", 2)), Gate()
    model.say(queue, ReasoningDelta("Let me see."), thinking, ToolCalled(ToolCall("1", "weather", '{"city": "Oslo"}')))
    chat.send("Rain?")
    expect(chat.growing).to_contain_text("number 2 in line")
    queue.open()
    expect(chat.growing).to_contain_text("Thinking…")
    thinking.open()
    expect(chat.answers.locator(".call")).to_contain_text('{"city": "Oslo"}')
    expect(chat.answers.get_by_text("Let me see.")).to_be_hidden()
    chat.answers.get_by_text("Thought for").click()
    expect(chat.answers.get_by_text("Let me see.")).to_be_visible()

    chat.tab.get_by_label("Result of weather").fill("Drizzle")
    chat.button("Send result").click()
    expect(chat.answers.last).to_contain_text("You said: Drizzle")
    request = model.requests[-1]
    assert (request.thinking, request.thinking_budget, request.sampling.temperature) == (True, 50, 0.5)
    assert request.processor_kwargs == {"downsample_mode": "4x"}


@pytest.mark.slow
def test_two_visitors_never_see_or_stop_each_other_and_a_closed_tab_cancels(scripted_app, visit):
    model = ScriptedBackend()
    app = scripted_app(model, proxied=True)
    first, second = Chat(visit(app.url)), Chat(visit(app.url))
    for chat, name in ((first, "Ada"), (second, "Bob")):
        model.say(f"Hello {name}", Gate())
        chat.send(f"I am {name}")
        expect(chat.growing).to_contain_text(f"Hello {name}")

    second.button("Stop").click()
    expect(second.answers).to_contain_text("Stopped")
    expect(second.tab).not_to_contain_text("Ada")
    expect(first.tab).not_to_contain_text("Bob")
    expect(first.growing).to_be_visible()

    model.cancelled.clear()
    first.page.close()
    model.wait_until_cancelled()


@pytest.mark.slow
def test_a_chat_survives_a_reload_in_mid_answer_and_is_managed_from_the_list(scripted_app, visit, tmp_path):
    model = ScriptedBackend()
    chat = Chat(visit(scripted_app(model).url))
    chat.field("Seed").fill("7")
    model.say("The first half", Gate())
    chat.send("A long story")
    expect(chat.growing).to_contain_text("The first half")
    chat.page.reload()
    expect(chat.answers).to_contain_text(re.compile("The first half.*Stopped", re.DOTALL))
    expect(chat.field("Seed")).to_have_value("7")

    with chat.page.expect_download() as download:
        chat.share("Export as JSON")
    download.value.save_as(tmp_path / "export.json")

    entry = chat.tab.locator(".entry")
    entry.hover()
    chat.button("Rename").click()
    chat.tab.get_by_label("Title").fill("Renamed")
    chat.page.keyboard.press("Enter")
    chat.button("Renamed").hover()
    chat.button("Delete").click()
    entry.locator(".danger").click()
    expect(entry).to_have_count(0)
    expect(chat.questions).to_have_count(0)

    chat.tab.locator("#import").set_input_files(tmp_path / "export.json")
    expect(chat.answers).to_contain_text("The first half")


@pytest.mark.slow
def test_on_a_phone_an_example_is_one_tap_and_nothing_overflows_or_comes_from_elsewhere(scripted_app, visit):
    model = ScriptedBackend()
    app = scripted_app(model)
    chat = Chat(visit(app.url, color_scheme="dark", **PHONE))
    model.say("```\n" + "wide " * 60 + "\n```\n" + "x" * 200)
    chat.button("What happens in this video?").tap()
    expect(chat.answers).to_contain_text("wide")
    expect(chat.box).to_be_in_viewport()
    assert chat.tab.locator("#scroll").evaluate("it => it.scrollWidth <= innerWidth")

    chat.field("Temperature").fill("0.2")
    chat.button("Close the settings").tap()
    chat.button("Start a new chat").tap()
    chat.button("Chats").tap()
    chat.tab.locator(".entry .title").tap()
    expect(chat.answers).to_be_visible()
    expect(chat.tab.locator("#history")).to_be_hidden()
    fetched = chat.page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert [url for url in fetched if not url.startswith(app.url)] == []


@pytest.mark.slow
def test_a_model_is_picked_from_the_list_or_by_typing_its_name(scripted_app, visit):
    gate = Gate(Progress("download", 5_000_000, 20_000_000))
    listed, typed = ScriptedBackend("acme/listed", vision=False), ScriptedBackend("acme/typed", load_gate=gate)
    chat = Chat(visit(scripted_app(ScriptedBackend(), listed, typed, models=("test/scripted", "acme/listed")).url))
    picker = chat.tab.get_by_label("Model", exact=True)
    picker.fill("listed")
    chat.page.get_by_role("option", name="acme/listed").click()
    expect(chat.status).to_contain_text("listed · cpu")
    expect(chat.button("Use the camera")).to_be_hidden()

    picker.fill("acme/typed")
    picker.press("Enter")
    expect(chat.status).to_contain_text("5.0 MB of 20 MB")
    gate.open()
    expect(chat.status).to_have_attribute("data-state", "ready")
    choose(chat.tab.get_by_label("Precision"), "4-bit")
    wait_until(lambda: len(typed.loads) == 2)
    assert [options.quant for options in typed.loads] == ["none", "4bit"]


@pytest.mark.slow
def test_a_copied_link_works_in_an_iframe_behind_a_proxy_prefix(scripted_app, visit):
    other = ScriptedBackend("acme/other")
    app = scripted_app(ScriptedBackend(), other, proxied=True, root_path="/demo")
    with proxying(lambda: app.url, "/demo") as public:
        first = Chat(visit(f"{public}/?model=acme/other"), ready=False)
        expect(first.tab.get_by_label("Model", exact=True)).to_have_value("acme/other")
        first.field("Top-k").fill("12")
        first.box.fill("What & why?")
        first.share("Copy link")
        link = first.dialog.locator("pre").inner_text()
        first.wait_for_clipboard(link)
        assert link.startswith(f"{public}/?")

        frame = f'<iframe src="{html.escape(link)}" width="1200" height="700"></iframe>'
        with listening(HTMLResponse(frame)) as host:
            second = Chat(visit(host).frame_locator("iframe"), ready=False)
            expect(second.box).to_have_value("What & why?")
            expect(second.tab.get_by_label("Model", exact=True)).to_have_value("acme/other")
            assert not other.requests
            second.attach("clean.png")
            second.button("Send").click()
            expect(second.answers).to_contain_text("You said: What & why? [clean.png]")
    assert other.requests[0].sampling.top_k == 12


@pytest.mark.slow
def test_a_page_opens_without_the_queue_and_outlasts_calls_that_fail(scripted_app, visit):
    gate = Gate()
    app = scripted_app(ScriptedBackend(load_gate=gate))
    page, addresses = visit("about:blank"), []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(app.url)
    chat = Chat(page, ready=False)
    page.route("**/component_server/", lambda route: route.abort())
    expect(chat.tab.get_by_text("The server did not answer")).to_be_visible()
    gate.open()
    page.unroute("**/component_server/")
    expect(chat.status).to_have_attribute("data-state", "ready")
    expect(chat.tab.get_by_text("The server did not answer")).to_be_hidden()
    assert not [address for address in addresses if "/queue/" in address]
