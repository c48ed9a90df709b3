"""The table's rows, which of them were asked for, and how two sides are timed."""

import math
import time
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

PRECISIONS = {"none": "16-bit", "8bit": "8-bit", "4bit": "4-bit"}
WORKS = ("decode", "users", "prompt", "long")
FAILED = "**failed**"
HEADER = "| work | ours | against | ratio | target | note |\n| --- | --- | --- | --- | --- | --- |"


@dataclass(frozen=True)
class Row:
    """A comparison. `ratio` is above 1 where we do better, and should reach `target`."""

    work: str
    ours: str
    other: str = ""
    ratio: float | None = None
    target: float | None = None
    note: str = ""

    def __str__(self) -> str:
        ratio = verdict = ""
        if self.ratio is not None:
            ratio = f"{self.ratio:.2f}"
            if self.target is not None:
                verdict = f"{self.target:.2f}, {'met' if self.ratio >= self.target else '**missed**'}"
        return f"| {' | '.join((self.work, self.ours, self.other, ratio, verdict, self.note))} |"


@dataclass(frozen=True)
class Selection:
    """No `models` means all. With `ours_only`, the `text` and `towers` groups leave out the other side."""

    models: Collection[str] = ()
    quants: Collection[str] = tuple(PRECISIONS)
    works: Collection[str] = WORKS
    ours_only: bool = False

    def among(self, models: Iterable[str]) -> list[str]:
        return [name for name in models if name in self.models or not self.models]


def surviving(work: str, rows: Iterator[Row]) -> Iterator[Row]:
    """The rows, and in the place of an exception one that reports it."""
    try:
        yield from rows
    except Exception as error:  # noqa: BLE001 - it is shown, and the run goes on
        traceback.print_exc()
        cause = " ".join(traceback.format_exception_only(error)[-1].replace("|", "/").split())
        yield Row(work, FAILED, note=cause if len(cause) < 200 else f"{cause[:60]} ... {cause[-140:]}")


def speed_row(work: str, speeds: list[float], other: str, target: float | None, note: str = "") -> Row:
    """`speeds` are ours and, if it was timed, the other side's."""
    ours, *theirs = speeds
    against = (f"{theirs[0]:.1f} ({other})", ours / theirs[0]) if theirs else ("", None)
    return Row(work, f"{ours:.1f} tokens/s", *against, target, note)


def best_of(*sides: Callable[[], float], rounds: int = 3, patience: float = math.inf) -> list[float]:
    """Each side's best speed. The sides take turns, and no further round begins after `patience` seconds."""
    started, best = time.perf_counter(), [0.0] * len(sides)
    for _ in range(rounds):
        best = [max(speed, side()) for speed, side in zip(best, sides, strict=True)]
        if time.perf_counter() - started > patience:
            break
    return best


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
