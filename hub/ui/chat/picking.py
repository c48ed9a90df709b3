"""The actions that choose a model, and keep the status line true."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.session import Session

POLL_SECONDS = 0.4


def pick(session: Session, draft: Draft) -> Generator[Change, None, None]:
    """Load the model in the picker in place of the last one."""
    previous = session.spec
    session.choose(draft.model, draft.quant)
    spec, due = session.spec, 0.0
    yield Change()
    with closing(session.service.load(session.caller, spec, replacing=previous)) as loading:
        for _ in loading:
            if session.spec != spec:
                return
            if time.monotonic() >= due:
                due = time.monotonic() + POLL_SECONDS
                yield Change(("status",))
    yield from watch(session)


def use(session: Session, draft: Draft) -> Iterator[Change]:
    """Pick the model that another tab names."""
    chosen = Draft.read({}, draft.values.get("model"), draft.values.get("quant"))
    with closing(pick(session, chosen)) as changes:
        yield replace(next(changes), pick=True)
        yield from changes


def watch(session: Session) -> Iterator[Change]:
    """Follow work that this page did not start: a load, the kernels' compiler, an answer from before a reload."""
    subject, state = (session.spec, session.chat), _state(session)
    yield Change(signal={"recount": True})
    while any(state) and subject == (session.spec, session.chat):
        time.sleep(POLL_SECONDS)
        before, state = state, _state(session)
        yield Change(("status", "live")) if state == before else Change(signal={"recount": True})


def _state(session: Session) -> tuple[bool, bool, bool]:
    model = session.model
    return model.state == "loading", bool(model.info and model.info.compiling), session.answering
