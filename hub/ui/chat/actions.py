"""What the browser can ask of the tab, by name."""

from collections.abc import Callable, Generator, Iterator, Mapping

from hub.core.errors import InvalidRequest, LenshubError
from hub.ui.chat import (
    corrections,
    inspection,
    links,
    messaging,
    picking,
    publishing,
    ratings,
    saved,
    sources,
    versions,
)
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.session import Session

Action = Callable[[Session, Draft], Iterator[Change]]
Actions = Mapping[str, Action]


def _named(*actions: Action) -> Actions:
    return {action.__name__: action for action in actions}


ANSWERS = _named(messaging.send, messaging.example, messaging.retry, messaging.edit, messaging.results)
LOADS = _named(picking.pick)
BRIEF = _named(
    *(messaging.attach, messaging.prepare, messaging.detach, messaging.stop),
    *(messaging.listen, messaging.stop_listening, corrections.open_transcript, corrections.correct),
    *(versions.undo, versions.redo, versions.version),
    *(picking.choose, picking.watch, inspection.inspect, sources.open_page, links.link),
    *(saved.arrive, saved.start, saved.reopen, saved.search, saved.turn_page),
    *(saved.rename, saved.delete, saved.restore, saved.export),
    *(ratings.rate, ratings.open_comment, ratings.comment, ratings.open_kept, ratings.retract),
    *(publishing.open_links, publishing.publish, publishing.unpublish),
)
"""These neither generate nor load, so the browser waits for their end."""
BACKGROUND = _named(messaging.attach, messaging.prepare, messaging.listen, picking.watch, saved.search)
"""No click starts these: only the latest matters, and they leave a refusal on show."""


def find_action(actions: Actions, name: str) -> Action:
    if name not in actions:
        raise InvalidRequest("The page asked for something that the server does not do. Reload the page.")
    return actions[name]


def perform(action: Action, session: Session, draft: Draft) -> Generator[Change, None, None]:
    """Run an action. A refusal is shown above the message box, and changes nothing else."""
    if action not in BACKGROUND.values():
        session.problem = ""
    try:
        yield from action(session, draft)
    except LenshubError as refusal:
        session.problem = str(refusal)
        yield Change(signal={"refused": True})
