"""Which frames of a clip a model gets."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hub.core.errors import MediaError
from hub.core.messages import Footage, Video
from hub.media.changes import Thumbnail, change, is_black, thumbnails
from hub.media.limits import frame_area
from hub.media.options import ReadOptions
from hub.media.parts import clip

DECODED_PIXELS = 10**9
"""A time range of no more is looked through frame by frame, which takes a second or two."""
LONGEST_GAP = 10.5
"""Seconds between two looks. x264 puts keyframes up to 10.4 apart, and others cost all the frames before them."""
_COARSE_SECONDS = 8.0
_PROBES, _PROBE_SECONDS = 300, (0.25, 8.0)
_CLOSEST_SECONDS = 0.4
_ADVANTAGE = 1.5
"""How many times more a frame must add than the one that it replaces."""


def sampled(name: str, footage: Footage, options: ReadOptions, sound_end: float = 0) -> Video:
    """Where the sound goes on after the picture, the clip lasts as long, on its last frame."""
    duration = sound_end if sound_end > footage.duration + 1 else footage.duration
    whole = replace(footage, duration=duration, chosen=options.time_range(name, duration))
    footage = footage if options.start < footage.duration else whole
    times = even_steps(name, footage, options)
    start, end = options.time_range(name, footage.duration)
    if not options.evenly and len(times) < _count(footage, start, end):
        looks = dict(thumbnails(footage, [*times, *probes(footage, start, end, DECODED_PIXELS)]))
        times = _most_telling(looks, times, options.frames) if looks else times
    return taken_at(name, whole, times)


def taken_at(name: str, footage: Footage, moments: list[float]) -> Video:
    if not (frames := list(footage.frames(moments, frame_area(len(moments))))):
        raise MediaError.damaged(name)
    return replace(clip(frames, name, round(footage.duration, 6)), footage=footage)


def even_steps(name: str, footage: Footage, options: ReadOptions) -> list[float]:
    """The times of the frames on show in the middle of `options.frames` equal spans of the time range.

    A frame that is on show in several spans is taken once.
    """
    start, end = options.time_range(name, footage.duration)
    if (count := _count(footage, start, end)) <= options.frames:
        first = bisect_left(footage.times, footage.on_show(start))
        return list(footage.times[first : first + count])
    span = (end - start) / options.frames
    moments = (_cheapest(footage, start + (index + 0.5) * span, span) for index in range(options.frames))
    return sorted(set(map(footage.on_show, moments)))


def probes(footage: Footage, start: float, end: float, decoded_pixels: float) -> list[float]:
    """The moments at which to look for changes. Where decoding all would cost too much, they are mostly keyframes."""
    step = float(np.clip((end - start) / _PROBES, *_PROBE_SECONDS))
    if not footage.keyframes or _count(footage, start, end) * footage.frame_pixels <= decoded_pixels:
        return np.arange(start, end, step).tolist()
    kept = [start]
    for time, following in pairwise([*(time for time in footage.keyframes if start < time < end), end]):
        if following - kept[-1] > step:
            kept.append(time)
    gaps = (np.arange(a, b, _PROBE_SECONDS[1]) if b - a > LONGEST_GAP else [a] for a, b in pairwise([*kept, end]))
    return np.concatenate(list(gaps)).tolist()


def _count(footage: Footage, start: float, end: float) -> int:
    return bisect_left(footage.times, end) - bisect_left(footage.times, footage.on_show(start))


def _cheapest(footage: Footage, moment: float, span: float) -> float:
    """Where samples lie far apart, a keyframe nearby is as good, and spares decoding hundreds of frames."""
    if span < _COARSE_SECONDS or not footage.keyframes:
        return moment
    after = bisect_left(footage.keyframes, moment)
    nearest = min(footage.keyframes[max(0, after - 1) : after + 1], key=lambda time: abs(time - moment))
    return nearest if abs(nearest - moment) <= span / 4 else moment


def _most_telling(looks: Mapping[float, Thumbnail], even: Iterable[float], count: int) -> list[float]:
    """From even steps, the frame that adds least gives way to the one that would add most, while that is worth it."""
    times, pictures = list(looks), list(looks.values())
    lit = np.array([not is_black(picture) for picture in pictures])

    def changes_from(place: int) -> np.ndarray:
        return np.array([change(pictures[place], other) for other in pictures])

    places = (min(bisect_left(times, time - 1e-6), len(times) - 1) for time in even)
    chosen = {place: changes_from(place) for place in places}
    for _ in range(count):
        novelty = _novelty(chosen)
        dullest = min(chosen, key=lambda place: (novelty[place], _room(place, chosen, times)))
        given_up = novelty[dullest] if len(chosen) == count else 0
        novelty *= lit
        for place in chosen:
            novelty[np.abs(np.subtract(times, times[place])) < _CLOSEST_SECONDS] = 0
        if novelty.max() <= _ADVANTAGE * given_up:
            break
        if len(chosen) == count:
            del chosen[dullest]
        best = _middle_of_peak(novelty)
        chosen[best] = changes_from(best)
    return sorted(times[place] for place in chosen)


def _novelty(chosen: Mapping[int, np.ndarray]) -> np.ndarray:
    """How far each frame is from the nearest other chosen one, plus how far from the nearer of its chosen neighbours.

    So a scene that returns counts again, but less than one that is new.
    """
    places = sorted(chosen)
    changes = np.array([chosen[place] for place in places])
    changes[range(len(places)), places] = 1
    every = np.arange(changes.shape[1])
    padded = np.pad(changes, ((1, 1), (0, 0)), constant_values=1)
    before, after = np.searchsorted(places, every, "left"), np.searchsorted(places, every, "right") + 1
    return changes.min(axis=0) + np.minimum(padded[before, every], padded[after, every])


def _room(place: int, chosen: Iterable[int], times: list[float]) -> float:
    return min((abs(times[other] - times[place]) for other in chosen if other != place), default=0)


def _middle_of_peak(values: np.ndarray) -> int:
    """The middle of a scene, and not the fade at its edge."""
    first = last = int(values.argmax())
    high = values >= 0.7 * values.max()
    while first > 0 and high[first - 1]:
        first -= 1
    while last + 1 < len(high) and high[last + 1]:
        last += 1
    return (first + last) // 2
