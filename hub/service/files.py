"""The readers of `hub.media`, within a caller's limits."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TypeVar

from hub.core.messages import Audio, Part
from hub.media import Page, ReadOptions, list_pages, read_audio, read_file
from hub.media.source import Origin
from hub.service.access import Caller
from hub.service.limits import Limits
from hub.service.redaction import Redactor

T = TypeVar("T")
R = TypeVar("R")


class Files:
    """Thread-safe."""

    def __init__(self, limits: Limits, redactor: Redactor) -> None:
        self._limits = limits
        self._redactor = redactor

    def read_file(
        self,
        caller: Caller,
        source: Origin,
        name: str | None = None,
        options: ReadOptions | None = None,
        *,
        vision: bool = True,
    ) -> tuple[Part, ...]:
        options = self._allowed_reading(caller, source, options or self._limits.default_reading(caller))
        with self._redactor.errors_for(caller), self._limits.decoding(caller):
            parts = read_file(source, name, options, vision=vision)
        self._limits.check_media(caller, parts)
        for audio in (part for part in parts if isinstance(part, Audio)):
            self._limits.check_sound(caller, audio)
        return parts

    def read_audio(self, caller: Caller, source: Origin, name: str, options: ReadOptions) -> Audio:
        with self._redactor.errors_for(caller), self._limits.decoding(caller):
            return read_audio(source, name, self._allowed_reading(caller, source, options))

    def list_pages(self, caller: Caller, source: Origin, options: ReadOptions, name: str | None = None) -> list[Page]:
        def limited(decode: Callable[[], T]) -> T:
            with self._redactor.errors_for(caller), self._limits.decoding(caller):
                return decode()

        pages = limited(partial(list_pages, source, name, self._allowed_reading(caller, source, options)))
        return [
            replace(page, render=partial(limited, page.render), text_layer=partial(limited, page.text_layer))
            for page in pages
        ]

    def decoding(self, caller: Caller, work: Generator[T, None, R]) -> Generator[T, None, R]:
        """Long work on a file. Each step is within the caller's limits, and between two it holds no place."""
        with self._redactor.errors_for(caller), closing(work):
            while True:
                try:
                    with self._limits.decoding(caller):
                        step = next(work)
                except StopIteration as end:
                    return end.value
                yield step

    def _allowed_reading(self, caller: Caller, source: Origin, options: ReadOptions) -> ReadOptions:
        if isinstance(source, str):
            self._limits.check_remote_file(caller)
        return self._limits.allowed_reading(caller, options)
