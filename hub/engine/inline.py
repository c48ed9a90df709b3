"""The runner that needs no thread: whoever reads the events does the work."""

from collections.abc import Callable
from typing import TypeVar

from hub.core.events import Events
from hub.core.request import Request
from hub.engine.protocol import E
from hub.engine.sequence import Sequence, Stepper

T = TypeVar("T")


class InlineRunner:
    """Steps one sequence at a time on the caller's thread, for the terminal and for scripts."""

    threaded = False

    def load(self, build: Callable[[], E]) -> E:
        return build()

    def call(self, work: Callable[[], T]) -> T:
        return work()

    def give_way(self) -> None:
        """Nothing else is under way."""

    def run(self, engine: Stepper, request: Request) -> Events:
        """Ctrl-C can land inside a step and leave the cache half written, so such a sequence is not released."""
        sequence = Sequence(engine, request)
        stepping = False
        try:
            while sequence.stage != "done":
                stepping = True
                engine.step([sequence])
                stepping = False
                for item in sequence.drain():
                    if isinstance(item, Exception):
                        raise item
                    yield item
        finally:
            if not stepping:
                engine.release(sequence)

    def read_ahead(self, engine: Stepper, request: Request) -> None:
        """There are no idle moments to use."""

    def unload(self, engine: Stepper) -> None:
        """No reference outlives a run."""

    def close(self) -> None:
        """Nothing runs in the background."""
