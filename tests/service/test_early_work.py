"""The work that visitors cause before they send a message is bounded too."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from hub.chats.archive import to_json
from hub.core.errors import Busy
from hub.media import ReadOptions
from hub.models.machine import Memory
from hub.service import OWNER, Caller
from hub.service.limits import AT_ONCE, AT_ONCE_EACH, LEAST_FREE_BYTES
from tests.chats.examples import full_chat
from tests.loopback import wait_until
from tests.scripted import ScriptedBackend
from tests.service.asking import OTHER_VISITOR, VISITOR, ask, question

PICTURE = Path(__file__).parents[1] / "samples" / "clean.png"


class SlowToMeasure(ScriptedBackend):
    """It measures the prompt "wait" only once it is `released`."""

    def __init__(self):
        super().__init__()
        self.waiting = []
        self.released = threading.Event()

    def measure(self, request):
        if "wait" in request.messages[0].text:
            self.waiting.append(request)
            self.released.wait()
        return super().measure(request)


@pytest.fixture
def backend():
    return SlowToMeasure()


@pytest.fixture
def service(make_service, backend):
    service = make_service(backend)
    ask(service)
    return service


def measure(service, caller, *parts):
    return service.measure(caller, service.spec("test/scripted"), question(*parts))


@contextmanager
def measuring(service, backend, callers):
    with ThreadPoolExecutor(len(callers)) as pool:
        try:
            for caller in callers:
                pool.submit(measure, service, caller, "wait")
            wait_until(lambda: len(backend.waiting) == len(callers))
            yield
        finally:
            backend.released.set()


def test_one_visitor_cannot_take_every_place(service, backend):
    with measuring(service, backend, [VISITOR] * AT_ONCE_EACH):
        with pytest.raises(Busy):
            measure(service, VISITOR)
        with pytest.raises(Busy):
            service.files.read_file(VISITOR, PICTURE)
        assert measure(service, OTHER_VISITOR)
    assert measure(service, VISITOR)


def test_a_crowd_leaves_the_owner_room(service, backend):
    with measuring(service, backend, [Caller(f"browser:{number}") for number in range(AT_ONCE)]):
        with pytest.raises(Busy):
            measure(service, VISITOR)
        assert measure(service, OWNER)


def test_visitors_files_are_not_decoded_into_the_last_of_the_memory(service, monkeypatch, tmp_path):
    export = tmp_path / "chat.json"
    export.write_text(to_json(full_chat()), encoding="utf-8")
    (page,) = service.files.list_pages(VISITOR, PICTURE, ReadOptions())
    monkeypatch.setattr("hub.service.limits.host_memory", lambda: Memory(10**10, LEAST_FREE_BYTES - 1))
    for decode in (
        lambda caller: service.files.read_file(caller, PICTURE),
        lambda caller: service.files.list_pages(caller, PICTURE, ReadOptions()),
        lambda caller: service.chats.import_json(caller, export),
    ):
        assert decode(OWNER)
        with pytest.raises(Busy, match="short of memory"):
            decode(VISITOR)
    with pytest.raises(Busy, match="short of memory"):
        page.render()
    assert ask(service, caller=VISITOR)
