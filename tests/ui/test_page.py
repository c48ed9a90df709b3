"""The handlers of the tabs that gradio's own components make up, called without a server."""

from contextlib import closing
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from hub.core.errors import Busy
from hub.ui.page import build_page
from tests.scripted import ScriptedBackend, scripted_service

REQUEST = SimpleNamespace(cookies={}, username=None, session_hash="visit", url="http://localhost/")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with closing(scripted_service(ScriptedBackend(), data_dir=tmp_path_factory.mktemp("data"))) as service:
        yield service


@pytest.fixture(scope="module")
def listeners(service):
    return {listener.api_name: listener for listener in build_page(service).fns.values()}


def test_a_comparison_takes_half_a_surrogate_pair_and_hands_its_state_to_gradio_to_free(listeners):
    listener = listeners["compare_send"]
    values = {control: control.value for control in listener.inputs}
    (box,) = (control for control in values if control.get_block_name() == "multimodaltextbox")
    (state,) = (control for control in values if control.stateful)
    first, *later = listener.fn(values | {box: {"text": "Cut \ud83d", "files": []}}, REQUEST)
    assert state in first
    assert state in listener.outputs
    assert "You said: Cut \ufffd" in str(later[-1].values())


def test_opening_the_page_is_one_call_and_no_queued_event(listeners):
    opening = [listener for listener in listeners.values() if any(name == "load" for _, name in listener.targets)]
    assert [listener.queue for listener in opening] == [False]


def test_the_ocr_preview_says_that_the_server_is_busy(listeners, service):
    with patch.object(service.files, "list_pages", side_effect=Busy("Try again in a moment.")):
        assert "Try again in a moment." in listeners["ocr_preview"].fn(REQUEST, ["scan.png"], "")
