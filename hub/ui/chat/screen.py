"""The HTML of each region of the tab, drawn from the session as it is now."""

import time
from itertools import groupby
from typing import Any

from markupsafe import Markup

from hub.media import ReadOptions
from hub.ui.chat.draft import Region
from hub.ui.chat.form import DIALS, KNOB
from hub.ui.chat.session import Session
from hub.ui.views import render

DAY_SECONDS = 24 * 60 * 60
AGES = ((1, "Past day"), (7, "Past week"), (30, "Past month"))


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
