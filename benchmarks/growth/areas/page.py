"""What the page is sent, and what a chat stores. The model is scripted."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

import httpx

from benchmarks.growth.cases import Case, Result, Work
from hub.chats import Conversation, Setup
from hub.chats.archive import to_json
from hub.core.errors import TooLarge
from hub.core.events import TextDelta
from hub.core.messages import Message
from hub.media import list_pages
from hub.ocr.reader import PageReader
from hub.service import OWNER, Service
from hub.ui.ocr_pages import Following, news, ocr_job
from tests.chat_client import ChatClient
from tests.media.files import text_pdf
from tests.scripted import ScriptedBackend, scripted_service
from tests.serving import serve

MODEL = "test/scripted"
SENTENCE = "This is a sentence of an ordinary length, with **some** Markdown in it. "


def chat_of(service: Service, turns: int) -> Conversation:
    chat = Conversation()
    for number in range(turns):
        chat.add(Message.of("user", f"{number}. {SENTENCE * 4}"))
        list(service.chat(OWNER, chat, Setup(model=MODEL)))
    return chat


@contextmanager
def _sending(folder: Path, chats: int, turns: int) -> Iterator[Work]:
    with serve(scripted_service(ScriptedBackend(), data_dir=folder)) as app, httpx.Client(base_url=app.url) as http:
        for number in range(chats):
            other = Conversation()
            other.add(Message.of("user", f"{number}. {SENTENCE}"))
            app.service.chats.save(OWNER, other)
        chat, page = chat_of(app.service, turns), ChatClient(http)
        draft = {"chat": chat.id, "model": MODEL}
        page.do("arrive", **draft)
        yield lambda: Result(len(page.do("send", text=SENTENCE, shown=chat.path[-3].id, **draft).encode()))


def send_beside(chats: int, folder: Path) -> AbstractContextManager[Work]:
    return _sending(folder, chats, 2)


def send_after(turns: int, folder: Path) -> AbstractContextManager[Work]:
    return _sending(folder, 0, turns)


@contextmanager
def saved(turns: int, folder: Path) -> Iterator[Work]:
    with closing(scripted_service(ScriptedBackend(), data_dir=folder)) as service:
        yield lambda: Result(len(to_json(chat_of(service, turns)).encode()))


@contextmanager
def imported(messages: int, folder: Path) -> Iterator[Work]:
    """Through the page, which then draws it."""
    with serve(scripted_service(ScriptedBackend(), data_dir=folder)) as app, httpx.Client(base_url=app.url) as http:
        chat = Conversation()
        for _ in range(messages // 2):
            chat.add(Message.of("user", SENTENCE))
            list(chat.answer(Setup(model=MODEL), (event for event in [TextDelta(SENTENCE)])))
        export, page = to_json(chat).encode(), ChatClient(http)
        (path,) = http.post("/gradio_api/upload", files={"files": ("chat.json", export)}).json()
        http.timeout = None
        yield lambda: Result(len(export), f"{page.do('restore', values={'path': path}).count('data-node'):,} shown")


@contextmanager
def junk(megabytes: int, folder: Path) -> Iterator[Work]:
    file = folder / "junk.json"
    file.write_text('{"format": "lenshub-chat", "messages": [' + "[]," * (megabytes * 10**6 // 3) + "[]]}")
    with closing(scripted_service(ScriptedBackend(), data_dir=folder)) as service:

        def work() -> Result:
            try:
                service.chats.import_json(OWNER, file)
            except TooLarge:
                return Result(file.stat().st_size, "refused")
            return Result(file.stat().st_size, "imported")

        yield work


@contextmanager
def ocr(count: int, folder: Path) -> Iterator[Work]:
    """The bytes are those of every answer to a browser that asks as the tab does."""
    pages = list_pages(text_pdf(*(f"Page {number}" for number in range(count)), size=(595, 842)), "scan.pdf")
    with closing(scripted_service(ScriptedBackend(), data_dir=folder)) as service:

        def work() -> Result:
            job = ocr_job(PageReader(service, OWNER, service.spec(MODEL)), pages)
            browser, sent, running = Following(job=job.id), 0, True
            job.start()
            while running:
                job.wait(0.25)
                told = news(job, browser)
                sent, running = sent + len(json.dumps(told)), told["running"]
                browser.pages += len(told["pages"])
                browser.has_source = bool(told["current"]) and told["current"]["source"] != ""
            return Result(sent, f"{browser.pages} read")

        yield work


CASES = [
    Case("one Send, beside saved chats", 200, "chats", send_beside),
    Case("one Send, in a long chat", 20, "turns", send_after),
    Case("a saved chat", 20, "turns", saved),
    Case("an import", 400, "messages", imported),
    Case("an import of `[]`", 4, "MB", junk),
    Case("OCR in the page", 10, "pages", ocr),
]
