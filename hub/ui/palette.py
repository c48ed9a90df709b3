"""A demo's colour as the eleven shades that a theme takes."""

import gradio as gr
from PIL import ImageColor

from hub.demos.keys import PALETTES

Rgb = tuple[float, ...]

USUAL = "teal"
_WHITE, _BLACK, _DARK_PAPER = (255, 255, 255), (0, 0, 0), (24, 24, 27)
_LEGIBLE = 4.5
"""The contrast that WCAG asks of text."""


def shades(color: str) -> dict[int, str]:
    """By their numbers. Text is 700 on a light page and 400 on a dark one, so those give way until they are legible."""
    if (name := color or USUAL) in PALETTES:
        return dict(zip((50, *range(100, 1000, 100), 950), getattr(gr.themes.colors, name).expand(), strict=True))
    given = ImageColor.getrgb(color)[:3]
    deep, bright = _legible(given, _WHITE, _BLACK), _legible(_mixed(given, _WHITE, 0.2), _DARK_PAPER, _WHITE)
    mixes = {
        **{number: _mixed(bright, _WHITE, share) for number, share in ((50, 0.9), (100, 0.8), (200, 0.6), (300, 0.3))},
        **{number: _mixed(deep, bright, share) for number, share in ((400, 1), (500, 0.55), (600, 0.2))},
        **{number: _mixed(deep, _BLACK, share) for number, share in ((700, 0), (800, 0.2), (900, 0.35), (950, 0.6))},
    }
    return {number: f"#{bytes(map(round, rgb)).hex()}" for number, rgb in mixes.items()}


def contrast(one: Rgb, other: Rgb) -> float:
    darker, lighter = sorted(map(_luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def _legible(color: Rgb, paper: Rgb, towards: Rgb) -> Rgb:
    steps = (_mixed(color, towards, step / 50) for step in range(51))
    return next(mixed for mixed in steps if contrast(mixed, paper) >= _LEGIBLE)


def _mixed(one: Rgb, other: Rgb, share: float) -> Rgb:
    return tuple(round(a + (b - a) * share) for a, b in zip(one, other, strict=True))


def _luminance(color: Rgb) -> float:
    linear = (c / 255 / 12.92 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in color)
    return float(sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True)))
