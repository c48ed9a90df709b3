"""The actions that move about a conversation's versions."""

from collections.abc import Iterator

from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.session import Session


def undo(session: Session, draft: Draft) -> Iterator[Change]:
    """Go back to the last question's version before. If it has none, it moves back into the message box."""
    session.require_quiet()
    chat, chats = session.chat, session.service.chats
    if draft.target not in ("", chat.current) or (question := chat.undo()) is None:
        return  # An earlier click has done it.
    session.undone = question.id
    if chat.current is None and chat.children()[None] == [question.id]:
        chats.delete(session.caller, chat.id, keep_link=True)
    else:
        chats.save(session.caller, chat)
    if chat.current != question.parent:
        yield Change(signal={"recount": True})
    else:
        yield Change(signal={"returned": {"text": question.message.text, "files": session.tray.restore(question)}})


def redo(session: Session, _draft: Draft) -> Iterator[Change]:
    session.require_quiet()
    if (undone := session.redoable) is None:
        return
    question, session.undone = session.chat.node(undone), None
    returned = session.chat.current == question.parent
    session.chat.redo(undone)
    session.service.chats.save(session.caller, session.chat)
    taken = {"sent": {"text": question.message.text, "files": session.tray.withdraw(undone)}} if returned else {}
    yield Change(signal={**taken, "recount": True})


def version(session: Session, draft: Draft) -> Iterator[Change]:
    session.require_quiet()
    session.chat.show(draft.target)
    session.undone = None
    session.service.chats.save(session.caller, session.chat)
    yield Change(signal={"recount": True})
