"""A speech model as the model pool holds it. Importing it needs no torch."""

import threading
from collections.abc import Generator, Sequence
from functools import partial
from inspect import GEN_RUNNING, getgeneratorstate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hub.backends.protocol import Backend, BackendHost
from hub.core.errors import InvalidRequest, OutOfMemory
from hub.core.events import Events, Progress
from hub.core.info import ModelInfo
from hub.core.messages import Segment
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.core.threads import taking_turn
from hub.engine.protocol import Runner
from hub.hf import fetch, fetch_config, parse_model
from hub.models.libraries import configure_libraries
from hub.models.support import check_speech_model
from hub.speech.windows import SpeechWindow

if TYPE_CHECKING:
    from hub.speech.whisper import Whisper


class SpeechBackend(Backend):
    """It reads one batch of windows at a time, whoever asks, which bounds its memory."""

    def __init__(self, name: str, folder: Path, options: LoadOptions, runner: Runner) -> None:
        self._runner = runner
        self._model = runner.call(partial(_load, folder, options))
        self._turn = threading.Lock()
        placement = {str(self._model.device): self._model.nbytes}
        self._info = ModelInfo(name=name, context_length=0, chat=False, placement=placement)

    @property
    def info(self) -> ModelInfo:
        return self._info

    def generate(self, request: Request) -> Events:
        raise InvalidRequest(f"{self._info.name} transcribes speech, and does not chat.")

    def transcribe(
        self, windows: Sequence[SpeechWindow], language: str, *, fixed: bool
    ) -> Generator[None, None, tuple[list[Segment], str]]:
        """`Whisper.transcribe`, each step of it between other requests' steps."""
        steps = self._model.transcribe(windows, self._model.language_code(language) if fixed else language, fixed=fixed)
        with taking_turn(self._turn) as waiting:
            yield from waiting
            try:
                while (result := self._runner.call(partial(_advance, steps))) is None:
                    yield
            finally:
                if getgeneratorstate(steps) != GEN_RUNNING:  # At shutdown the other thread may still be in it.
                    steps.close()
            return result


def open_speech(name: str, options: LoadOptions, host: BackendHost) -> Generator[Progress, None, SpeechBackend]:
    configure_libraries()
    ref = parse_model(name)
    check_speech_model(name, fetch_config(ref))
    folder = yield from fetch(ref)
    yield Progress("load")
    host.make_room(sum(file.stat().st_size for file in folder.glob("*.safetensors")))
    return SpeechBackend(name, folder, options, host.runner)


def _load(folder: Path, options: LoadOptions) -> "Whisper":
    from hub.speech.whisper import Whisper

    return Whisper(folder, options)


def _advance(steps: Generator[None, None, Any]) -> Any:
    """What the steps return, once they do."""
    import torch

    from hub.models.devices import is_out_of_memory

    try:
        with torch.inference_mode():
            next(steps)
    except StopIteration as end:
        return end.value
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise OutOfMemory("Memory ran out while transcribing. Name a smaller --speech-model.") from error
        raise
    return None
