"""Our side of each comparison: a model behind the backend, on the scheduler that the server uses."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.files import downloaded
from hub.backends.protocol import Backend
from hub.backends.transformers import TransformersBackend
from hub.cli.workloads import finished, long_answer
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.engine.fast_path import FUSED
from hub.engine.protocol import Runner
from hub.kernels.compiler import compiler
from hub.models.loaded import LoadedModel
from hub.models.loading import load_model


@contextmanager
def opened(runner: Runner, folder: Path, **options: object) -> Iterator[tuple[TransformersBackend, LoadedModel]]:
    """Drafting is off unless `options` ask for it. Loops are cut above the backend, so no answer is cut here."""
    chosen = LoadOptions(**{"device": "cpu", "draft": "none"} | options)
    compiler().done.wait()
    loaded = runner.call(lambda: load_model(folder, chosen))
    draft = partial(load_model, downloaded(chosen.draft_model), chosen) if chosen.draft_model else None
    with closing(TransformersBackend(folder.name, lambda: loaded, chosen, runner, draft)) as backend:
        yield backend, loaded


def with_path(backend: Backend, note: str) -> str:
    """A row says so if the model did not get the fused kernels."""
    return note if backend.info.path == FUSED else f"{note}; on {backend.info.path}"


def decode_speed(backend: Backend, request: Request) -> float:
    return long_answer(backend.generate, request).tokens_per_second


def joint_speed(backend: Backend, request: Request, users: int) -> float:
    """All users' tokens a second, from the first token that any of them gets until the last."""

    def answer(seed: int) -> tuple[int, float, float]:
        end = finished(backend.generate(replace(request, sampling=replace(request.sampling, seed=seed))))
        now = time.perf_counter()
        return end.completion_tokens - 1, now - end.decode_seconds, now

    with ThreadPoolExecutor(users) as pool:
        tokens, starts, ends = zip(*pool.map(answer, range(users)), strict=True)
    return sum(tokens) / (max(ends) - min(starts))
