from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from hub.chats import Conversation, Setup
from hub.chats.archive import from_json, to_json
from hub.core.errors import TooLarge
from hub.core.events import Notice, Progress
from hub.core.messages import Document, Message
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.media import ReadOptions, read_file
from hub.service import OWNER, Caller
from tests.media.files import FACT, long_pdf
from tests.scripted import Gate, ScriptedBackend, scripted_service, spoken

(REPORT,) = read_file(long_pdf(), "report.pdf", ReadOptions(pdf="auto"))
QUESTION = Message.of("user", REPORT, "What is the keeper paid?")


@pytest.fixture
def start(tmp_path):
    with ExitStack() as services:
        yield lambda backend, **how: services.enter_context(
            closing(scripted_service(backend, data_dir=tmp_path, **how))
        )


def ask(service, *messages, caller=OWNER, trim=True):
    return service.generate(caller, service.spec("test/scripted"), Request(messages, trim=trim))


def notices(events):
    return [event.text for event in events if isinstance(event, Notice)]


def test_the_model_gets_the_matching_page_as_labelled_text_and_as_a_picture(start):
    backend = ScriptedBackend()
    assert notices(ask(start(backend), QUESTION)) == ["Read 1 of 100 pages of report.pdf (63)."]
    ((picture, excerpt, *_),) = (message.parts for message in backend.requests[0].messages)
    assert (picture.name, excerpt.name) == ("report.pdf, page 63", "report.pdf, page 63")
    assert FACT in excerpt.text


@pytest.mark.parametrize(("context", "trim"), [(100_000, True), (4096, False)])
def test_a_document_that_fits_or_may_not_be_cut_goes_whole(start, context, trim):
    backend = ScriptedBackend(context_length=context)
    assert notices(ask(start(backend), QUESTION, trim=trim)) == []
    assert backend.requests[0].messages == (QUESTION,)


@pytest.mark.parametrize(("follow_up", "page"), [("And district 17?", 17), ("Why?", 63)])
def test_a_follow_up_chooses_again(start, follow_up, page):
    backend = ScriptedBackend(vision=False)
    list(ask(start(backend), QUESTION, Message.of("assistant", "4,217"), Message.of("user", follow_up)))
    first, _, last = backend.requests[0].messages
    assert first == Message.of("user", QUESTION.text)
    assert f"report.pdf, page {page}" in [part.name for part in last.parts[:-2]]


def test_a_short_file_beside_a_long_one_goes_whole(start):
    backend, note = ScriptedBackend(), Document("note.txt", "He wants 5,000.")
    events = ask(start(backend), Message.of("user", note, *QUESTION.parts))
    assert notices(events) == ["Read 1 of 1 passage of note.txt, and 1 of 100 pages of report.pdf (63)."]
    assert note in backend.requests[0].messages[0].parts


def test_no_more_is_chosen_than_fits(start):
    backend = ScriptedBackend(context_length=500)
    list(ask(start(backend), Message.of("user", REPORT, "How much barley?")))
    assert 200 < backend.measure(backend.requests[0]).tokens <= 375


def test_a_page_that_cannot_be_shown_still_goes_as_text(start, tmp_path):
    (file := tmp_path / "report.pdf").write_bytes(long_pdf())
    question = Message.of("user", *read_file(file, vision=False), QUESTION.text)
    backend = ScriptedBackend()
    limited = start(backend, options=LoadOptions(limit_media={"image": 0}))
    assert "--limit-media" in notices(ask(limited, Message.of("user", REPORT, QUESTION.text)))[0]
    file.unlink()
    gone = replace(question.parts[0], text_only=False)
    assert "cannot be opened" in notices(ask(start(backend), Message.of("user", gone, QUESTION.text)))[0]
    assert [(request.media, FACT in spoken(request.messages[0])) for request in backend.requests] == [((), True)] * 2


@pytest.mark.parametrize("context", [4096, 400])
def test_a_summary_reads_every_line_once_and_then_the_notes(start, context):
    backend = ScriptedBackend(context_length=context)
    events = list(ask(start(backend), Message.of("user", REPORT, "Summarise this")))
    read = "".join(spoken(request.messages[0]) for request in backend.requests)
    assert all(read.count(line) == 1 for line in REPORT.text.splitlines() if line)
    assert all(backend.measure(request).tokens < context for request in backend.requests)
    parts = next(event.total for event in events if isinstance(event, Progress) and event.total)
    assert notices(events) == [f"Too long to read at once: this answer is from notes on each of {parts} parts."]
    assert backend.requests[-1].messages[0].text.endswith("Summarise this")


def test_reading_part_by_part_can_be_stopped(start):
    backend = ScriptedBackend()
    backend.say(Gate())
    with closing(ask(start(backend), Message.of("user", REPORT, "Summarise this"))) as events:
        next(event for event in events if event.total)
    backend.wait_until_cancelled()


def test_a_visitor_cannot_have_a_whole_book_read_through(start):
    backend, book = ScriptedBackend(), Message.of("user", Document("book", "barley " * 50_000), "Summarise this")
    with pytest.raises(TooLarge, match="300 kB"):
        list(ask(start(backend, proxied=True), book, caller=Caller("browser:1")))
    assert backend.requests == []


def test_an_exported_chat_keeps_its_pages_and_passages(start):
    chat = Conversation()
    chat.add(QUESTION)
    list(start(ScriptedBackend()).chat(OWNER, chat, Setup(model="test/scripted")))
    question, answer = from_json(to_json(chat).encode(), "chat.json", 10**9).path
    assert question.message.parts[0].page_texts == REPORT.page_texts
    assert [passage.page for passage in answer.answer.passages] == [63]
