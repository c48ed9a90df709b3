"""One Chromium for every browser test, and the apps that it visits."""

import os
import shutil
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from hub.core.settings import Settings
from hub.engine.scheduler import Scheduler
from hub.service import OWNER, Service
from tests.real_models import SPEECH_MODEL, VISION_MODEL
from tests.scripted import scripted_service
from tests.serving import serve

PATIENCE_MS = 120_000
LAPTOP = {"width": 1280, "height": 800}


# Playwright keeps an event loop running on this thread, which the tests of other folders must not meet.
@pytest.fixture(scope="package")
def launch():
    """`launch(*flags)` starts a Chromium whose camera and microphone are fakes. Close it after use."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Browser tests need chromium on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    fakes = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield lambda *flags: playwright.chromium.launch(executable_path=chromium, args=[*fakes, *flags])


@pytest.fixture(scope="package")
def browser(launch):
    with closing(launch()) as it:
        yield it


@pytest.fixture
def visit(browser):
    """`visit(url, tab="OCR")` opens the page as a new browser would. Keywords go to Playwright's `new_context`."""
    with ExitStack() as contexts:

        def open_page(url, tab=None, browser=browser, **options):
            clipboard = ["clipboard-read", "clipboard-write"]
            options = {"viewport": LAPTOP, "permissions": clipboard, "reduced_motion": "reduce", **options}
            context = browser.new_context(**options)
            contexts.callback(lambda: browser.is_connected() and context.close())
            context.set_default_timeout(PATIENCE_MS)
            page = context.new_page()
            page.goto(url)
            if tab:
                page.get_by_role("tab", name=tab).click()
            return page

        yield open_page


@pytest.fixture
def scripted_app(tmp_path):
    """`scripted_app(*backends, **settings)` serves those backends until the test ends."""
    with ExitStack() as apps:

        def start(*backends, **settings):
            return apps.enter_context(serve(scripted_service(*backends, data_dir=tmp_path, **settings)))

        yield start


@pytest.fixture(scope="package")
def real_app(tmp_path_factory):
    """The real vision model, loaded once."""
    settings = Settings(
        models=(VISION_MODEL,), speech_model=SPEECH_MODEL, port=0, data_dir=tmp_path_factory.mktemp("data")
    )
    with serve(Service(settings, Scheduler(settings.queue.active, 2**32))) as app:
        list(app.service.load(OWNER, app.service.spec(VISION_MODEL)))
        yield app
