"""Work that yields its progress and returns its result."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

Step = TypeVar("Step")
Result = TypeVar("Result")


def drain(work: Generator[Step, None, Result], report: Callable[[Step], object] = lambda step: None) -> Result:
    """Run a generator to its end, and return what it returns."""
    with closing(work):
        while True:
            try:
                report(next(work))
            except StopIteration as end:
                return end.value
