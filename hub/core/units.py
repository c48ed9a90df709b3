"""Quantities as people read them."""

import re

TIME = re.compile(
    r"(?<![\w:.#])(?:(?P<clock>(?:\d{1,2}:)?\d{1,3}:[0-5]\d(?:\.\d+)?)(?![\w:]| ?[ap]\.?m\b)"
    r"|(?P<minutes>\d{1,3}(?:\.\d+)?)[ -]min(?:ute)?s?\b(?:,? (?:and )?(?P<more>\d\d?) sec(?:ond)?s?\b)?"
    r"|(?P<seconds>\d{1,5}(?:\.\d+)?)(?: ?s|[ -]sec(?:ond)?s?)\b)",
    re.IGNORECASE,
)
"""A time in a clip, within running text: `1:30`, `90 seconds`, `1 minute 30 seconds`."""


def format_bytes(count: float) -> str:
    """Decimal units, as the Hub shows them: `269 MB`, `1.2 GB`."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.1f} {unit}" if count < 9.95 and unit != "B" else f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def format_clock(seconds: float) -> str:
    """A time in a clip: `0:04.5`, `12:30`, `1:02:03`."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    clock = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{clock}:{tenths / 10:04.1f}".removesuffix(".0")


def whole_clock(seconds: float) -> str:
    """`format_clock` without the tenths."""
    return format_clock(int(seconds))


def parse_clock(clock: str) -> float:
    """Seconds, from `90`, `1:30` or `0:01:30`."""
    seconds = 0.0
    for piece in clock.split(":"):
        seconds = 60 * seconds + float(piece)
    return seconds


def seconds_of(time: re.Match[str]) -> float:
    return parse_clock(time["clock"] or time["seconds"] or f"{time['minutes']}:{time['more'] or 0}")


def format_count(count: float) -> str:
    """Parameters or downloads, as the Hub shows them: `491`, `135M`, `1.2B`."""
    for unit in ("", "k", "M"):
        if count < 999.5:
            return f"{count:.1f}".removesuffix(".0") + unit if count < 9.95 else f"{count:.0f}{unit}"
        count /= 1000
    return f"{count:.1f}".removesuffix(".0") + "B"


def counted(count: int, noun: str) -> str:
    """`1 page`, `1,200 pages`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
