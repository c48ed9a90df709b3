"""The keys of a demo, and the fields of `Settings` that they spell."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from PIL import ImageColor

from hub.core.errors import InvalidRequest
from hub.core.settings import DemoLink, Example
from hub.demos import answering
from hub.demos.logos import is_svg, logo_pixels, read_logo
from hub.demos.values import Value, nearest, suggestion
from hub.models.gpus import gpu_names

TABS = ("chat", "ocr", "video", "live", "compare", "tokenizer")
THEMES = (
    *("base", "citrus", "cyberpunk", "default", "ember", "glass", "mario", "monochrome", "neon", "ocean", "origin"),
    "soft",
)
PALETTES = (
    *("slate", "gray", "zinc", "neutral", "stone", "red", "orange", "amber", "yellow", "lime", "green", "emerald"),
    *("teal", "cyan", "sky", "blue", "indigo", "violet", "purple", "fuchsia", "pink", "rose"),
)
SHORT_DESCRIPTION = 60
"""The Hub refuses a card with more characters than this."""

_ALIASES = {"colour": "color", "model": "models", "example": "examples", "defaults": "settings", **answering.ALIASES}
_REPO = re.compile(r"[\w.-]+/[\w.-]+")
_ADDRESS = re.compile(r"(https?://|mailto:)\S+", re.IGNORECASE)


def _title(value: Value) -> str:
    if not value.line():
        raise value.refusal("a name")
    return value.text()


def _short_description(value: Value) -> str:
    if len(line := value.line()) > SHORT_DESCRIPTION:
        raise InvalidRequest(f"{value.key} has {len(line)} characters, and the Hub takes {SHORT_DESCRIPTION}.")
    return line


def _logo(value: Value) -> Path:
    read_logo(file := value.file())
    return file


def _thumbnail(value: Value) -> Path:
    if is_svg(file := value.file()):
        raise InvalidRequest(f"{value.key} cannot be an SVG, which the sites that unfold links do not show. Use a PNG.")
    logo_pixels(file)
    return file


def _emoji(value: Value) -> str:
    if not re.fullmatch(r"[^\x00-\u00a8\w]{1,10}|[\d#*ℹ]\ufe0f\u20e3?", emoji := value.line()):
        raise value.refusal("one emoji")
    return emoji


def _color(value: Value) -> str:
    if (color := value.line().lower()) not in PALETTES:
        try:
            bytes(ImageColor.getrgb(color))  # Pillow lets rgb(999, 0, 0) pass.
        except ValueError:
            refusal = value.refusal('a name, or a code such as "#e11d48"')
            raise InvalidRequest(f"{refusal} {suggestion(color, PALETTES)}") from None
    return color


def _theme(value: Value) -> str:
    return value.line() if _REPO.match(value.line()) else value.choice(THEMES)


def _dataset(value: Value) -> str:
    if (name := value.line()) and not re.fullmatch(r"([\w.-]+/)?[\w.-]+", name):
        raise value.refusal("a dataset's name, such as acme/feedback")
    return name


def _links(value: Value) -> tuple[DemoLink, ...]:
    """A table of addresses by their labels. `model_card` shows as Model card, and `arXiv` as it is."""
    links = []
    for label, address in value.entries().items():
        if not (isinstance(address.given, str) and _ADDRESS.fullmatch(address.line())):
            slipped = ". If it is no link, move it above the first [heading]" * (label in KEYS)
            raise InvalidRequest(f"{address.key} takes an address that starts with https://{slipped}.")
        links.append(DemoLink(label.replace("_", " ").capitalize() if label.islower() else label, address.line()))
    return tuple(links)


def _tabs(value: Value) -> tuple[str, ...]:
    if not value.items():
        raise InvalidRequest(f"{value.key} names no tab. Leave it out for those that suit the models.")
    return tuple(dict.fromkeys(item.choice(TABS) for item in value.items()))


def _example(value: Value) -> Example:
    if isinstance(value.given, str):
        return Example(value.text())
    table = value.table(("prompt", "files", "answer", "model"), {"file": "files", "text": "prompt"}, outer=KEYS)
    files = tuple(item.file() for item in table.pop("files").items()) if "files" in table else ()
    texts = {"prompt": "", **{name: text.text() for name, text in table.items()}}
    if not (texts["prompt"].strip() or files):
        raise InvalidRequest(f"{value.key} needs a prompt or a file.")
    return Example(files=files, **texts)


def _model(value: Value) -> str:
    """A name that is a path in the demo's folder means that path."""
    if not (name := value.line()):
        raise value.refusal("a model's name")
    path = value.path(name)
    return str(path) if name.startswith(".") or path.exists() else name


def _models(value: Value, gpu: bool | None) -> tuple[str, ...]:
    """A list, or a table with one list for a CPU and one for a GPU."""
    if isinstance(value.given, Mapping):
        table = value.table(("cpu", "gpu"), outer=KEYS)
        if len(table) < 2:
            raise InvalidRequest(f"{value.key} takes a list, or a table with both cpu and gpu.")
        value = table["gpu" if (gpu_names() if gpu is None else gpu) else "cpu"]
    return tuple(dict.fromkeys(map(_model, value.items())))


_READERS: Mapping[str, Callable[[Value], Any]] = {
    "title": _title,
    "description": Value.text,
    "short_description": _short_description,
    "logo": _logo,
    "thumbnail": _thumbnail,
    "emoji": _emoji,
    "color": _color,
    "theme": _theme,
    "speech_model": _model,
    "tabs": _tabs,
    "system_prompt": Value.text,
    "locked": answering.read_locked,
    "cache_examples": Value.switch,
    "feedback": Value.switch,
    "feedback_dataset": _dataset,
    "sign_in": Value.switch,
    "links": _links,
    "examples": lambda value: tuple(map(_example, value.items())),
}
KEYS = (*_READERS, "models", "settings")


def read_keys(keys: Mapping[str, Any], folder: Path = Path(), *, gpu: bool | None = None) -> dict[str, Any]:
    """The fields of `Settings` that these keys name, for `dataclasses.replace`.

    Args:
        folder: Where paths count from.
        gpu: Whether the models are for a GPU. `None` asks this machine, if that matters.
    """
    whole = Value("", keys, folder.absolute())
    for name in keys:
        if (meant := nearest(name, (*KEYS, *_ALIASES, *answering.SETTINGS))) in answering.SETTINGS:
            which = name if meant == name else f"There is no key {name}. Did you mean {meant}? It"
            raise InvalidRequest(f"{which} belongs in the table [settings].")
    table = whole.table(KEYS, _ALIASES)
    fields: dict[str, Any] = {}
    if "settings" in table:
        # These two are settings to most people, and TOML puts whatever follows a heading under it.
        either = ("system_prompt", "locked")
        settings = table.pop("settings").table((*answering.SETTINGS, *either), answering.ALIASES, outer=KEYS)
        for name in filter(settings.__contains__, either):
            if name in table:
                raise InvalidRequest(f"{name} is given twice, once under [settings]. Keep one.")
            table[name] = settings.pop(name)
        fields["defaults"] = answering.read_defaults(settings)
    if "models" in table:
        fields["models"] = _models(table.pop("models"), gpu)
    fields |= {name: _READERS[name](value) for name, value in table.items()}
    if fields.get("feedback_dataset"):
        fields.setdefault("feedback", True)
    return fields
