"""What visitors are told, without this machine's paths, addresses and secrets."""

import copy
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace

from hub.core.errors import LenshubError, ModelError, OutOfMemory
from hub.core.events import Event, Notice
from hub.service.access import Caller
from hub.service.status import ModelSpec, ModelStatus

# An address, or an absolute path of at least two parts: POSIX, under ~, or on a Windows drive.
_PLACE = re.compile(r"""\w+://[^\s'"]*[^\s'".,;)]|(?<![\w.:<])(?:~?/|[A-Za-z]:\\)[^\s/\\]+[/\\][^\s'"]*[^\s'".,;)]""")
_UNAVAILABLE = "The model is not available right now. Try again later; the owner can see the cause in the log."

logger = logging.getLogger(__name__)


class Redactor:
    """`named` maps the names that visitors know to the models behind them."""

    def __init__(self, named: Mapping[str, ModelSpec]) -> None:
        longest_first = sorted(named.items(), key=lambda item: -len(item[1].name))
        self._aliases = {spec.name: alias for alias, spec in longest_first}

    def text(self, text: str) -> str:
        for name, alias in self._aliases.items():
            text = text.replace(name, alias) if len(name) > len(alias) else text
        return _PLACE.sub("…", text)

    def event_for(self, caller: Caller, event: Event) -> Event:
        return Notice(self.text(event.text)) if isinstance(event, Notice) and not caller.owner else event

    def status(self, status: ModelStatus) -> ModelStatus:
        alias, info = self._aliases[status.spec.name], status.info
        if info is not None:
            notices = tuple(map(self.text, info.notices))
            info = replace(info, base_model=self.text(info.base_model))
            info = replace(info, name=alias, device=self.text(info.device), path=self.text(info.path), notices=notices)
        return replace(status, spec=replace(status.spec, name=alias), info=info, error=status.error and _UNAVAILABLE)

    def errors_for(self, caller: Caller) -> AbstractContextManager[None]:
        return nullcontext() if caller.owner else self._errors()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        """Let through what a visitor can act on. Other failures may quote anything, so they go to the log alone."""
        try:
            yield
        except LenshubError as error:
            if isinstance(error, ModelError) and not isinstance(error, OutOfMemory):
                logger.warning("A visitor's request failed: %s", error)
                raise ModelError(_UNAVAILABLE) from None
            told = copy.copy(error)
            told.args = (self.text(str(error)),)
            raise told from None
        except Exception:
            logger.exception("A visitor's request failed")
            raise LenshubError(
                "Something went wrong here. Try again; the owner can see the cause in the log."
            ) from None
