"""Visitors of a Space under the real `spaces` package."""

import sys

import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from tests.browser.chatting import Chat, watch
from tests.lending import APP_ON_THE_CPU, Lender, quota_token, zerogpu_variables
from tests.loopback import listening
from tests.processes import serving_process
from tests.tiny import checkpoint

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU is Linux")]


def test_three_visitors_at_once_are_answered_on_their_own_quotas_and_no_picture_is_read_twice(visit, tmp_path):
    lender, tokens = Lender(), [quota_token(name) for name in ("ada", "bob", "cy")]
    lender.idle = False
    with (
        zerogpu_variables(lender, checkpoint("qwen3_vl"), tmp_path) as variables,
        serving_process(*APP_ON_THE_CPU, "--visitor-tokens", "8", **variables) as app,
        # Outside a frame, gradio would ask huggingface.co for the Space's header.
        listening(HTMLResponse(f'<iframe src="{app.printed("Page: (.+)")}" width=1260 height=770></iframe>')) as site,
    ):
        pages = [visit("about:blank", extra_http_headers={"x-ip-token": token}) for token in tokens]
        failures = [watch(page) for page in pages]
        for page in pages:
            page.goto(site, wait_until="commit")
        chats = [Chat(page.frame_locator("iframe")) for page in pages]
        chats[0].attach("clean.png")
        expect(chats[0].attached).to_have_count(1)
        for number, chat in enumerate(chats):
            chat.box.fill(f"Question {number}")
        for chat in chats:
            chat.button("Send").dispatch_event("click")
        for number, chat in enumerate(chats):
            expect(chat.answers).to_contain_text("to first token")
            expect(chat.questions).to_contain_text(f"Question {number}")
        assert sorted(asked["token"] for asked in lender.asked("schedule")) == sorted(tokens)

        expect(chats[0].ask("And then?")).to_contain_text("to first token")
        assert len({allowed["pid"] for allowed in lender.asked("allow")}) == 4
        chats[0].button("What the model saw").last.click()
        expect(chats[0].dialog.locator(".seen")).to_contain_text("from the cache")
        assert failures == [[], [], []]
        assert app.terminate() == 0
    assert "Traceback" not in app.output
