"""A demo with its files, as a folder that can be moved."""

import re
from collections.abc import Iterator
from pathlib import Path

from hub.core.settings import Settings
from hub.demos.writing import demo_keys, to_toml

DEMO_FILE = "demo.toml"
EXAMPLES, BRANDING = "examples", "branding"


def bundle(demo: Settings) -> dict[str, bytes]:
    """The content of each file, by its path in that folder."""
    places = file_places(demo)
    return {DEMO_FILE: demo_text(demo).encode(errors="replace")} | {
        place: file.read_bytes() for file, place in places.items()
    }


def demo_text(demo: Settings) -> str:
    return to_toml(demo_keys(demo, file_places(demo).__getitem__))


def file_places(demo: Settings) -> dict[Path, str]:
    """A file keeps its name, which visitors and the model see."""
    places: dict[Path, str] = {}
    taken: set[str] = set()
    for folder, file in _files(demo):
        if file not in places:
            name = re.sub(r"[^\w.-]", "_", file.name)
            place = f"{folder}/{name}"
            places[file] = f"{folder}/{len(places)}/{name}" if place.lower() in taken else place
            taken.add(place.lower())
    return places


def _files(demo: Settings) -> Iterator[tuple[str, Path]]:
    yield from ((BRANDING, file) for file in (demo.logo, demo.thumbnail) if file)
    for number, example in enumerate(demo.examples, 1):
        yield from ((f"{EXAMPLES}/{number}", file) for file in example.files)
