"""The actions that write a message, send it, and move about the conversation."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import closing, suppress

from hub.chats import Node, Setup
from hub.core.errors import InvalidRequest, LenshubError
from hub.core.events import Prompted
from hub.core.messages import Message, Part, Text, ToolCall, ToolResult
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.form import read_options, read_setup
from hub.ui.chat.session import Session
from hub.ui.chat.tray import Attachment
from hub.ui.following import follow


def attach(session: Session, draft: Draft) -> Iterator[Change]:
    """Show new files as soon as they are read. `prepare` follows, and may have to wait for the model."""
    session.tray.adopt(draft.uploads)
    with suppress(LenshubError):  # `prepare` meets the same refusal, and shows it.
        session.tray.read(read_options(draft.settings), session.vision)
    yield Change(("tray",))


def prepare(session: Session, draft: Draft) -> Iterator[Change]:
    """While the user types: read new files, start the model on them, and count what the message will cost."""
    session.tray.adopt(draft.uploads)
    try:
        files = session.tray.read(read_options(draft.settings), session.vision)
        # The draft's model is not chosen here: it may be older than a pick that is under way.
        setup = read_setup(draft.settings, session.spec, session.info)
        session.cost = _look_ahead(session, setup, _question(files, draft.text))
    except LenshubError as refusal:
        session.cost = str(refusal)
    yield Change(("tray", "meter"))


def detach(session: Session, draft: Draft) -> Iterator[Change]:
    session.tray.remove(draft.target)
    yield Change(("tray", "problem"), {"recount": True})


def send(session: Session, draft: Draft) -> Iterator[Change]:
    """Send the message box and the tray. If the model refuses them before its first word, both come back."""
    _require_quiet(session)
    if not session.sending.acquire(blocking=False):
        raise InvalidRequest("The message is on its way: its files are still being read.")
    try:
        session.tray.adopt(draft.uploads)
        setup = session.setup(draft)
        attachments = session.tray.take(read_options(draft.settings), session.vision)
        message = _question(tuple(part for attachment in attachments for part in attachment.parts), draft.text)
        if not message.parts:
            raise InvalidRequest("Type a message or attach a file first.")
        chat = session.chat
        question, session.problem = chat.add(message), ""
    finally:
        session.sending.release()
    sent: dict[str, object] = {"sent": {"text": draft.text, "files": [upload.id for upload in draft.uploads]}}
    yield from _answer(session, setup, sent)
    last = chat.path[-1] if chat.current else None
    if last and last.parent == question.id and last.answer and last.answer.error and not last.message.parts:
        chat.discard(question.id)
        session.service.chats.save(session.caller, chat)
        session.tray.put_back(attachments)
        session.problem = last.answer.error
        yield Change(signal={"text": draft.text})


def example(session: Session, draft: Draft) -> Iterator[Change]:
    chosen = session.examples.find(draft.target)
    session.setup(draft)
    session.tray.put_back(Attachment(secrets.token_hex(8), file.name, file) for file in chosen.files)
    yield from send(session, draft.model_copy(update={"text": chosen.prompt}))


def stop(session: Session, _draft: Draft) -> Iterator[Change]:
    session.stop.set()
    yield Change()


def retry(session: Session, draft: Draft) -> Iterator[Change]:
    """Answer again, with the model and the settings now on show. The earlier answer stays as a version."""
    setup = session.setup(draft)
    session.chat.rewind(_target(session, draft, "assistant").id)
    yield from _answer(session, setup)


def edit(session: Session, draft: Draft) -> Iterator[Change]:
    """Ask a question again in other words, with the same files."""
    setup = session.setup(draft)
    node = _target(session, draft, "user")
    files = tuple(part for part in node.message.parts if not isinstance(part, Text))
    message = _question(files, draft.values.get("text", ""))
    if not message.parts:
        raise InvalidRequest("A message cannot be empty. Use Undo to take it back.")
    session.chat.edit(node.id, message)
    yield from _answer(session, setup)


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


def undo(session: Session, _draft: Draft) -> Iterator[Change]:
    """Move the last question back into the message box."""
    _require_quiet(session)
    if question := session.chat.undo():
        session.service.chats.save(session.caller, session.chat)
        session.tray.restore(question)
        yield Change(signal={"text": question.text})


def version(session: Session, draft: Draft) -> Iterator[Change]:
    _require_quiet(session)
    session.chat.show(draft.target)
    session.service.chats.save(session.caller, session.chat)
    yield Change(signal={"recount": True})


def _question(files: tuple[Part, ...], text: str) -> Message:
    return Message.of("user", *files, *([text] if text.strip() else []))


def _require_quiet(session: Session) -> None:
    if session.answering:
        raise InvalidRequest("An answer is being written. Wait for it, or press Stop.")


def _target(session: Session, draft: Draft, role: str) -> Node:
    _require_quiet(session)
    node = session.chat.node(draft.target)
    if node.message.role != role:
        raise InvalidRequest("That cannot be done with this message. Reload the page.")
    return node


def _look_ahead(session: Session, setup: Setup, message: Message) -> Prompted | None:
    if not message.parts:
        return None
    request = setup.request((*session.chat.messages, message), trim=True)
    wanted = (session.spec, setup.detail, setup.processor_kwargs, [part.digest for part in message.media])
    if message.media and session.model.info and wanted != session.read_ahead:
        session.read_ahead = wanted
        session.service.read_ahead(session.caller, session.spec, request)
    return session.service.measure(session.caller, session.spec, request)


def _answer(session: Session, setup: Setup, signal: dict[str, object] | None = None) -> Iterator[Change]:
    """Stream an answer to the branch on show."""
    session.stop, session.cost = threading.Event(), None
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
