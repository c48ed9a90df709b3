"""The actions that rate an answer, comment on it, and take that back."""

from collections.abc import Iterator

from hub.core.errors import InvalidRequest, LenshubError
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.session import Session
from hub.ui.views import render

LISTED = 100
_FIELDS = {"comment", "correction"}


def rate(session: Session, draft: Draft) -> Iterator[Change]:
    """The target is an answer and its rating."""
    node_id, _, rating = draft.target.rpartition(".")
    session.service.feedback.rate(session.caller, session.chat, node_id, rating)
    yield Change(("transcript", "problem"))


def open_comment(session: Session, draft: Draft) -> Iterator[Change]:
    if (entry := session.service.feedback.given(session.caller, draft.target)) is None:
        raise InvalidRequest("That rating is no longer here. Rate the answer again.")
    yield _comment_form(draft.target, entry.model_dump(include=_FIELDS))


def comment(session: Session, draft: Draft) -> Iterator[Change]:
    typed = {name: draft.values.get(name, "") for name in _FIELDS}
    try:
        session.service.feedback.comment(session.caller, draft.target, **typed)
    except LenshubError as refusal:
        yield _comment_form(draft.target, typed, str(refusal))
    else:
        yield Change(("transcript", "problem"), {"dialog": ""})


def open_kept(session: Session, _draft: Draft) -> Iterator[Change]:
    """What is kept, and what of that is the caller's: their feedback outlasts its chat."""
    feedback, caller = session.service.feedback, session.caller
    own = feedback.own(caller)
    entries = feedback.entries(caller, (summary.id for summary in own[:LISTED]))
    dialog = render("chat/kept.html", service=session.service, entries=entries, total=len(own))
    yield Change(("problem",), {"dialog": dialog})


def retract(session: Session, draft: Draft) -> Iterator[Change]:
    """The target is an entry."""
    session.service.feedback.remove(session.caller, draft.target)
    yield Change(("transcript", "problem"))
    if "listed" in draft.values:
        yield from open_kept(session, draft)


def _comment_form(node_id: str, typed: dict[str, str], problem: str = "") -> Change:
    return Change(("problem",), {"dialog": render("chat/comment.html", node_id=node_id, problem=problem, **typed)})
