"""The actions of the list of chats, and the first action of every page."""

from collections.abc import Iterator

from hub.chats import Conversation
from hub.chats.archive import to_json
from hub.chats.snippet import to_code
from hub.chats.transcript import to_markdown
from hub.core.errors import Forbidden, InvalidRequest, StorageError
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.form import fields_of
from hub.ui.chat.links import base_address, follow_link
from hub.ui.chat.picking import start_watching
from hub.ui.chat.publishing import page_of
from hub.ui.chat.session import Session
from hub.ui.views import render
from hub.ui.wording import file_stem


def arrive(session: Session, draft: Draft) -> Iterator[Change]:
    """Show the chat that was open before a reload, or else what a link asks for."""
    yield Change(signal={"settings": {"system": session.demo.system_prompt}})
    try:
        if draft.chat:
            yield _resume(session, session.service.chats.open(session.caller, draft.chat))
        else:
            yield from follow_link(session, draft.address)
    except (InvalidRequest, Forbidden, StorageError) as refusal:
        session.problem = str(refusal)
    yield Change((), {"arrived": True})
    yield start_watching(session)


def start(session: Session, _draft: Draft) -> Iterator[Change]:
    session.show(Conversation())
    yield Change(signal={"recount": True})


def reopen(session: Session, draft: Draft) -> Iterator[Change]:
    yield _resume(session, session.service.chats.open(session.caller, draft.target))
    yield start_watching(session)


def search(session: Session, draft: Draft) -> Iterator[Change]:
    session.query, session.first_listed = draft.values.get("query", ""), 0
    yield Change(("chats",))


def turn_page(session: Session, draft: Draft) -> Iterator[Change]:
    session.first_listed = int(draft.target) if draft.target.isdecimal() and len(draft.target) < 10 else 0
    yield Change(("chats",))


def rename(session: Session, draft: Draft) -> Iterator[Change]:
    session.service.chats.rename(session.caller, draft.target, draft.values.get("text", ""))
    yield Change(("chats", "problem"))


def delete(session: Session, draft: Draft) -> Iterator[Change]:
    if draft.target == session.chat.id:
        session.show(Conversation())
    session.service.chats.delete(session.caller, draft.target)
    yield Change()


def restore(session: Session, draft: Draft) -> Iterator[Change]:
    """Import an uploaded JSON export."""
    file = session.tray.uploaded_file(draft.values.get("path", ""), "The file")
    yield _resume(session, session.service.chats.import_json(session.caller, file))


def export(session: Session, draft: Draft) -> Iterator[Change]:
    """Hand the chat to the browser as a file (`html`, `md` or `json`), or show it as Python (`code`)."""
    chat = session.chat
    if not (chat.nodes if draft.target == "json" else chat.path):
        raise InvalidRequest("This chat is empty. Send a message first.")
    if draft.target == "code":
        code = to_code(chat, base_address(draft.address) + "v1")
        dialog = render("chat/code.html", code=code, needs=list(_script_needs(session)))
        yield Change(("problem",), {"dialog": dialog, "copy": code})
        return
    match draft.target:
        case "json":
            suffix, text = "json", to_json(chat)
        case "html":
            suffix, text = "html", page_of(session)
        case _:
            suffix, text = "md", to_markdown(chat)
    yield Change(("problem",), {"download": {"name": f"{file_stem(chat.title)}.{suffix}", "text": text}})


def _script_needs(session: Session) -> Iterator[str]:
    """Why the API would refuse the script as things stand."""
    service, setup = session.service, session.chat.setup
    settings = service.settings
    if settings.api_key:
        yield "The script needs this app's API key in the environment variable LENSHUB_API_KEY."
    elif settings.public or settings.auth:
        yield "The API is closed until this app is started with --api-key. The script reads it from LENSHUB_API_KEY."
    if setup and setup.model not in service.access.named:
        yield f"The API offers {setup.model} only while it is loaded, or if the app is started with it as -m."


def _resume(session: Session, chat: Conversation) -> Change:
    """Turn to a chat, with the model and the settings of its last answer."""
    session.show(chat)
    if chat.setup is None:
        return Change()
    try:
        session.choose(chat.setup.model, chat.setup.quant)
    except Forbidden:
        session.problem = f"This chat was with a model that is not offered here. It goes on with {session.spec.name}."
    return Change(signal={"settings": fields_of(chat.setup), "follow": True, "choice": session.choice})
