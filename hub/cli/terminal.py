"""Writing to a terminal: progress on stderr, and text that cannot act as a command."""

from __future__ import annotations

import re
import shutil
import sys
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Self, TypeVar

from hub.core.events import Progress
from hub.core.info import ModelInfo
from hub.core.units import format_bytes, format_clock

T = TypeVar("T")

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
INTERRUPTED = 130
REDRAW_SECONDS = 0.1
LOG_SECONDS = 5.0


def printable(text: str) -> str:
    """Text without the control characters that a terminal obeys. Tabs and newlines stay."""
    return _CONTROLS.sub("", text)


def remark(text: str) -> None:
    """Say something on stderr, beside a command's real output."""
    print(printable(text), file=sys.stderr, flush=True)


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    cells = [[" ".join(printable(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def describe_model(info: ModelInfo) -> str:
    memory = format_bytes(info.memory_bytes) if info.memory_bytes else ""
    return f"{info.name} ({', '.join(filter(None, (info.device, info.precision, memory, info.path)))})"


class ProgressLine:
    """One line of stderr that is redrawn on a terminal. In a log, long work gets a line every few seconds.

    As a context manager it clears itself at the end. `label` goes before the text and may change at any time.
    """

    def __init__(self, label: str = "") -> None:
        self.label = label
        self._live = sys.stderr.isatty()
        self._width = 0
        self._first = self._last = Progress("answer")
        self._started = self._drawn = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def follow(self, work: Generator[Progress, None, T]) -> T:
        """Show a job's progress to its end, and return its result."""
        with self, closing(work):
            while True:
                try:
                    self.show(next(work))
                except StopIteration as end:
                    return end.value

    def show(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.stage != self._last.stage:
            self._first, self._started = progress, now
        elif progress == self._last or (
            now - self._drawn < (REDRAW_SECONDS if self._live else LOG_SECONDS) and progress.done != progress.total
        ):
            return
        self._last, self._drawn = progress, now
        text = printable(f"{self.label}: " if self.label else "") + self._describe(progress, now - self._started)
        if self._live and progress.stage != "answer":
            self._draw(text)
        elif progress.stage == "download" or (progress.stage == "document" and progress.total):
            print(text, file=sys.stderr, flush=True)

    def say(self, text: str) -> None:
        """Progress in the caller's own words. Work that is over in a moment shows none."""
        now = time.monotonic()
        self._drawn = self._drawn or now
        if now - self._drawn >= (REDRAW_SECONDS if self._live else LOG_SECONDS):
            self._drawn, text = now, printable(f"{self.label}: {text}")
            self._draw(text) if self._live else remark(text)

    def clear(self) -> None:
        """Make way for other output."""
        if self._width:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)
            self._width = 0

    def _draw(self, text: str) -> None:
        text = text[: shutil.get_terminal_size().columns - 1]
        print("\r" + text.ljust(self._width), end="", file=sys.stderr, flush=True)
        self._width = len(text)

    def _describe(self, progress: Progress, seconds: float) -> str:
        count = f" {progress.done}/{progress.total}" if progress.total else ""
        match progress.stage:
            case "download":
                return _describe_download(progress, (progress.done - self._first.done) / seconds if seconds else 0)
            case "load":
                return "Loading the model"
            case "queue":
                return f"Number {progress.done} in the queue"
            case "media":
                return f"Reading media{count}"
            case "speech" | "scenes":
                times = f" {format_clock(progress.done)} of {format_clock(progress.total)}" if progress.total else ""
                return ("Transcribing" if progress.stage == "speech" else "Looking through the clip") + times
            case "document":
                return f"Reading the files{count}"
            case _:
                return f"Reading the prompt{count}"


def _describe_download(progress: Progress, bytes_per_second: float) -> str:
    text = f"Downloading {format_bytes(progress.done)}"
    if progress.total:
        text += f" of {format_bytes(progress.total)} ({progress.done / progress.total:.0%})"
    if bytes_per_second > 0 and progress.done < progress.total:
        left = round((progress.total - progress.done) / bytes_per_second)
        text += f", {format_bytes(bytes_per_second)}/s, {format_clock(left)} left"
    return text
