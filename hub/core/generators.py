"""Work that yields its progress and returns its result."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

Step = TypeVar("Step")
Shown = TypeVar("Shown")
Result = TypeVar("Result")


def drain(work: Generator[Step, None, Result], report: Callable[[Step], object] = lambda step: None) -> Result:
    """Run a generator to its end, and return what it returns."""
    with closing(work):
        while True:
            try:
                report(next(work))
            except StopIteration as end:
                return end.value


def mapped(work: Generator[Step, None, Result], show: Callable[[Step], Shown]) -> Generator[Shown, None, Result]:
    """`map`, which keeps what the generator returns."""
    with closing(work):
        while True:
            try:
                step = next(work)
            except StopIteration as end:
                return end.value
            yield show(step)
