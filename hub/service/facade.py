"""The one path of every request, from the page, the API or the terminal."""

from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import cast

from hub.backends.layout import LayoutBackend, open_layout
from hub.backends.protocol import Backend, OpenBackend
from hub.backends.registry import open_backend
from hub.backends.speech import open_speech
from hub.chats import Conversation, Setup
from hub.core.errors import Forbidden, InvalidRequest, ShuttingDown
from hub.core.events import Events, Finished, Notice, Progress, Prompted
from hub.core.generators import drain, mapped
from hub.core.info import ModelInfo
from hub.core.messages import Audio, Image, Segment, Transcript
from hub.core.options import Quant
from hub.core.request import Request
from hub.core.settings import Settings
from hub.engine.protocol import Runner
from hub.hf import parse_model
from hub.hf.fetching import is_complete
from hub.media.spoken import in_words
from hub.output.elements import Rectangle
from hub.output.loops import cut_loops
from hub.service.access import OWNER, Access, Caller, require_login, require_owner
from hub.service.admission import Admission
from hub.service.budgets import pool_budget, queue_budget
from hub.service.capabilities import check_capabilities, without_earlier_media
from hub.service.catalog import Catalog
from hub.service.chats import Chats
from hub.service.demo import Demo
from hub.service.feedback import Feedback
from hub.service.files import Files
from hub.service.limits import Limits
from hub.service.long_documents import LongDocuments, outgrows
from hub.service.metrics import Metrics
from hub.service.model_hub import ModelHub
from hub.service.model_pool import ModelPool
from hub.service.redaction import Redactor
from hub.service.speech import OnHeard, Speech
from hub.service.status import ModelSpec, Status, Task
from hub.service.timelines import Timelines
from hub.service.tokenizing import Tokenized, Tokenizing

ALTERNATIVES = 5


