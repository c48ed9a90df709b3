"""The pages that an answer was drawn from."""

from collections.abc import Iterator

from PIL.Image import Image as Pixels

from hub.core.errors import InvalidRequest, MediaError
from hub.core.messages import Document
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.session import Session
from hub.ui.views import render


def open_page(session: Session, draft: Draft) -> Iterator[Change]:
    """The target is an answer and the place of one of its passages. A file without pages shows what was read of it."""
    node_id, _, place = draft.target.rpartition(".")
    answer = session.chat.node(node_id).answer
    passages = {str(index): passage for index, passage in enumerate(answer.passages if answer else ())}
    if (passage := passages.get(place)) is None:
        raise InvalidRequest("That answer has no such page. Reload the page.")
    texts, pixels = [other.text for other in passages.values() if other.file == passage.file], None
    parts = (part for message in reversed(session.chat.messages_before(node_id)) for part in message.parts)
    for document in (part for part in parts if isinstance(part, Document) and part.name == passage.file):
        if passage.page and (text := document.page_texts.get(passage.page)):
            texts, pixels = [text], _drawn(session, document, passage.page)
            break
    yield Change(("problem",), {"dialog": render("chat/page.html", passage=passage, texts=texts, pixels=pixels)})


def _drawn(session: Session, document: Document, number: int) -> Pixels | None:
    """A chat keeps only a document's text, and uploads expire."""
    try:
        with session.service.limits.decoding(session.caller):
            return document.render(number) if document.render else None
    except MediaError:
        return None
