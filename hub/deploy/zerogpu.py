"""ZeroGPU: a Space that borrows a GPU for each answer.

Models load once, at the start, into the `spaces` package's emulation of CUDA. Each answer then runs in a forked
worker that has the real thing. The worker inherits the engines; requests and events cross over pickled.

`spaces` reuses a worker, caches and all, only if it has stayed idle on the GPU that is lent next. So vision features,
which are small and dear, also come back to the parent, and every later worker inherits them. Keys and values do not:
they are several times larger, and the visitor's quota would pay for the copy.
"""

from __future__ import annotations

import copy
import math
import os
import sys
import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, TypeVar

import gradio as gr

from hub.backends.registry import default_models
from hub.core.errors import Busy, LenshubError, ModelError, NoGpuTime
from hub.core.events import Event, Events, Finished, Progress
from hub.core.generators import drain
from hub.core.messages import Video
from hub.core.request import Request
from hub.core.settings import Settings
from hub.core.threads import in_background
from hub.engine.inline import InlineRunner
from hub.engine.protocol import E
from hub.engine.sequence import Stepper
from hub.service import OWNER, Service

if TYPE_CHECKING:
    from hub.deploy.portable_encoder import PortableEncoder

T = TypeVar("T")
Outcomes = Generator[Event | LenshubError | bytes, None, None]
"""What a worker sends. Bytes are vision features."""
Outbox = SimpleQueue[Event | Exception | None]
OnGpu = Callable[..., Callable[[int, Request], Outcomes]]
"""`spaces.GPU`: it takes a generator function and a `duration`."""

HEARTBEAT_SECONDS = 0.2
START_SECONDS = 8
SECONDS_A_PICTURE = 0.3
TOKENS_A_SECOND = 25
MOST_SECONDS = 75
"""Times ZeroGPU's factor of 1.5, this still fits an anonymous visitor's two minutes a day."""
CACHE_BYTES = 2 * 10**9
"""For all models together, by default: half of what a Space's export leaves free on the smallest GPU."""