class Service:
    """Thread-safe. Every call names its caller; a visitor who asks for too much gets `Forbidden` or `Busy`."""

    def __init__(self, settings: Settings, runner: Runner, open_backend: OpenBackend = open_backend) -> None:
        self.settings = settings
        self.runner = runner
        self.access = Access(settings)
        openers: dict[Task, OpenBackend] = {"chat": open_backend, "layout": open_layout, "speech": open_speech}
        self._pool = ModelPool(runner, openers, pool_budget(settings))
        self.model_hub = ModelHub(settings.options, runner, self._pool)
        self.demo = Demo(settings)
        self.limits = Limits(settings.visitor, self.demo)
        self.chats = Chats(settings, self.limits)
        self.timelines = Timelines(self.limits)
        self._speech = Speech(settings, runner, self._pool, self.limits)
        self._long_documents = LongDocuments(self.limits)
        self._tokenizing = Tokenizing()
        self._admission = Admission(settings, queue_budget(settings))
        self._redactor = Redactor(self.access.named)
        self.catalog = Catalog(self.access, self.demo, self._pool, settings.advice)
        self.files = Files(self.limits, self._redactor)
        self.feedback = Feedback(settings, self.access, self.limits, self.demo, self._pool.statuses)
        self._metrics = Metrics(self.status, self._pool.statuses)
        self.registry = self._metrics.registry
        self._closed = False

    def start(self) -> None:
        """Begin to load the first named model, and to fetch a named speech model. A threaded runner is not awaited."""
        self.feedback.start()
        if self._speech.named and not is_complete(parse_model(self.speech_model)):
            self.model_hub.download(OWNER, self.speech_model)
        for spec in list(self.access.named.values())[:1]:
            with self._pool.hold(spec) as waiting:
                if not self.runner.threaded:
                    drain(waiting)

    def close(self) -> None:
        self._closed = True
        self.runner.close()
        self.model_hub.close()
        self._pool.close()
        self.feedback.close()

    def spec(self, name: str, quant: Quant | None = None) -> ModelSpec:
        """A model by name, loaded with the app's own options."""
        options = self.settings.options
        return ModelSpec(name.strip(), replace(options, quant=quant or options.quant))

    def for_strangers(self, text: str) -> str:
        """A notice or an error, without this machine's paths and addresses."""
        return self._redactor.text(text)

    def status(self) -> Status:
        """Answers at once, whatever is running."""
        statuses = self._pool.statuses()
        pending = any(status.state == "loading" or (status.info and status.info.compiling) for status in statuses)
        return Status(
            ready=not pending, active=self._admission.count(waiting=False), waiting=self._admission.count(waiting=True)
        )

    def load(
        self, caller: Caller, spec: ModelSpec, *, replacing: ModelSpec | None = None
    ) -> Generator[Progress, None, None]:
        """Bring a model into memory, with `Progress`. Closing the stream leaves the load running.

        `replacing` is the model that the owner is switching from. It leaves once the new one is in, if it is idle.
        """
        spec = self.access.resolve(caller, spec)
        with self._redactor.errors_for(caller), self._pool.hold(spec) as waiting:
            yield from waiting
        kept_for_visitors = self.access.named.values() if self.settings.public else ()
        if caller.owner and replacing is not None and replacing not in (spec, *kept_for_visitors):
            self._pool.unload(replacing)

    def unload(self, caller: Caller, spec: ModelSpec) -> None:
        """Give a model's memory back, with that of idle helpers, or cancel its download."""
        require_owner(caller, "unload a model")
        if not self._pool.unload(self.access.resolve(caller, spec)):
            raise InvalidRequest(f"{spec.name} is in use. Unload it when its answers have ended.")
        for helper in (status.spec for status in self._pool.statuses() if status.spec.task != "chat"):
            self._pool.unload(helper)

    def unload_idle(self) -> None:
        for status in self._pool.statuses():
            self._pool.unload(status.spec)

    def generate(
        self,
        caller: Caller,
        spec: ModelSpec,
        request: Request,
        *,
        yielding: bool = False,
        on_heard: OnHeard = lambda _transcripts: None,
    ) -> Events:
        """Stream an answer, loading the model first if need be. A refusal comes before any of the answer.

        Args:
            yielding: End with `Busy` as soon as any other kind of request wants an answer.
            on_heard: Is given each transcript that the request lacked.
        """
        with self._redactor.errors_for(caller), self._metrics.observing() as observe:
            spec = self.access.resolve(caller, spec)
            shown = partial(self._redactor.event_for, caller)
            with self._admission.admit(caller, request, yielding=yielding) as ticket, ExitStack() as held:
                # Before the model is held, so that the two can take turns in a small memory.
                request = yield from mapped(self._speech.hear(caller, request, on_heard), shown)
                request = yield from mapped(self.timelines.focus(caller, request), shown)
                backend = yield from held.enter_context(self._pool.hold(spec))
                allowed = self._checked(caller, spec, backend, request)
                yield from self.limits.lock_notices(caller, request, allowed)
                if outgrows(allowed, backend):
                    ticket.waiting = False
                    check = partial(self._checked, caller, spec, backend)
                    allowed = yield from self._long_documents.fit(caller, allowed, backend, check)
                with closing(cut_loops(backend.generate(allowed), allowed, backend.measure)) as events:
                    for event in events:
                        if self._closed:
                            raise ShuttingDown
                        self._admission.check_turn(ticket)
                        ticket.waiting = isinstance(event, Progress) and event.stage == "queue"
                        observe(event)
                        if isinstance(event, Finished) and self.limits.cut_short(caller, event, request, allowed):
                            yield Notice(f"The answer ends here: visitors get {allowed.sampling.max_tokens} tokens.")
                        yield shown(event)

    def chat(self, caller: Caller, chat: Conversation, setup: Setup) -> Events:
        """Answer the branch on show. The chat holds each event before it is passed on, and any failure too.

        The chat is among the caller's own, saved as it grows, with all that the model saw.
        """
        messages = chat.messages

        def events() -> Events:
            # The question is shown and saved at once, however late the model's first event comes.
            yield Progress("prompt")
            spec, readable = self.spec(setup.model, setup.quant), messages
            if any(message.media for message in messages[:-1]):
                yield from self.load(caller, spec)
                if (info := self.catalog.info(caller, spec)) and not info.vision:
                    readable, names = without_earlier_media(messages)
                    yield Notice(f"This model reads only text, so it answers without {', '.join(names)}.")
            request = setup.request(readable, trim=True, inspect=True, logprobs=ALTERNATIVES)
            yield from self.generate(caller, spec, request, on_heard=chat.set_transcripts)

        return self.chats.record(caller, chat, setup, events())

    def measure(self, caller: Caller, spec: ModelSpec, request: Request) -> Prompted | None:
        """What a prompt would cost; `None` if the model is not in memory or cannot tell."""
        spec = self.access.resolve(caller, spec)
        with (
            self._redactor.errors_for(caller),
            self.limits.preparing(caller),
            self._pool.hold_if_ready(spec) as backend,
        ):
            return backend.measure(self._checked(caller, spec, backend, request)) if backend else None

    def cuts_documents(self, caller: Caller, spec: ModelSpec, request: Request) -> bool:
        """Whether a model that is in memory would get only passages of the request's documents."""
        spec = self.access.resolve(caller, spec)
        with (
            self._redactor.errors_for(caller),
            self.limits.preparing(caller),
            self._pool.hold_if_ready(spec) as backend,
        ):
            return backend is not None and outgrows(self._checked(caller, spec, backend, request), backend)

    def read_ahead(self, caller: Caller, spec: ModelSpec, request: Request) -> None:
        """Start on a request's pictures and clips before it is sent, if the model is in memory. Returns at once.

        A request that would be refused is not read; the refusal comes when it is sent.
        """
        spec = self.access.resolve(caller, spec)
        with (
            suppress(InvalidRequest, Forbidden),
            self._redactor.errors_for(caller),
            self._pool.hold_if_ready(spec) as backend,
        ):
            require_login(caller, self.settings)
            if backend:
                backend.read_ahead(self._checked(caller, spec, backend, request))

    def heard_so_far(self, audio: Audio) -> tuple[Segment, ...]:
        """What a transcription that is under way has written down."""
        return self._speech.heard_so_far(audio)

    @property
    def speech_model(self) -> str:
        return self._speech.spec.name

    def transcribe(self, caller: Caller, audio: Audio) -> Generator[Progress, None, Transcript]:
        """Closing the stream stops the work, and a later call goes on from there."""
        with self._redactor.errors_for(caller), self.limits.preparing(caller):
            if not self._speech.is_heard(audio):
                self._admission.count_work(caller)
            return (yield from self._speech.transcribe(caller, audio))

    def tokenize(
        self, caller: Caller, name: str, text: str, *, templated: bool = False, parse_special: bool = True
    ) -> Generator[Progress, None, Tokenized]:
        """`text` as a model's tokens, with `Progress` while its tokenizer downloads. The model is not loaded."""
        model = self.access.resolve(caller, self.spec(name)).name
        with self._redactor.errors_for(caller):
            return (yield from self._tokenizing.tokenize(model, text, templated=templated, parse_special=parse_special))

    def layout_model(self, info: ModelInfo) -> str:
        """What cuts a page into elements for a model, if anything does."""
        name = self.settings.layout_model or info.layout_model
        return "" if name == "none" else name

    def find_layout(
        self, caller: Caller, info: ModelInfo, page: Image
    ) -> Generator[Progress, None, list[tuple[str, Rectangle]]]:
        """The label and box of each element, in reading order."""
        spec = ModelSpec(self.layout_model(info), task="layout")
        with self._redactor.errors_for(caller), self._pool.hold(spec) as waiting:
            return cast(LayoutBackend, (yield from waiting)).detect(page.pixels)

    def _checked(self, caller: Caller, spec: ModelSpec, backend: Backend, request: Request) -> Request:
        info = backend.info
        check_capabilities(request, info, spec.options)
        allowed = self.limits.allowed_request(caller, request, info)
        messages = (in_words(message, allowed.detail, info.context_length) for message in allowed.messages)
        return replace(allowed, messages=tuple(messages))
