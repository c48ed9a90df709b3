"""A row of the table, before and after it is measured."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from hub.core.units import format_bytes

FACTOR = 10
HEADER = "| input | size | bytes | time | memory | outcome |\n| --- | --- | --- | --- | --- | --- |"
LEAST_SECONDS, LEAST_MEMORY = 0.005, 2_000_000
"""Below these a figure is noise, and gets no ratio."""


@dataclass(frozen=True)
class Result:
    """What one run has to report: the bytes that it sent or stored, and a few words such as `refused`."""

    bytes: int | None = None
    outcome: str = ""


Work = Callable[[], Result]


@dataclass(frozen=True)
class Case:
    """`prepare(size, folder)` sets up and gives the work, which alone is measured, and runs once.

    It is a function of a module, or a `partial` of one, since it is sent to a fresh process. `folder` is empty.
    """

    name: str
    usual: int
    unit: str
    prepare: Callable[[int, Path], AbstractContextManager[Work]]

    @property
    def sizes(self) -> tuple[int, int]:
        return self.usual, self.usual * FACTOR


@dataclass(frozen=True)
class Cost:
    """`memory` is how far the process rose above where it stood before the work."""

    result: Result
    seconds: float
    memory: int


def table_row(case: Case, usual: Cost, large: Cost) -> str:
    cells = (
        case.name,
        "{:,} → {:,} {}".format(*case.sizes, case.unit),
        _growth(usual.result.bytes, large.result.bytes, format_bytes, 1),
        _growth(usual.seconds, large.seconds, _duration, LEAST_SECONDS),
        _growth(usual.memory, large.memory, lambda count: f"{count / 1e6:,.0f} MB", LEAST_MEMORY),
        " → ".join(dict.fromkeys(filter(None, (usual.result.outcome, large.result.outcome)))),
    )
    return f"| {' | '.join(cells)} |"


def _growth(usual: float | None, large: float | None, spell: Callable[..., str], least: float) -> str:
    if usual is None or large is None:
        return ""
    ratio = f" (×{large / usual:.1f})" if usual >= least else ""
    return f"{spell(usual)} → {spell(large)}{ratio}"


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
