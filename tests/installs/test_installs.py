"""The main job, outside the checkout: as a Space, from a wheel, and from a git URL."""

import re
from contextlib import closing, contextmanager

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from tests.browser.chatting import Chat
from tests.chat_client import ChatClient
from tests.installs.conftest import SAMPLES, run
from tests.processes import serving_process
from tests.real_models import TEXT_MODEL, VISION_MODEL

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

QUESTION = "What does the text in this picture say?"
SIGN = re.compile("GATE 47", re.IGNORECASE)


@contextmanager
def served(program, *arguments, cwd, data, **variables):
    """Yields the page's address and the process, once the model is ready."""
    variables |= {"LENSHUB_HOST": "127.0.0.1", "LENSHUB_PORT": "0", "LENSHUB_DATA_DIR": str(data), "PYTHONPATH": ""}
    with serving_process(*arguments, program=program, cwd=cwd, **variables) as process:
        process.printed("Ready: ")
        yield process.printed(r"Page: (\S+)"), process
        assert process.terminate() == 0
        assert "Traceback" not in process.output


def test_an_exported_space_answers_about_a_picture_and_refuses_a_visitor(clean, space, visit, tmp_path):
    on_a_space = {"SPACE_ID": "ada/gate-reader", "SYSTEM": "spaces"}
    with served(clean.program("python"), "app.py", cwd=space, data=tmp_path, **on_a_space) as (url, process):
        page = visit(url)
        chat = Chat(page)
        expect(page).to_have_title("Gate reader")
        expect(chat.tab.get_by_text("Read this sign.")).to_be_visible()
        chat.attach("phone-exif6.JPG")
        expect(chat.ask(QUESTION)).to_contain_text(SIGN)

        expect(page.get_by_role("tab", name="Models")).to_have_count(0)
        assert "Owner's link" not in process.output
        assert httpx.get(f"{url}/v1/models").status_code in (401, 403)
        assert httpx.get(f"{url}/gradio_api/file={space / 'app.py'}").status_code in (403, 404)
        assert str(space) not in httpx.get(f"{url}/config").text
        with closing(Client(url, verbose=False, analytics_enabled=False)) as visitor:
            for action in ("describe", "download", "erase", "release"):
                with pytest.raises(AppError, match="Only the owner"):
                    visitor.predict({action: {"name": "acme/absent", "quant": "none"}}, api_name=f"/models_{action}")
        with httpx.Client(base_url=url, timeout=120) as http:
            for model, quant in ((TEXT_MODEL, "none"), (str(space), "none"), (VISION_MODEL, "4bit")):
                assert "Only the owner" in ChatClient(http).do("send", text="Hello", model=model, quant=quant)
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and QUESTION.encode() in file.read_bytes()]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_lenshub_does_the_main_job(clean, source, wheel, repository, space, visit, tmp_path):
    clean.pip("install", wheel if source == "wheel" else f"git+{repository.as_uri()}")
    clean.pip("check")
    lenshub = clean.program("lenshub")

    picture = ["--file", SAMPLES / "phone-exif6.JPG", "--temperature", "0", "-n", "30"]
    assert SIGN.search(run(lenshub, "chat", "-m", VISION_MODEL, *picture, QUESTION, cwd=tmp_path))

    with served(lenshub, "-m", VISION_MODEL, cwd=tmp_path, data=tmp_path / "data") as (url, _):
        page = visit(url)
        chat = Chat(page)
        expect(page.locator("#app")).to_have_css("position", "fixed")
        chat.field("Token limit").fill("8")
        chat.tab.get_by_role("button", name="What is the total on this receipt?").click()
        expect(chat.questions.locator("img")).to_be_visible()
        expect(chat.answers).to_contain_text("to first token")

    run(lenshub, "space", "export", "again", "--demo", "video", "--hardware", "cpu", cwd=tmp_path)
    assert (tmp_path / "again/requirements.txt").read_text() == (space / "requirements.txt").read_text()
    assert list(tmp_path.glob("again/examples/*/*.mp4"))
    assert not list(tmp_path.glob("again/**/spaces"))
