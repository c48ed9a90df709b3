"""The actions that publish the chat as a read-only link, and take links back."""

from collections.abc import Iterator
from functools import partial

from markupsafe import Markup

from hub.chats.transcript import remarks
from hub.core.errors import InvalidRequest, LenshubError
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.links import base_address
from hub.ui.chat.previews import Previews
from hub.ui.chat.session import Session
from hub.ui.published import published_link
from hub.ui.theme import static_text
from hub.ui.views import render

LISTED = 100
PICTURE_SIDE = 1280
"""A reader has no other way to the picture, and must be able to read a receipt."""


def page_of(session: Session) -> str:
    """The branch on show as one HTML file that needs no script or network, and names nothing on this machine."""
    if not session.chat.path:
        raise InvalidRequest("This chat is empty. Send a message first.")
    session.require_quiet()
    styles, previews = Markup(static_text("parts.css")), Previews(PICTURE_SIDE)
    return str(render("chat/standalone.html", session=session, styles=styles, previews=previews, remarks=remarks))


def open_links(session: Session, draft: Draft) -> Iterator[Change]:
    yield Change(("problem",), {"dialog": _dialog(session, draft)})


def publish(session: Session, draft: Draft) -> Iterator[Change]:
    """Publish the chat as it is now, under the link that it has if it has one."""
    try:
        with session.service.limits.preparing(session.caller):
            token = session.service.chats.published.publish(session.caller, session.chat, page_of(session))
    except LenshubError as refusal:
        yield Change(("problem",), {"dialog": _dialog(session, draft, str(refusal))})
    else:
        link = published_link(base_address(draft.address), token)
        yield Change(("problem",), {"dialog": _dialog(session, draft), "copy": link})


def unpublish(session: Session, draft: Draft) -> Iterator[Change]:
    session.service.chats.published.take_back(session.caller, draft.target)
    yield from open_links(session, draft)


def _dialog(session: Session, draft: Draft, problem: str = "") -> Markup:
    published, caller = session.service.chats.published, session.caller
    current = published.of_chat(caller, session.chat.id)
    others = [publication for publication in published.latest(caller) if publication != current]
    return render(
        "chat/publish.html",
        session=session,
        current=current,
        others=others[:LISTED],
        total=len(others),
        days=published.days_kept(caller),
        link=partial(published_link, base_address(draft.address)),
        problem=problem,
    )
