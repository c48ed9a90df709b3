"""The actions that write a message and have it answered."""

import secrets
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress

from hub.chats import Node, Setup
from hub.core.errors import InvalidRequest, LenshubError
from hub.core.events import Events, Notice, Prompted
from hub.core.generators import drain
from hub.core.messages import Message, Part, Text, ToolCall, ToolResult
from hub.service.capabilities import without_earlier_media
from hub.ui.chat.corrections import with_corrections
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.examples.answers import fits, replayed
from hub.ui.chat.form import read_options, read_setup
from hub.ui.chat.session import Session
from hub.ui.chat.tray import Attachment
from hub.ui.following import follow


def attach(session: Session, draft: Draft) -> Iterator[Change]:
    """Show new files as soon as they are read. `prepare` follows, and may have to wait for the model."""
    session.tray.adopt(draft.uploads)
    with suppress(LenshubError):  # `prepare` meets the same refusal, and shows it.
        _read(session, draft)
    yield Change(("tray",), {"listen": True} if session.listener.busy else {})


def listen(session: Session, _draft: Draft) -> Iterator[Change]:
    """Follow the transcribing of the attached files."""
    busy = session.listener.busy and bool(session.tray.attachments)
    yield Change(("tray",), {"listen" if busy else "recount": True})


def stop_listening(session: Session, draft: Draft) -> Iterator[Change]:
    session.listener.stop()
    yield from listen(session, draft)


def prepare(session: Session, draft: Draft) -> Iterator[Change]:
    """While the user types: read new files, start the model on them, and count what the message will cost."""
    session.tray.adopt(draft.uploads)
    try:
        files = _read(session, draft)
        # The draft's model is not chosen here: it may be older than a pick that is under way.
        setup = read_setup(draft.settings, session.spec, session.info)
        session.cost = _look_ahead(session, setup, _question(files, draft.text))
    except LenshubError as refusal:
        session.cost = str(refusal)
    yield Change(("tray", "meter"), {"listen": True} if session.listener.busy and session.tray.attachments else {})


def detach(session: Session, draft: Draft) -> Iterator[Change]:
    session.tray.remove(draft.target)
    session.listener.keep_only(session.tray.parts)
    yield Change(("tray", "problem"), {"recount": True})


def send(session: Session, draft: Draft, saved: Events | None = None) -> Iterator[Change]:
    """Send the message box and the tray. If the model refuses them before its first word, both come back.

    `saved` is an answer that stands in for the model's.
    """
    session.require_quiet()
    if not session.sending.acquire(blocking=False):
        raise InvalidRequest("The message is on its way: its files are still being read.")
    try:
        session.tray.adopt(draft.uploads)
        setup = session.setup(draft)
        attachments = session.tray.take(session.reading(draft), session.vision)
        parts = with_corrections(session, draft, (part for attachment in attachments for part in attachment.parts))
        message = _question(parts, draft.text)
        if not message.parts:
            raise InvalidRequest("Type a message or attach a file first.")
        before = session.chat.current
        question, session.problem = session.chat.add(message), ""
        session.tray.note_sent(question.id, attachments)
    finally:
        session.sending.release()
    files = [upload.id for upload in draft.uploads]
    signal: dict[str, object] = {"sent": {"text": draft.text, "files": files}}
    if saved:
        drain(session.service.chats.record(session.caller, session.chat, setup, saved))
        yield Change(signal={**signal, "follow": True, "recount": True})
    elif not (yield from _attempt(session, setup, before, question.id, signal)):
        session.tray.put_back(attachments)
        yield Change(signal={"returned": {"text": draft.text, "files": files}})


def example(session: Session, draft: Draft) -> Iterator[Change]:
    """Send an example. If it brings an answer, and the user has changed nothing that would change it, that is shown."""
    chosen, setup = session.examples.find(draft.target), session.setup(draft)
    alone = not (session.chat.current or session.tray.attachments or draft.uploads)
    as_read = session.reading(draft) == read_options({}, session.default_reading)
    saved = replayed(chosen) if alone and as_read and fits(chosen, setup, session.demo) else None
    session.tray.put_back(Attachment(secrets.token_hex(8), file.name, file) for file in chosen.files)
    yield from send(session, draft.model_copy(update={"text": chosen.prompt}), saved)


def stop(session: Session, _draft: Draft) -> Iterator[Change]:
    """End the chat's answer, whichever page asked for it."""
    session.chat.stopping = True
    session.listener.stop()
    yield Change(signal={"poll": True})


