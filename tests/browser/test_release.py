"""A model's release from end to end: a demo file, an exported Space, its visitor's three ways in, and their rating."""

import base64
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from gradio_client import handle_file
from playwright.sync_api import expect

from hub.cli import main
from hub.demos.logos import read_logo
from tests.browser.chatting import SAMPLES, Chat
from tests.demos.samples import write_demo
from tests.judging import unzipped
from tests.processes import serving_process
from tests.real_models import VISION_MODEL
from tests.server.calling import call_tools, connect, data_url

QUESTION, PHOTO, SIGN = (
    "What does the text in this picture say?",
    "phone-exif6.JPG",
    re.compile("GATE 47", re.IGNORECASE),
)
OWNER, VISITOR = ("ada", "first-secret"), ("bob", "second-secret")
DEMO = f"""
title = "Sign reader"
logo = "logo.png"
models = ["{VISION_MODEL}"]
speech_model = "none"
tabs = ["chat"]
locked = ["temperature"]
feedback = true

[settings]
temperature = 0
detail = "low"
max_tokens = 16
"""


def logged_in(visit, url, login):
    page = visit("about:blank")
    page.route(lambda address: not address.startswith(url), lambda route: route.abort())  # The Hub's header of a Space.
    page.goto(url)
    page.get_by_label("username").fill(login[0])
    page.get_by_label("password").fill(login[1])
    page.get_by_role("button", name="Login").click()
    return page


@pytest.mark.slow
def test_an_exported_demo_serves_a_visitor_three_ways_and_its_owner_gets_their_rating(visit, tmp_path):
    space = tmp_path / "space"
    assert main(["space", "export", str(space), "--demo", str(write_demo(tmp_path, DEMO)), "--hardware", "cpu"]) == 0
    logo = base64.b64encode(read_logo(tmp_path / "logo.png")[1]).decode()
    (tmp_path / "logo.png").unlink()
    variables = {
        "SPACE_ID": "ada/sign-reader",
        "SYSTEM": "spaces",
        "LENSHUB_AUTH": ",".join(map(":".join, (OWNER, VISITOR))),
        "LENSHUB_DATA_DIR": str(tmp_path / "data"),
        # Without a token the feedback stays on the disk.
        "HF_TOKEN": "",
        "HF_TOKEN_PATH": str(tmp_path / "no-token"),
    }
    with serving_process("app.py", "--host", "127.0.0.1", "--port", "0", cwd=space, **variables) as app:
        url = app.printed("Page: (.+)")
        app.printed("Ready")

        page = logged_in(visit, url, VISITOR)
        chat = Chat(page)
        expect(page.locator(".brand img")).to_have_attribute("src", f"data:image/png;base64,{logo}")
        expect(chat.field("Temperature")).to_be_disabled()
        chat.attach(PHOTO)
        answer = chat.ask(QUESTION).locator(".markdown").inner_text().strip()
        assert SIGN.search(answer)
        expect(page.get_by_role("tab")).to_have_text(["Chat"])
        chat.button("Good answer").click()
        expect(chat.button("Good answer")).to_have_attribute("aria-pressed", "true")

        # Unlocked, this temperature would give noise.
        with connect(url, auth=VISITOR) as client:
            from_code = client.predict(QUESTION, [handle_file(SAMPLES / PHOTO)], temperature=2, api_name="/chat")
        assert from_code.strip() == answer
        asked = {"message": QUESTION, "files": [data_url(SAMPLES / PHOTO, "image/jpeg")], "temperature": 2}
        with ThreadPoolExecutor() as aside:  # Playwright has this thread's event loop.
            (from_mcp,) = aside.submit(call_tools, url, ("chat", asked), auth=VISITOR).result()
        assert from_mcp.strip().startswith(answer)

        page = logged_in(visit, url, OWNER)
        page.get_by_role("tab", name="Feedback").click()
        with page.expect_download() as started:
            page.locator("#feedback-tab").get_by_role("button", name="Download").click()
        (row,), files = unzipped(started.value.path())
        assert (row["prompt"], row["verdict"], row["answers"][0]["text"].strip()) == (QUESTION, "good", answer)
        assert row["file"][0] in files
        assert "Traceback" not in app.output
