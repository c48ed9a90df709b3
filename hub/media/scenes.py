"""Cuts a clip into scenes."""

from bisect import bisect_left, insort
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import pairwise

import numpy as np

from hub.core.events import Progress
from hub.core.messages import Footage
from hub.media.changes import Thumbnail, change, thumbnails
from hub.media.sampling import DECODED_PIXELS, probes

HARD_CUT = 0.12
"""A change that begins a scene, however much moves around it."""
STANDING_OUT = 2.5
"""A smaller change does, such as that of a slide, if it is this many times those around it."""
DRIFT, NEW_COLOURS_SECONDS, NEW_VIEW_SECONDS = 0.03, 30.0, 120.0
"""Without any cut, a scene ends once its colours have drifted that far; or, later, once anything has."""
SHORTEST_SECONDS = (1.0, 4.0)
"""In a short clip, and in a long one."""
_AROUND = 4
_FINE_SECONDS = 0.5

Looks = list[tuple[float, Thumbnail]]


def find_cuts(
    footage: Footage, start: float, end: float, most: int
) -> Generator[Progress, None, tuple[list[float], int]]:
    """The times at which the `most` clearest scenes begin, and how many scenes there are in all."""
    looks = yield from _look(footage, probes(footage, start, end, 10 * DECODED_PIXELS), start, end)
    shortest = float(np.clip((end - start) / 100, *SHORTEST_SECONDS))
    bounds, places = [start, end], []
    for place in _candidates(looks):
        time = looks[place][0]
        after = max(1, bisect_left(bounds, time))
        if min(time - bounds[after - 1], bounds[after] - time) >= shortest - 1e-3:
            insort(bounds, time)
            places.append(place)
    gaps = [(looks[place - 1], looks[place]) for place in sorted(places[: most - 1])]
    between = (time for (a, _), (b, _) in gaps for time in np.arange(a, b, _FINE_SECONDS)[1:].tolist())
    finer = yield from _look(footage, between, start, end)
    cuts = (_sharpest([before, *(look for look in finer if before[0] < look[0] < at[0]), at]) for before, at in gaps)
    return [start, *cuts], 1 + len(places)


def _look(footage: Footage, moments: Iterable[float], start: float, end: float) -> Generator[Progress, None, Looks]:
    looks = []
    with closing(thumbnails(footage, moments)) as decoded:
        for look in decoded:
            looks.append(look)
            yield Progress("scenes", max(0, int(look[0] - start)), round(end - start))
    return looks


def _candidates(looks: Looks) -> list[int]:
    """The places of the looks that may begin a scene, the clearest first."""
    changes = [0.0, *(change(a, b) for (_, a), (_, b) in pairwise(looks))]
    strengths, began = {}, 0
    for place, (time, picture) in enumerate(looks):
        around = sorted(
            [0.0, 0.0, *changes[max(0, place - _AROUND) : place], *changes[place + 1 : place + 1 + _AROUND]]
        )
        # The largest of those around may be the other end of a short scene.
        if changes[place] > min(HARD_CUT, STANDING_OUT * around[-2]):
            strengths[place], began = changes[place], place
        elif _has_drifted(looks[began][1], picture, time - looks[began][0]):
            strengths[place], began = 0.0, place
    return sorted(strengths, key=lambda place: -strengths[place])


def _has_drifted(first: Thumbnail, latest: Thumbnail, seconds: float) -> bool:
    """A camera that sways moves every cell, but shows the same colours."""
    if seconds >= NEW_VIEW_SECONDS and change(first, latest) > DRIFT:
        return True
    return seconds >= NEW_COLOURS_SECONDS and change(np.sort(first, axis=0), np.sort(latest, axis=0)) > DRIFT


def _sharpest(looks: Looks) -> float:
    _, (time, _) = max(pairwise(looks), key=lambda pair: change(pair[0][1], pair[1][1]))
    return time