def retry(session: Session, draft: Draft) -> Iterator[Change]:
    """Answer again, with the model and the settings now on show. The earlier answer stays as a version."""
    setup = session.setup(draft)
    before = session.chat.current
    session.chat.rewind(_target(session, draft, "assistant").id)
    if not (yield from _attempt(session, setup, before)):
        yield Change()


def edit(session: Session, draft: Draft) -> Iterator[Change]:
    """Ask a question again in other words, with those of its files that were not removed."""
    setup, before = session.setup(draft), session.chat.current
    node = _target(session, draft, "user")
    parts = enumerate(node.message.parts)
    files = tuple(part for i, part in parts if not isinstance(part, Text) and f"remove.{i}" not in draft.values)
    message = _question(files, draft.values.get("text", ""))
    if not message.parts:
        raise InvalidRequest("A message cannot be empty. Use Undo to take it back.")
    question = session.chat.edit(node.id, message)
    if not (yield from _attempt(session, setup, before, question.id, {"editing": None})):
        yield Change(signal={"editing": {"node": node.id, "values": draft.values}})


def results(session: Session, draft: Draft) -> Iterator[Change]:
    """Give the model what the user typed for each of an answer's tool calls, in order."""
    setup = session.setup(draft)
    node = _target(session, draft, "assistant")
    calls = [part for part in node.message.parts if isinstance(part, ToolCall)]
    if not calls or node.id != session.chat.current:
        raise InvalidRequest("That answer is not waiting for a tool's result. Reload the page.")
    for number, call in enumerate(calls):
        session.chat.add(Message.of("tool", ToolResult(call.id, draft.values.get(str(number), ""))))
    yield from _answer(session, setup)


def _read(session: Session, draft: Draft) -> tuple[Part, ...]:
    """The tray's parts, with the transcripts that there are. The others are begun, and any no longer wanted end."""
    parts = with_corrections(session, draft, session.tray.read(session.reading(draft), session.vision))
    if parts:
        session.listener.keep_only(parts)
        session.listener.begin(parts)
    return session.listener.heard(parts)


def _question(files: tuple[Part, ...], text: str) -> Message:
    return Message.of("user", *files, *([text] if text.strip() else []))


def _target(session: Session, draft: Draft, role: str) -> Node:
    session.require_quiet()
    node = session.chat.node(draft.target)
    if node.message.role != role:
        raise InvalidRequest("That cannot be done with this message. Reload the page.")
    return node


def _look_ahead(session: Session, setup: Setup, message: Message) -> Prompted | Notice | None:
    if not message.parts:
        return None
    messages = (*session.chat.messages, message)
    request = setup.request(messages if session.vision else without_earlier_media(messages)[0], trim=True)
    if session.service.cuts_documents(session.caller, session.spec, request):
        return Notice("Too long to read whole: the model gets the passages that match your question.")
    wanted = (session.spec, setup.detail, setup.processor_kwargs, [part.digest for part in message.media])
    # Which pictures the model gets of a clip depends on its speech, and with a timeline on the question.
    timelines = (session.service.timelines.scenes_of(session.caller, part) for part in message.media)
    settled = not session.listener.busy and not any(timelines)
    if message.media and session.model.info and settled and wanted != session.read_ahead:
        session.read_ahead = wanted
        session.service.read_ahead(session.caller, session.spec, request)
    return session.service.measure(session.caller, session.spec, request)


def _attempt(
    session: Session, setup: Setup, before: str | None, question: str = "", signal: dict[str, object] | None = None
) -> Generator[Change, None, bool]:
    """Answer. After a refusal before the first word, the chat is again as it was at `before`, and this is false."""
    chat, asked = session.chat, session.chat.current
    yield from _answer(session, setup, signal)
    last = chat.path[-1] if chat.current else None
    if not (last and last.parent == asked and last.answer and last.answer.error and not last.message.parts):
        return True
    chat.discard(question or last.id)
    chat.current = before
    session.service.chats.save(session.caller, chat)
    session.problem = last.answer.error
    return False


def _answer(session: Session, setup: Setup, signal: dict[str, object] | None = None) -> Iterator[Change]:
    """Stream an answer to the branch on show."""
    session.stop, session.cost, session.undone = threading.Event(), None, None
    events = session.service.chat(session.caller, session.chat, setup)
    change = Change(signal={**(signal or {}), "follow": True})
    with closing(follow(events, session.stop.is_set)) as updates:
        for progress in updates:
            session.progress = progress
            if not session.answering:
                break
            yield change
            change = Change(("live", "status") if progress else ("live",))
    yield Change(signal={**change.signal, "recount": True})
