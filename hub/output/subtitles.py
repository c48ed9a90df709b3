"""Timed text as the files that players read."""

import html
import json
from collections.abc import Iterable
from dataclasses import asdict

from hub.core.messages import Segment

VTT_HEAD = "WEBVTT\n"


def to_text(segments: Iterable[Segment]) -> str:
    return "".join(f"{segment.text}\n" for segment in segments)


def to_srt(segments: Iterable[Segment]) -> str:
    """The format has no way to escape anything, so only what would end a cue is changed."""
    return "\n".join(
        f"{number}\n{_times(segment).replace('.', ',')}\n{_one_line(segment.text).replace('-->', '->')}\n"
        for number, segment in enumerate(segments, 1)
    )


def to_vtt(segments: Iterable[Segment]) -> str:
    return VTT_HEAD + "".join(map(vtt_cue, segments))


def vtt_cue(segment: Segment) -> str:
    return f"\n{_times(segment)}\n{html.escape(_one_line(segment.text), quote=False)}\n"


def to_json(segments: Iterable[Segment]) -> str:
    return json.dumps(list(map(as_json, segments)), indent=2, ensure_ascii=False) + "\n"


def as_json(segment: Segment) -> dict[str, object]:
    return asdict(segment) | {"start": round(segment.start, 2), "end": round(segment.end, 2)}


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _times(segment: Segment) -> str:
    return f"{_stamp(segment.start)} --> {_stamp(segment.end)}"


def _stamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
