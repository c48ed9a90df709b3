"""Straightening a page that was scanned or photographed askew. Document models lose whole columns of such a one."""

import numpy as np
from PIL import Image, ImageFilter, ImageStat

_ANGLES = np.arange(-10, 10.1, 0.25)
_LEAST_DEGREES, _LEAST_GAIN = 1.0, 2.0
_SIDE, _INK = 800, 25


def skew_of(page: Image.Image) -> float:
    """The degrees by which its lines rise to the right, or 0 if they are level or it shows no lines.

    Summed along the lines, ink falls into sharp bands.
    """
    grey = page.convert("L")
    grey.thumbnail((_SIDE, _SIDE))
    darker = np.asarray(grey.filter(ImageFilter.BoxBlur(6)), np.int16) - np.asarray(grey, np.int16)
    down, across = np.nonzero(darker > _INK)

    def sharpness(degrees: float) -> float:
        rows = np.rint(down + across * np.tan(np.radians(degrees))).astype(int)
        return float(np.square(np.diff(np.bincount(rows + _SIDE), append=0)).sum())

    best = float(max(_ANGLES, key=sharpness))
    return best if abs(best) >= _LEAST_DEGREES and sharpness(best) > _LEAST_GAIN * sharpness(0) else 0.0


def turned(page: Image.Image, degrees: float) -> Image.Image:
    """Clockwise, within its own size: on a larger sheet, granite-docling overlooks headings and columns."""
    paper = tuple(ImageStat.Stat(page).median)
    return page.rotate(-degrees, Image.Resampling.BICUBIC, fillcolor=paper)
