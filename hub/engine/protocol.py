"""What a backend asks of whatever drives its engine. Importing it needs no torch."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from hub.core.events import Events
from hub.core.request import Request
from hub.engine.sequence import Stepper

T = TypeVar("T")
E = TypeVar("E", bound=Stepper)


class Runner(Protocol):
    """Decides where and when steps run."""

    @property
    def threaded(self) -> bool:
        """It has a thread of its own, so any thread may call it. Otherwise torch work happens on the caller's."""

    def load(self, build: Callable[[], E]) -> E:
        """Build an engine where the torch work happens."""

    def call(self, work: Callable[[], T]) -> T:
        """Do other torch work there, between two steps."""

    def give_way(self) -> None:
        """Call it often from within a load. Now and then it lets the answers under way advance."""

    def run(self, engine: Stepper, request: Request) -> Events: ...

    def read_ahead(self, engine: Stepper, request: Request) -> None:
        """Step a `media_only` sequence while there is nothing else to do, if this runner has such moments."""

    def unload(self, engine: Stepper) -> None:
        """Drop every reference to the engine, and any reading ahead for it."""

    def close(self) -> None: ...
