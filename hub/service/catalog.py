"""The models that a caller may use, and where each stands. Nothing here loads or downloads one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from hub.core.errors import ModelNotFound
from hub.core.info import ModelInfo
from hub.demos.keys import TABS
from hub.hf import parse_model
from hub.service.access import OWNER, Access, Caller
from hub.service.demo import Demo
from hub.service.model_pool import ModelPool
from hub.service.redaction import Redactor
from hub.service.status import ModelSpec, ModelStatus
from hub.service.suiting import tabs_for


class Catalog:
    """Thread-safe. `advice` is what the owner alone is told of a model, by its name."""

    def __init__(self, access: Access, demo: Demo, pool: ModelPool, advice: Mapping[str, str]) -> None:
        self._access = access
        self._demo = demo
        self._pool = pool
        self._advice = advice

    def models(self, caller: Caller) -> list[ModelStatus]:
        """The named models in their order, then, for the owner, any others in memory or on their way."""
        known = {status.spec: status for status in self._pool.statuses() if status.spec.task == "chat"}
        offered = self._access.offered(caller).values()
        named = [self._shown(caller, known.pop(spec, ModelStatus(spec))) for spec in offered]
        return [*named, *(status for status in known.values() if caller.owner and status.state != "failed")]

    def model(self, caller: Caller, spec: ModelSpec) -> ModelStatus:
        """Where one model stands."""
        spec = self._access.resolve(caller, spec)
        known = (status for status in self._pool.statuses() if status.spec == spec)
        return self._shown(caller, next(known, ModelStatus(spec)))

    def info(self, caller: Caller, spec: ModelSpec) -> ModelInfo | None:
        """What a model can do, once it is loaded."""
        return self.model(caller, spec).info

    def tabs(self, caller: Caller) -> tuple[str, ...]:
        """Those to show, beside the owner's own. An owner who is showing no demo may load any model, and gets all."""
        demo = self._demo.shown_to(caller)
        if caller.owner and not (demo.demo or demo.tabs):
            return TABS
        return tabs_for(demo, [self.model(OWNER, spec) for spec in self._access.offered(caller).values()])

    def served(self, caller: Caller, name: str) -> ModelSpec:
        """The model that the API means by a name: one that the owner named or loaded, so never a new download."""
        models = self.models(caller)
        if matches := [status for status in models if status.spec.name == name]:
            return max(matches, key=lambda status: status.state == "ready").spec
        offered = ", ".join(dict.fromkeys(status.spec.name for status in models))
        raise ModelNotFound(f"The model {name!r} is not served here. Choose from: {offered}.")

    def base_of(self, caller: Caller, spec: ModelSpec) -> ModelSpec | None:
        """The model that an adapter in memory was tuned from, if the caller may use it."""
        info = self.info(OWNER, self._access.resolve(caller, spec))
        if info is None or not info.base_model:
            return None
        for alias, offered in self._access.offered(caller).items():
            with suppress(ModelNotFound):  # A folder may be gone.
                if parse_model(offered.name) == parse_model(info.base_model):
                    return replace(spec, name=alias)
        return replace(spec, name=info.base_model) if caller.owner else None

    def _shown(self, caller: Caller, status: ModelStatus) -> ModelStatus:
        if not caller.owner:
            return Redactor(self._access.offered(caller)).status(status)
        if status.info and (advice := self._advice.get(status.spec.name)):
            return replace(status, info=replace(status.info, notices=(*status.info.notices, advice)))
        return status
