"""One model in a Python program."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Self

from hub.core.errors import ModelError
from hub.core.events import Events, collect
from hub.core.generators import drain
from hub.core.info import ModelInfo
from hub.core.messages import Message, Part
from hub.core.options import LoadOptions
from hub.core.request import Request, Sampling
from hub.core.settings import Settings
from hub.engine.inline import InlineRunner
from hub.media import read_file
from hub.models.libraries import configuration_undone
from hub.service import OWNER, ModelSpec, Service


class Model:
    """What `load` returns. It works on the caller's thread, so use it from one. Closing it gives its memory back."""

    def __init__(self, service: Service, spec: ModelSpec) -> None:
        self._service = service
        self._spec = spec

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def info(self) -> ModelInfo:
        info = self._service.catalog.info(OWNER, self._spec)
        if info is None:
            raise ModelError(f"{self._spec.name} has been closed. Load it again.")
        return info

    def generate(self, request: Request) -> Events:
        """Stream the answer's events. Closing the stream cancels it."""
        return self._service.generate(OWNER, self._spec, request)

    def ask(self, *parts: str | Path | Part, **sampling: Any) -> str:
        """The answer to one message. A `Path` is attached, and keywords are those of `Sampling`."""
        message = Message.of("user", *(read for part in parts for read in self._read(part)))
        return collect(self.generate(Request((message,), Sampling(**sampling)))).text

    def close(self) -> None:
        self._service.close()

    def _read(self, part: str | Path | Part) -> tuple[str | Part, ...]:
        return read_file(part, vision=self.info.vision) if isinstance(part, Path) else (part,)


def load(model: str | Path, *, speech_model: str = "", **options: Any) -> Model:
    """Download a model if need be, and load it. Other keywords are those of `LoadOptions`."""
    spec = ModelSpec(str(model), LoadOptions(**options))
    service = Service(Settings(models=(spec.name,), options=spec.options, speech_model=speech_model), InlineRunner())
    with configuration_undone():
        drain(service.load(OWNER, spec))
    return Model(service, spec)
