"""The actions that choose a model, and keep the status line true."""

from collections.abc import Iterator
from contextlib import closing

from hub.core.pacing import Pace
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.session import Session

STATUS_SECONDS = 0.4


def pick(session: Session, draft: Draft) -> Iterator[Change]:
    """Load the model in the picker in place of the last one."""
    previous = session.spec
    session.choose(draft.model, draft.quant)
    spec, pace = session.spec, Pace(STATUS_SECONDS)
    yield Change()
    with closing(session.service.load(session.caller, spec, replacing=previous)) as loading:
        for progress in loading:
            if session.spec != spec:
                return
            if pace.due(progress):
                yield Change(("status",))
    yield start_watching(session)


def choose(session: Session, draft: Draft) -> Iterator[Change]:
    """Go on with the model that was in the picker before a reload, without loading it."""
    session.choose(draft.model, draft.quant)
    yield start_watching(session)


def watch(session: Session, draft: Draft) -> Iterator[Change]:
    """Follow work that this page did not start: a load, the kernels' compiler, another page's answer."""
    work = _under_way(session)
    same = work == session.watched and "whole" not in draft.values
    yield Change(("status", "live"), {"poll": any(work)}) if same else start_watching(session)


def start_watching(session: Session) -> Change:
    """Draw everything. While there is such work, the browser is told to ask again."""
    session.watched = work = _under_way(session)
    return Change(signal={"recount": True, "poll": any(work)})


def _under_way(session: Session) -> tuple[bool, bool, bool]:
    model = session.model
    return model.state == "loading", bool(model.info and model.info.compiling), session.answering
