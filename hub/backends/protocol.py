"""What a backend is: all that the service knows of a loaded model, and of how it comes to be loaded."""

from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

from hub.backends.shared_weights import SharedWeights
from hub.core.events import Events, Progress, Prompted
from hub.core.info import ModelInfo
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.engine.protocol import Runner


class Backend(Protocol):
    """A loaded model, which several threads may call at once. A subclass needs only `info` and `generate`."""

    @property
    def info(self) -> ModelInfo: ...

    def generate(self, request: Request) -> Events:
        """Stream the answer. A bad request raises before the first event that is not `Progress`."""

    def measure(self, request: Request) -> Prompted | None:
        """What the request's prompt would cost, without running the model; `None` if that cannot be known."""
        return None

    def read_ahead(self, request: Request) -> None:
        """Start on the request's pictures and clips when nothing else needs doing. Returns at once."""
        return

    def close(self) -> None:
        """Give the model's memory back."""
        return


@dataclass(frozen=True)
class BackendHost:
    """What the app lends a backend while it opens. Only `make_room` is public.

    Attributes:
        make_room: Unloads idle models until that many more bytes fit the budget.
        idle_bytes: What unloading every idle model would give back.
        unload_idlest: Unloads the least recently used idle model, and says whether there was one.
        runner: The one thread for torch's work.
        share: The weights of a key, which other models may have in memory already. Call it before `make_room`.
    """

    make_room: Callable[[int], None]
    idle_bytes: Callable[[], int]
    unload_idlest: Callable[[], bool]
    runner: Runner
    share: Callable[[Hashable], SharedWeights] = SharedWeights


Opening = Generator[Progress, None, Backend]
"""A model on its way into memory. Closing it cancels the download."""

OpenBackend = Callable[[str, LoadOptions, BackendHost], Opening]


@dataclass(frozen=True)
class BackendLoader:
    """What `--engine` names.

    Attributes:
        open: Checks, fetches and loads the model of a name.
        default_models: What to offer when no model is named. Without it, a Hub model that suits the machine.
    """

    open: OpenBackend
    default_models: Callable[[LoadOptions], Sequence[str]] | None = None
