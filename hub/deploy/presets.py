"""The hardware presets and the templates in `spaces/`."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Literal

from hub.core.errors import InvalidRequest

PACKAGE = Path(__file__).parents[1]
DEFAULT_HARDWARE = "zerogpu"
"""The only kind that a free account may create."""


@dataclass(frozen=True)
class Hardware:
    """One of a preset's machines.

    Attributes:
        flavor: The Hub's name for it.
        memory_bytes: What `device` has.
        all_loaded: Every model is in memory from the start, instead of taking turns.
        settings: The `LENSHUB_` variables that suit it.
        unpinned: The packages whose versions the platform chooses.
    """

    flavor: str
    device: Literal["cpu", "gpu"]
    memory_bytes: int
    all_loaded: bool
    settings: Mapping[str, str]
    unpinned: tuple[str, ...] = ()


def data_folder() -> Path:
    """A wheel carries the checkout's `spaces/` inside this package, where it cannot hide the `spaces` package."""
    packaged = Path(__file__).with_name("spaces")
    return packaged if packaged.is_dir() else PACKAGE.parent / "spaces"


def hardware_named(name: str) -> Hardware:
    """By a preset's name, which means its first machine, or by the Hub's name for a machine."""
    known: dict[str, Hardware] = {}
    for file in sorted(data_folder().glob("presets/*.toml")):
        preset = tomllib.loads(file.read_text(encoding="utf-8"))
        for flavor, gigabytes in preset["memory"].items():
            machine = Hardware(
                flavor=flavor,
                device=preset["device"],
                memory_bytes=gigabytes * 10**9,
                all_loaded=preset.get("all_loaded", False),
                settings=preset["settings"],
                unpinned=tuple(preset.get("unpinned", ())),
            )
            known.setdefault(file.stem, machine)
            known[flavor] = machine
    if name.lower() not in known:
        raise InvalidRequest(f"There is no preset for the hardware {name!r}. --hardware takes {', '.join(known)}.")
    return known[name.lower()]


def filled(template: str, **values: str) -> str:
    return Template((data_folder() / template).read_text(encoding="utf-8")).substitute(values)
