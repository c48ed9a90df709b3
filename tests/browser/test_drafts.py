"""The store of drafts that every tab shares, on a bare page."""

import pytest
from starlette.responses import HTMLResponse

from hub.ui.theme import static_text
from tests.loopback import listening

PAGE = f"""<script>{static_text("drafts.js")}
const failures = [];
const drafts = new Drafts("test", (error) => failures.push(error.name));
const read = async () => {{
  const {{ files, lost }} = await drafts.getFiles("tray");
  return [drafts.get("text", ""), await Promise.all(files.map(async (it) => it.name + await it.text())), lost];
}};
const write = () => {{
  drafts.set("text", "Hi 🙂");
  return drafts.setFiles("tray", [new File(["1"], "b"), new File(["2"], "a")]);
}};
</script>"""


@pytest.fixture
def page(visit):
    with listening(HTMLResponse(PAGE)) as url:
        page = visit(url)
        page.evaluate("write()")
        yield page


def test_a_draft_outlasts_a_reload_in_its_own_browser_tab_until_it_is_cleared(page):
    other = page.context.new_page()
    other.goto(page.url)
    assert other.evaluate("read()") == ["", [], []]
    page.reload()
    assert page.evaluate("read()") == ["Hi 🙂", ["b1", "a2"], []]
    page.evaluate("drafts.getFiles('tray').then(({ files }) => drafts.setFiles('tray', files.slice(1)))")
    page.reload()
    assert page.evaluate("read()") == ["Hi 🙂", ["a2"], []]
    page.evaluate("Drafts.clear()")
    assert page.evaluate("read()") == ["", [], []]


def test_what_the_browser_refuses_or_has_dropped_is_told(page):
    page.evaluate("drafts.set('text', 'x'.repeat(20_000_000))")
    assert page.evaluate("failures") == ["QuotaExceededError"]
    next_month = page.context.new_page()
    next_month.goto(page.url)
    next_month.evaluate("() => { const then = Date.now() + 30 * 86_400_000; Date.now = () => then; return read() }")
    assert page.evaluate("read()") == ["", [], ["b", "a"]]
