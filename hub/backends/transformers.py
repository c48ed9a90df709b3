"""The backend over transformers' models: an engine, and the runner that drives it."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from hub.core.events import Events, Prompted
from hub.core.info import ModelInfo
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.engine.engine import Engine
from hub.engine.pausing import BetweenOperations
from hub.engine.protocol import Runner
from hub.models.devices import release_memory
from hub.models.loaded import LoadedModel

BATCH_SIZE = 6
"""Half of a step's rows, which leaves room for drafts and for other users."""


class TransformersBackend:
    def __init__(
        self,
        name: str,
        load: Callable[[], LoadedModel],
        options: LoadOptions,
        runner: Runner,
        load_draft: Callable[[], LoadedModel] | None = None,
    ) -> None:
        def build() -> Engine:
            with BetweenOperations(runner.give_way) if runner.threaded else nullcontext():
                return Engine(load(), options, load_draft() if load_draft else None)

        self._runner = runner
        self._engine = runner.load(build)
        self._info = replace(_describe(name, self._engine), batch_size=BATCH_SIZE if runner.threaded else 1)

    @property
    def info(self) -> ModelInfo:
        path = self._engine.path
        notices = (*self._info.notices, *path.notices)
        return replace(self._info, path=path.description, compiling=path.compiling, notices=notices)

    def generate(self, request: Request) -> Events:
        return self._runner.run(self._engine, request)

    def measure(self, request: Request) -> Prompted:
        return self._runner.call(lambda: self._engine.measure(request))

    def read_ahead(self, request: Request) -> None:
        self._runner.read_ahead(self._engine, request)

    def close(self) -> None:
        self._runner.unload(self._engine)
        self._runner.call(self._engine.prefill.encoder.abandon)
        del self._engine
        self._runner.call(release_memory)


def _describe(name: str, engine: Engine) -> ModelInfo:
    loaded, vision, dialect = engine.loaded, engine.vision, engine.dialect
    return ModelInfo(
        name=name,
        context_length=engine.context_length,
        family=loaded.family,
        base_model=loaded.base_model,
        vision=vision is not None,
        native_video=vision is not None and vision.native_video,
        chat=bool(loaded.chat_template),
        reasoning=dialect.reasoning is not None,
        thinking_switch=dialect.thinking_switch,
        tools=bool(loaded.chat_template),
        defaults=engine.defaults,
        knobs=vision.inputs.knobs if vision else (),
        box_scale=engine.family.box_scale,
        ocr_prompts=engine.family.ocr_prompts,
        layout_model=engine.family.layout_model,
        device=str(loaded.device),
        precision=loaded.precision,
        placement=dict(Counter(loaded.placement) + Counter(engine.drafting.placement)),
        notices=(*loaded.notices, *engine.drafting.notices),
    )
