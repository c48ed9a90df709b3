"""Our side of each comparison: a model behind the adapter, on the scheduler that the server uses."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hub.backends.transformers import TransformersBackend
from hub.core.options import LoadOptions
from hub.engine.fast_path import FUSED
from hub.engine.protocol import Runner
from hub.kernels.compiler import compiler
from hub.models.loaded import LoadedModel
from hub.models.loading import load_model

PRECISIONS = {"none": "16-bit", "8bit": "8-bit", "4bit": "4-bit"}


@dataclass(frozen=True)
class Row:
    """A comparison. `ratio` is above 1 where we do better, and should reach `target`."""

    work: str
    ours: str
    other: str
    ratio: float
    target: float
    note: str = ""


@contextmanager
def opened(runner: Runner, folder: Path, **options: object) -> Iterator[tuple[TransformersBackend, LoadedModel]]:
    chosen = LoadOptions(device="cpu", **options)
    compiler().done.wait()
    loaded = runner.call(lambda: load_model(folder, chosen))
    with closing(TransformersBackend(folder.name, lambda: loaded, chosen, runner)) as backend:
        if chosen.fused and backend.info.path != FUSED:
            raise RuntimeError(f"The fused path is not in use: {backend.info.notices}")
        yield backend, loaded
