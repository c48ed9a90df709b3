"""The actions that correct a transcript, before or after its file is sent."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from hub.core.errors import InvalidRequest
from hub.core.messages import Audio, Part, Segment, Transcript, sound_of
from hub.core.units import parse_clock
from hub.media.spoken import timed_lines
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.session import Session
from hub.ui.views import render

_LINE = re.compile(r"(?:\[(?P<clock>(?:\d{1,3}:)?\d{1,3}:\d\d)\])?(?P<text>.*)")


def open_transcript(session: Session, draft: Draft) -> Iterator[Change]:
    audio = _sound(session, draft.target)
    dialog = render("chat/correction.html", audio=audio, lines=timed_lines(audio.transcript or Transcript()))
    yield Change(("problem",), {"dialog": dialog})


def correct(session: Session, draft: Draft) -> Iterator[Change]:
    audio = _sound(session, draft.target)
    text = draft.values.get("text", "")
    change = {audio.digest: corrected(audio, text)}
    session.listener.transcripts.update(change)
    session.chat.set_transcripts(change)
    session.service.chats.save(session.caller, session.chat)
    yield Change(signal={"dialog": "", "corrected": {audio.digest: text}, "recount": True})


def with_corrections(session: Session, draft: Draft, parts: Iterable[Part]) -> tuple[Part, ...]:
    """The parts as they were heard. After a reload, only the browser knows how an unsent one was corrected."""
    parts = session.listener.heard(parts)
    for audio in filter(None, map(sound_of, parts)):
        if audio.transcript is None and audio.digest in draft.corrections:
            session.listener.transcripts.setdefault(audio.digest, corrected(audio, draft.corrections[audio.digest]))
    return session.listener.heard(parts)


def corrected(audio: Audio, text: str) -> Transcript:
    """From what `timed_lines` wrote. A line without a time goes on from the one before, and an old time stays exact."""
    before = audio.transcript or Transcript()
    exact: dict[int, list[Segment]] = {}
    for segment in before.segments:
        exact.setdefault(int(segment.start), []).append(segment)
    segments: list[Segment] = []
    for line in text.splitlines():
        found = _LINE.match(line.strip())
        assert found is not None
        words = found["text"].strip()
        if segments and not found["clock"]:
            segments[-1] = replace(segments[-1], text=f"{segments[-1].text} {words}".strip())
        else:
            start = parse_clock(found["clock"]) if found["clock"] else max(0, audio.start)
            old = exact[int(start)].pop(0) if exact.get(int(start)) else Segment(start, start + 1, "")
            segments.append(replace(old, text=words))
    kept = sorted((segment for segment in segments if segment.text), key=lambda segment: segment.start)
    return replace(before, segments=tuple(kept), corrected=True)


def _sound(session: Session, digest: str) -> Audio:
    parts = (*session.listener.heard(session.tray.parts), *(part for m in session.chat.messages for part in m.parts))
    for audio in map(sound_of, parts):
        if audio and audio.digest == digest:
            return audio
    raise InvalidRequest("That recording is no longer here. Reload the page.")
