"""The one path of every request, from the page, the API or the terminal."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry

from hub.backends.opening import OpenBackend, open_backend
from hub.engine.protocol import Runner
from hub.errors import InvalidRequest, ModelNotFound
from hub.events import Events, Progress, Prompted
from hub.info import ModelInfo
from hub.messages import Part
from hub.options import Quant
from hub.request import Request
from hub.service.access import Access, Caller, require_owner
from hub.service.residents import Residents
from hub.service.status import ModelSpec, ModelStatus, Status
from hub.settings import Settings

if TYPE_CHECKING:
    from hub.media import ReadOptions


class Service:
    """Thread-safe. Every call names its caller; a visitor who asks for too much gets `Forbidden` or `Busy`."""

    def __init__(self, settings: Settings, runner: Runner, open_backend: OpenBackend = open_backend) -> None:
        self.settings = settings
        self.runner = runner
        self.access = Access(settings)
        self.registry = CollectorRegistry()
        self._residents = Residents(runner, open_backend, settings.resident_bytes or 2**62)

    def start(self) -> None:
        """Begin loading the first named model. With a threaded runner this returns at once."""
        for spec in list(self.access.named.values())[:1]:
            with self._residents.hold(spec) as waiting:
                if not self.runner.threaded:
                    list(waiting)

    def close(self) -> None:
        self._residents.close()
        self.runner.close()

    def spec(self, name: str, quant: Quant | None = None) -> ModelSpec:
        """A model by name, loaded with the app's own options."""
        options = self.settings.options
        return ModelSpec(name.strip(), replace(options, quant=quant or options.quant))

    def models(self, caller: Caller) -> list[ModelStatus]:
        """The named models in their order, then, for the owner, any others in memory or on their way."""
        known = {status.spec: status for status in self._residents.statuses()}
        named = [known.pop(spec, ModelStatus(spec)) for spec in self.access.named.values()]
        return [*named, *(status for status in known.values() if caller.owner and status.state != "failed")]

    def model(self, caller: Caller, spec: ModelSpec) -> ModelStatus:
        """Where one model stands. Nothing is loaded."""
        spec = self.access.resolve(caller, spec)
        return next((status for status in self._residents.statuses() if status.spec == spec), ModelStatus(spec))

    def info(self, caller: Caller, spec: ModelSpec) -> ModelInfo | None:
        """What a model can do, once it is loaded."""
        return self.model(caller, spec).info

    def served(self, caller: Caller, name: str) -> ModelSpec:
        """The model that the API means by a name: one that the owner named or loaded, so never a new download."""
        models = self.models(caller)
        if matches := [status for status in models if status.spec.name == name]:
            return max(matches, key=lambda status: status.state == "ready").spec
        offered = ", ".join(dict.fromkeys(status.spec.name for status in models))
        raise ModelNotFound(f"The model {name!r} is not served here. Choose from: {offered}.")

    def status(self) -> Status:
        """Answers at once, whatever is running."""
        statuses = self._residents.statuses()
        pending = any(status.state == "loading" or (status.info and status.info.compiling) for status in statuses)
        return Status(ready=not pending, active=0, waiting=0)

    def load(
        self, caller: Caller, spec: ModelSpec, *, replacing: ModelSpec | None = None
    ) -> Generator[Progress, None, None]:
        """Bring a model into memory, with `Progress`. Closing the stream leaves the load running.

        `replacing` is the model that the owner is switching from. It leaves once the new one is in, if it is idle.
        """
        spec = self.access.resolve(caller, spec)
        with self._residents.hold(spec) as waiting:
            yield from waiting
        if caller.owner and replacing is not None and replacing != spec:
            self._residents.unload(replacing)

    def unload(self, caller: Caller, spec: ModelSpec) -> None:
        require_owner(caller, "unload a model")
        if not self._residents.unload(self.access.resolve(caller, spec)):
            raise InvalidRequest(f"{spec.name} is in use. Unload it when its answers have ended.")

    def generate(self, caller: Caller, spec: ModelSpec, request: Request) -> Events:
        """Stream an answer, loading the model first if need be. A refusal comes before any event but `Progress`."""
        with self._residents.hold(self.access.resolve(caller, spec)) as waiting:
            backend = yield from waiting
            with closing(backend.generate(request)) as events:
                yield from events

    def measure(self, caller: Caller, spec: ModelSpec, request: Request) -> Prompted | None:
        """What a prompt would cost; `None` if the model is not in memory or cannot tell."""
        with self._residents.hold_if_ready(self.access.resolve(caller, spec)) as backend:
            return backend.measure(request) if backend else None

    def read_ahead(self, caller: Caller, spec: ModelSpec, request: Request) -> None:
        """Start on a request's pictures and clips before it is sent, if the model is in memory. Returns at once."""
        with self._residents.hold_if_ready(self.access.resolve(caller, spec)) as backend:
            if backend:
                backend.read_ahead(request)

    def read_file(
        self,
        caller: Caller,
        source: Path | bytes,
        name: str | None = None,
        options: ReadOptions | None = None,
        *,
        vision: bool = True,
    ) -> tuple[Part, ...]:
        """`hub.media.read_file`, within the caller's limits."""
        from hub.media import ReadOptions, read_file

        return read_file(source, name, options or ReadOptions(), vision=vision)
