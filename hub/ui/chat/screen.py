"""The HTML of each region of the tab, drawn from the session as it is now."""

import time
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from markupsafe import Markup

from hub.media import ReadOptions
from hub.ui.chat.draft import Change, Region
from hub.ui.chat.form import DIALS, KNOB
from hub.ui.chat.session import Session
from hub.ui.views import render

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

    def after(self, change: Change, session: Session) -> "Report":
        stamp = time.perf_counter() + _CLOCK_OFFSET
        drawn = {name: {"stamp": stamp, "html": str(draw(session, name))} for name in change.regions}
        return Report(
            {**self.regions, **drawn}, self.signals + ([{**change.signal, "stamp": stamp}] if change.signal else [])
        )


def draw(session: Session, region: Region) -> Markup:
    return render(f"chat/{region}.html", session=session, **_values(session, region))


def _values(session: Session, region: Region) -> dict[str, Any]:
    match region:
        case "chats":
            chats = session.service.chats.search(session.caller, session.query)
            groups = [(age, list(group)) for age, group in groupby(chats, lambda chat: _age(chat.updated))]
            return {"groups": groups, "saved": session.service.chats.is_saved(session.caller)}
        case "transcript" | "live":
            # Only the answer under way is drawn again for each update.
            path = session.chat.path
            live = tuple(node for node in path[-1:] if node.answer and node.answer.state == "streaming")
            return {"nodes": live if region == "live" else path[: len(path) - len(live)], "busy": bool(live)}
        case "settings":
            return {"info": session.info, "dials": DIALS, "knob_prefix": KNOB, "reading": ReadOptions()}
    return {}


def _age(updated: float) -> str:
    days = (time.time() - updated) / DAY_SECONDS
    return next((label for limit, label in AGES if days < limit), "Older")
