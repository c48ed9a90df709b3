"""The contract between a model's engine and the runner that drives it. Importing it needs no torch."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from hub.core.events import Event, Events
from hub.core.request import Request

T = TypeVar("T")


class Steppable(Protocol):
    """A runner's view of a sequence."""

    @property
    def done(self) -> bool:
        """It has finished or failed, and must not be stepped again."""

    @property
    def decoding(self) -> bool:
        """Its next step is one token, far shorter than a step of reading."""

    @property
    def memory_bytes(self) -> int:
        """What it will hold at most, as far as is known: the prompt is built in its first step."""

    def drain(self) -> list[Event | Exception]:
        """What it has produced since the last call. An exception comes last."""


S = TypeVar("S", bound=Steppable)


class Stepper(Protocol[S]):
    """A runner's view of an engine. Every call comes from the thread that does the torch work."""

    def start(self, request: Request, *, media_only: bool = False) -> S:
        """A new sequence; no work is done yet. With `media_only` it ends once its media are cached."""

    def step(self, sequences: list[S]) -> None:
        """Advance each by one bounded piece of work. A failure goes to its own sequence and is never raised."""

    def release(self, sequence: S) -> None:
        """Take back a sequence that is done or cancelled, keeping what it computed for later ones."""


E = TypeVar("E", bound=Stepper[Any])


class Runner(Protocol):
    """Decides where and when steps run."""

    @property
    def threaded(self) -> bool:
        """It has a thread of its own, so any thread may call it. Otherwise torch work happens on the caller's."""

    def load(self, build: Callable[[], E]) -> E:
        """Build an engine where the torch work happens."""

    def call(self, work: Callable[[], T]) -> T:
        """Do other torch work there, between two steps."""

    def run(self, engine: Stepper[Any], request: Request) -> Events: ...

    def read_ahead(self, engine: Stepper[Any], request: Request) -> None:
        """Step a `media_only` sequence while there is nothing else to do, if this runner has such moments."""

    def unload(self, engine: Stepper[Any]) -> None:
        """Drop every reference to the engine, and any reading ahead for it."""

    def close(self) -> None: ...
