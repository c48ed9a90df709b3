"""The shared generation adapter: all that the service knows of a loaded model."""

from typing import Protocol

from hub.core.events import Events, Prompted
from hub.core.info import ModelInfo
from hub.core.request import Request


class Backend(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def generate(self, request: Request) -> Events:
        """Stream the answer. A bad request raises before the first event that is not `Progress`."""

    def measure(self, request: Request) -> Prompted | None:
        """What the request's prompt would cost, without running the model; `None` if that cannot be known."""

    def read_ahead(self, request: Request) -> None:
        """Start on the request's pictures and clips when nothing else needs doing. Returns at once."""

    def close(self) -> None:
        """Give the model's memory back."""
