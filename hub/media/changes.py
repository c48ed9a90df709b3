"""How much two frames differ, beyond a camera's noise and flicker."""

from collections.abc import Generator, Iterable
from contextlib import closing

import numpy as np
from PIL.Image import Image as Pixels
from PIL.Image import Resampling

from hub.core.messages import Footage

Thumbnail = np.ndarray
"""A frame's colours, averaged over a grid of cells."""

_GRID = (64, 48)
_FLICKER = 8
_NOISE = (12, 40)
"""The least and the most that a cell may move by chance."""
_FEWEST_CELLS = 3
_BLACK = 24


def thumbnail(pixels: Pixels) -> Thumbnail:
    return np.asarray(pixels.resize(_GRID, Resampling.BOX), np.int16).reshape(-1, 3)


def thumbnails(footage: Footage, moments: Iterable[float]) -> Generator[tuple[float, Thumbnail], None, None]:
    with closing(footage.frames(moments, 4 * _GRID[0] * _GRID[1])) as frames:
        for frame in frames:
            yield frame.seconds, thumbnail(frame.pixels)


def change(first: Thumbnail, second: Thumbnail) -> float:
    """From 0, for the same picture, to 1. The noise is judged by the cells that moved least."""
    moved = second - first
    flicker = np.clip(np.median(moved[::7]), -_FLICKER, _FLICKER)
    sizes = np.maximum.reduce(np.abs(moved.T - int(flicker), order="C"))
    changed = sizes[sizes > np.clip(7 * np.median(sizes[::7]), *_NOISE)]
    return float(changed.sum()) / (255 * len(sizes)) if len(changed) >= _FEWEST_CELLS else 0.0


def is_black(picture: Thumbnail) -> bool:
    return bool(picture.max() < _BLACK)
