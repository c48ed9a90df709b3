"""A layout model as the model pool holds it. Importing it needs no torch."""

from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PIL.Image import Image as Pixels

from hub.backends.protocol import Backend, BackendHost
from hub.core.errors import InvalidRequest
from hub.core.events import Events, Progress
from hub.core.info import ModelInfo
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.engine.protocol import Runner
from hub.hf import fetch, parse_model
from hub.output.elements import Rectangle

if TYPE_CHECKING:
    from hub.models.layout import LayoutModel


class LayoutBackend(Backend):
    def __init__(self, name: str, folder: Path, runner: Runner) -> None:
        self._runner = runner
        self._model = runner.call(partial(_load, folder))
        self._info = ModelInfo(name=name, context_length=0, chat=False, placement={"cpu": self._model.nbytes})

    @property
    def info(self) -> ModelInfo:
        return self._info

    def generate(self, request: Request) -> Events:
        raise InvalidRequest(f"{self._info.name} finds the elements of a page, and writes no text.")

    def detect(self, page: Pixels) -> list[tuple[str, Rectangle]]:
        return self._runner.call(partial(self._model.detect, page))


def open_layout(name: str, _options: LoadOptions, host: BackendHost) -> Generator[Progress, None, LayoutBackend]:
    folder = yield from fetch(parse_model(name))
    yield Progress("load")
    return LayoutBackend(name, folder, host.runner)


def _load(folder: Path) -> "LayoutModel":
    from hub.models.layout import LayoutModel

    return LayoutModel(folder)
