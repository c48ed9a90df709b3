"""Other forms of a sampled clip."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from PIL import ImageChops
from PIL.Image import Image as Pixels

from hub.core.messages import Frame, Image, Segment, Text, Video
from hub.core.units import format_clock
from hub.media.parts import clip, picture

# The most that compression alone moves the mean of a block of pixels, by the block's side. One letter shows in the
# small blocks, and a faint change over a wide area in the large ones.
_NOISE = {2: 32, 16: 6}


def timed_pictures(video: Video, speech: Iterable[Segment] = ()) -> tuple[Text | Image, ...]:
    """The clip as pictures: each frame after its time, and what is said between them."""
    timed: list[tuple[float, list[Text | Image]]] = []
    for frame in video.frames:
        still = replace(picture(frame.pixels, frame_name(video, frame)), detail=video.detail)
        timed.append((frame.seconds, [Text(f"At {frame.seconds:.1f} seconds:"), still]))
    for said in speech:
        timed.append((said.start, [Text(f'At {said.start:.1f} seconds, the speaker says: "{said.text}"\n')]))
    timed.sort(key=lambda entry: entry[0])
    heading = Text(f"Frames of a video that is {video.duration:.1f} seconds long.\n")
    return (heading, *(part for _, parts in timed for part in parts))


def frame_name(video: Video, frame: Frame) -> str:
    return f"{video.name} at {format_clock(frame.seconds)}"


def without_repeats(video: Video, at_least: int = 1) -> Video:
    """The clip less the frames that show nothing new, but with `at_least` frames if it has so many."""
    kept = [0]
    for index, frame in enumerate(video.frames[1:], 1):
        if _differ(video.frames[kept[-1]].pixels, frame.pixels):
            kept.append(index)
    dropped = [index for index in range(len(video.frames)) if index not in kept]
    while dropped and len(kept) < at_least:
        farthest = max(dropped, key=lambda index: min(abs(index - other) for other in kept))
        dropped.remove(farthest)
        kept.append(farthest)
    if not dropped:
        return video
    shorter = clip((video.frames[index] for index in sorted(kept)), video.name, video.duration)
    return replace(shorter, detail=video.detail)


def _differ(first: Pixels, second: Pixels) -> bool:
    return any(
        np.asarray(ImageChops.difference(first.reduce(side), second.reduce(side))).max() > noise
        for side, noise in _NOISE.items()
    )
