"""The Chat tab, as a person uses it."""

import re
from pathlib import Path

from playwright.sync_api import expect

SAMPLES = Path(__file__).parents[1] / "samples"


class Chat:
    """Waits for the tab to be drawn and its model to be ready, unless `ready` is false."""

    def __init__(self, page, ready=True):
        self.page = page
        self.tab = page.locator("#chat")
        self.box = self.tab.get_by_label("Message", exact=True)
        self.status = self.tab.locator(".status")
        self.questions = self.tab.locator(".question")
        self.answers = self.tab.locator("#transcript .answer")
        self.growing = self.tab.locator("#live .answer")
        self.attached = self.tab.locator(".attached")
        self.problem = self.tab.locator("#problem")
        self.dialog = self.tab.locator("#sheet")
        expect(self.status).to_have_attribute("data-state", re.compile("ready|failed" if ready else "."))
        assert self.status.get_attribute("data-state") != "failed", self.problem.inner_text()

    def button(self, name):
        return self.tab.get_by_role("button", name=name, exact=True)

    def attach(self, *names):
        self.tab.locator("#files").set_input_files([SAMPLES / name for name in names])

    def send(self, text):
        self.box.fill(text)
        self.button("Send").click()

    def ask(self, text):
        """Send a message and return its finished answer."""
        count = self.answers.count()
        self.send(text)
        expect(self.answers).to_have_count(count + 1)
        return self.answers.last

    def field(self, label):
        """A field of the settings, which are opened if need be."""
        if not self.tab.locator("#sidebar").is_visible():
            self.button("Settings").click()
        return self.tab.locator("#sidebar").get_by_label(label, exact=True)

    def share(self, item):
        self.button("Share and export").click()
        self.button(item).click()

    def wait_for_clipboard(self, text):
        while self.page.evaluate("navigator.clipboard.readText()") != text:
            self.page.wait_for_timeout(50)


def choose(dropdown, option):
    """Picks from the dropdown's own list: that of another may still be fading out."""
    dropdown.click()
    dropdown.page.locator(f"#{dropdown.get_attribute('aria-controls')}").get_by_role("option", name=option).click()
    expect(dropdown).to_have_value(re.compile(option))


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return Path(started.value.path()).read_text("utf-8-sig")


def watch(page):
    """A list that gathers whatever fails on the page."""
    failures = []
    page.on("pageerror", lambda error: failures.append(error.message))
    page.on("response", lambda response: response.status < 400 or failures.append((response.status, response.url)))
    page.expose_function("toasted", lambda text: failures.append(text))
    page.add_init_script("""new MutationObserver(() => {
      for (const toast of document.querySelectorAll(".toast-body")) toasted(toast.textContent);
    }).observe(document, { subtree: true, childList: true })""")
    return failures
