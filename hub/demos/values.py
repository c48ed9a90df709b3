"""One value of a demo, read as the kind that its key wants. A refusal names the key."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rapidfuzz import fuzz, process

from hub.core.errors import InvalidRequest

_NEAR = 60


@dataclass(frozen=True)
class Value:
    """`key` is the whole way to it, such as `examples[2].file`. Its paths count from `folder`."""

    key: str
    given: Any
    folder: Path

    def refusal(self, wanted: str) -> InvalidRequest:
        shown = str(self.given).lower() if isinstance(self.given, bool) else repr(self.given)
        return InvalidRequest(f"{self.key} takes {wanted}, not {shown}.")

    def text(self) -> str:
        if not isinstance(self.given, str):
            raise self.refusal("text in quotes")
        return self.given

    def line(self) -> str:
        return " ".join(self.text().split())

    def switch(self) -> bool:
        if not isinstance(self.given, bool):
            raise self.refusal("true or false")
        return self.given

    def number(self) -> float:
        if isinstance(self.given, bool) or not isinstance(self.given, int | float):
            raise self.refusal("a number")
        return self.given

    def whole_number(self) -> int:
        if self.number() % 1 != 0:
            raise self.refusal("a whole number")
        return int(self.given)

    def choice(self, known: Collection[str]) -> str:
        """However it is capitalized, and with hyphens or blanks for underscores."""
        if (name := _plain(self.text())) not in known:
            raise InvalidRequest(f"{self.key} cannot be {self.given!r}. {suggestion(name, known)}")
        return name

    def file(self) -> Path:
        name = self.given if isinstance(self.given, Path) else self.text().strip().replace("\\", "/")
        if not (path := self.path(name)).is_file():
            raise InvalidRequest(f"{self.key}: there is no file at {path}. Paths count from {self.folder}.")
        return path

    def path(self, name: str | Path) -> Path:
        """It need not exist, but must be one that could: not too long, and in the home of a user that there is."""
        try:
            path = (self.folder / Path(name).expanduser()).resolve()
            path.exists()  # Raises at a name that is too long.
        except (OSError, RuntimeError, ValueError) as error:
            raise self.refusal("a path") from error
        return path

    def items(self) -> list[Value]:
        """A lone value stands for a list of one."""
        if not isinstance(self.given, list | tuple):
            return [self]
        return [replace(self, key=f"{self.key}[{place}]", given=item) for place, item in enumerate(self.given, 1)]

    def entries(self) -> dict[str, Value]:
        """A table whose keys are the writer's own."""
        if not isinstance(self.given, Mapping):
            raise self.refusal("a table of keys and values")
        prefix = f"{self.key}." if self.key else ""
        return {key: replace(self, key=prefix + key, given=given) for key, given in self.given.items()}

    def table(
        self, known: Collection[str], aliases: Mapping[str, str] | None = None, outer: Collection[str] = ()
    ) -> dict[str, Value]:
        """A table of known keys. One of `outer` has slipped into it by being written below its heading."""
        table: dict[str, Value] = {}
        for key, value in self.entries().items():
            name = (aliases or {}).get(_plain(key), _plain(key))
            if name in table:
                raise InvalidRequest(f"{table[name].key} and {value.key} are the same key. Keep one.")
            if name not in known:
                advice = "Move it above the first [heading]." if name in outer else suggestion(name, known)
                raise InvalidRequest(f"There is no key {value.key}. {advice}")
            table[name] = value
        return table


def nearest(name: str, known: Collection[str]) -> str | None:
    """Of those that hold the name equally well, the one that is most like it as a whole."""
    likest = sorted(known, key=lambda other: -fuzz.ratio(_plain(name), other))
    found = process.extractOne(_plain(name), likest, scorer=fuzz.WRatio, score_cutoff=_NEAR)
    return found[0] if found else None


def suggestion(name: str, known: Collection[str]) -> str:
    return f"Did you mean {meant}?" if (meant := nearest(name, known)) else f"Choose from: {', '.join(known)}."


def _plain(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())