def is_zerogpu(environment: Mapping[str, str]) -> bool:
    return environment.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def start_service(settings: Settings) -> Service:
    """A service with every named model loaded. Call it on the main thread, before the page is launched."""
    try:
        import spaces  # Before torch is asked about any GPU.
    except ImportError as error:
        raise ModelError("SPACES_ZERO_GPU is set, and ZeroGPU needs a package: pip install spaces") from error

    # The emulation covers only this thread, and transformers would read weights on several.
    os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"
    device = "cuda" if settings.options.device == "auto" else settings.options.device
    options = replace(settings.options, device=device, fused=False)
    models = settings.models or default_models(options)
    if options.cache_bytes is None:
        options = replace(options, cache_bytes=CACHE_BYTES // len(models))
    runner = ZeroGpuRunner(spaces.GPU)
    service = Service(
        replace(settings, models=models, options=options, resident_bytes=sys.maxsize, speech_device="cpu"), runner
    )
    for spec in service.access.named.values():
        drain(service.load(OWNER, spec))
    runner.seal()
    return service


def estimate_seconds(request: Request) -> int:
    """The GPU time to ask for. It must fit what is left of the visitor's quota, but only the time used is charged."""
    pictures = sum(len(part.frames) if isinstance(part, Video) else 1 for part in request.media)
    answer = (request.sampling.max_tokens or math.inf) / TOKENS_A_SECOND
    return math.ceil(min(START_SECONDS + pictures * SECONDS_A_PICTURE + answer, MOST_SECONDS))


class ZeroGpuRunner:
    """Runs the inline runner in a worker that `on_gpu` provides."""

    threaded = False

    def __init__(self, on_gpu: OnGpu) -> None:
        self._engines: list[Stepper] = []
        self._encoders: dict[Stepper, PortableEncoder] = {}
        self._sealed = False
        self._calls = threading.RLock()
        # A worker must not inherit a cache or a tokenizer that another thread is halfway through.
        os.register_at_fork(
            before=self._calls.acquire, after_in_parent=self._calls.release, after_in_child=self._calls.release
        )

        def answer(index: int, request: Request) -> Outcomes:
            yield from self._work(self._engines[index], request)

        self._answer = on_gpu(answer, duration=lambda index, request: estimate_seconds(request))

    def seal(self) -> None:
        """Weights are handed to ZeroGPU when the page is launched, and it would never see later ones."""
        self._sealed = True

    def load(self, build: Callable[[], E]) -> E:
        if self._sealed:
            raise ModelError("On ZeroGPU, models load only at the start. Name this one with -m, and restart the Space.")
        from hub.deploy.portable_encoder import PortableEncoder  # These import torch.
        from hub.engine.engine import Engine

        engine = build()
        self._engines.append(engine)
        if isinstance(engine, Engine):
            engine.prefill.encoder = self._encoders[engine] = PortableEncoder(engine.prefill.encoder)
        return engine

    def call(self, work: Callable[[], T]) -> T:
        with self._calls:
            return work()

    def give_way(self) -> None:
        """Models load before the first request."""

    def run(self, engine: Stepper, request: Request) -> Events:
        """A thread waits for the GPU, because both that wait and giving the GPU back block."""
        outbox: Outbox = SimpleQueue()
        left = threading.Event()
        in_background(partial(self._relay, engine, request, outbox, left))
        progress, finished = Progress("queue", 1), False
        try:
            while True:
                try:
                    item = outbox.get(timeout=HEARTBEAT_SECONDS)
                except Empty:
                    if finished:  # Nothing follows `Finished`, however long the GPU takes to give back.
                        continue
                    item = progress
                if item is None:
                    return
                if isinstance(item, Exception):
                    raise item
                progress = item if isinstance(item, Progress) else Progress("answer")
                finished = isinstance(item, Finished)
                yield item
        finally:
            left.set()

    def read_ahead(self, engine: Stepper, request: Request) -> None:
        """It would spend the visitor's quota on a question that may never come."""

    def unload(self, engine: Stepper) -> None:
        """The weights belong to ZeroGPU until the Space restarts."""

    def close(self) -> None:
        """The workers end with the process."""

    def _work(self, engine: Stepper, request: Request) -> Outcomes:
        """The worker's part. Features go as soon as they exist, since an answer may be stopped or cut off."""
        encoder = self._encoders.get(engine)
        try:
            with closing(InlineRunner().run(engine, request)) as events:
                for event in events:
                    if encoder and (features := encoder.take_new()):
                        yield features
                    yield event
        except LenshubError as error:
            yield copy.copy(error)  # Of an exception that is raised here, `spaces` passes on only its class's name.

    def _relay(self, engine: Stepper, request: Request, outbox: Outbox, left: threading.Event) -> None:
        try:
            with closing(self._answer(self._engines.index(engine), request)) as outcomes:
                for outcome in outcomes:
                    if isinstance(outcome, bytes):
                        with self._calls:
                            self._encoders[engine].adopt(outcome)
                    elif left.is_set():
                        break
                    else:
                        outbox.put(outcome)
        except gr.Error as error:
            outbox.put(_explained(error))
        except Exception as error:  # noqa: BLE001 - it is raised again on the reader's thread
            outbox.put(error)
        outbox.put(None)


def _explained(error: gr.Error) -> LenshubError:
    """`spaces` tells its failures apart only by the title of the toast that it means them for."""
    detail = str(error.message).strip().rstrip(".")
    if "quota" in error.title or "credits" in error.title:
        return NoGpuTime(
            f"The GPU time that Hugging Face lends is used up. {detail}. "
            "Signing in to Hugging Face gives more, and a lower token limit asks for less.",
            retry_after=60,
        )
    if "duration" in error.title:
        return NoGpuTime("This answer would need more GPU time than ZeroGPU lends at once. Lower the token limit.")
    if "aborted" in detail:
        return NoGpuTime(
            "ZeroGPU took the GPU back before the answer was over. Ask for a shorter one, or send less media."
        )
    if "worker" in error.title:
        return ModelError(f"The GPU worker failed with {detail}. The Space's log has the details.")
    return Busy("ZeroGPU has no GPU to lend right now. Reload the page and try again in a minute.", retry_after=60)
