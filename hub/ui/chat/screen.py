"""The HTML of each region of the tab, drawn from the session as it is now."""

import time
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from markupsafe import Markup

from hub.core.errors import StorageError
from hub.ui.chat.draft import Change, Region
from hub.ui.chat.form import DIALS, KNOB, default_fields, locked_fields
from hub.ui.chat.session import Session
from hub.ui.seeking import played
from hub.ui.views import render

PAGE_CHATS = 25
DAY_SECONDS = 24 * 60 * 60
AGES = ((1, "Past day"), (7, "Past week"), (30, "Past month"))
# Stamps must rise across a restart, and also where the wall clock is coarse or is set back.
_CLOCK_OFFSET = time.time() - time.perf_counter()


@dataclass(frozen=True)
class Report:
    """All that one action has changed so far, so the browser may miss any report but the last. Only news is sent.

    Each drawing and each signal has a `stamp`, by which the browser knows what it has already acted on.
    """

    regions: dict[Region, dict[str, Any]] = field(default_factory=dict)
    signals: list[dict[str, Any]] = field(default_factory=list)

    def after(self, change: Change, session: Session, shown: str) -> "Report":
        stamp = time.perf_counter() + _CLOCK_OFFSET
        drawn = {name: {"stamp": stamp, "html": str(draw(session, name, shown))} for name in change.regions}
        return Report(
            {**self.regions, **drawn}, self.signals + ([{**change.signal, "stamp": stamp}] if change.signal else [])
        )


def draw(session: Session, region: Region, shown: str = "") -> Markup:
    """The transcript begins after the message `shown`, if that is on the branch."""
    return render(f"chat/{region}.html", session=session, **_values(session, region, shown))


def _values(session: Session, region: Region, shown: str) -> dict[str, Any]:
    match region:
        case "chats":
            return _listed(session)
        case "transcript" | "live":
            # Only the answer under way is drawn again for each update.
            path = session.chat.path
            end = len(path) - any(node.answer and node.answer.state == "streaming" for node in path[-1:])
            # The last two can change, since buttons come and go with what follows a message.
            kept = next((i + 1 for i, node in enumerate(path) if node.id == shown), 0)
            start = max(0, min(kept, len(path) - 2))
            if region == "live":
                return {"nodes": path[end:]}
            after = path[start - 1].id if start else ""
            answers = (node.id for node in path[start:end] if node.answer)
            drawn = {"nodes": path[start:end], "ratings": session.service.feedback.verdicts(session.caller, answers)}
            return {**drawn, "after": after, "busy": end < len(path), "played": played(path)}
        case "settings":
            demo = {"preset": default_fields(session.demo), "locked": locked_fields(session.demo, session.info)}
            return {
                "info": session.info,
                "dials": DIALS,
                "knob_prefix": KNOB,
                "reading": session.default_reading,
            } | demo
    return {}


def _listed(session: Session) -> dict[str, Any]:
    store, chats, failure = session.service.chats, [], ""
    try:
        chats = store.search(session.caller, session.query)
    except StorageError as error:
        failure = str(error)
    first = min(session.first_listed, max(0, len(chats) - 1) // PAGE_CHATS * PAGE_CHATS)
    page = chats[first : first + PAGE_CHATS]
    groups = [(age, list(group)) for age, group in groupby(page, lambda chat: _age(chat.updated))]
    paging = {"first": first, "size": PAGE_CHATS, "total": len(chats)}
    return {"groups": groups, "paging": paging, "failure": failure, "saved": store.is_saved(session.caller)}


def _age(updated: float) -> str:
    days = (time.time() - updated) / DAY_SECONDS
    return next((label for limit, label in AGES if days < limit), "Older")
