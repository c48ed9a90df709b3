"""Settings as a demo file."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomlkit

from hub.core.settings import Defaults, Example, Settings
from hub.demos.answering import LOCKABLE
from hub.demos.keys import KEYS

_UNSET: tuple[object, ...] = (None, (), {}, "auto")


def demo_keys(settings: Settings, place: Callable[[Path], str]) -> dict[str, Any]:
    """What `read_keys` turns into these settings, without what goes without saying. `place` names each file."""
    usual = Settings()
    keys = {key: getattr(settings, key) for key in KEYS if getattr(settings, key, None) != getattr(usual, key, None)}
    keys |= {
        "logo": settings.logo and place(settings.logo),
        "thumbnail": settings.thumbnail and place(settings.thumbnail),
        "locked": [name for name in LOCKABLE if name in settings.locked],
        "links": {link.label: link.url for link in settings.links},
        "settings": settings_table(settings.defaults),
        "examples": [_example(example, place) for example in settings.examples],
    }
    written = {key: keys[key] for key in dict.fromkeys(("title", "models", *KEYS)) if keys.get(key)}
    # A dataset alone would turn feedback on.
    return written | ({"feedback": settings.feedback} if settings.feedback_dataset else {})


def settings_table(defaults: Defaults) -> dict[str, Any]:
    """Those that are set."""
    values = asdict(defaults)
    return {name: value for name, value in (values.pop("sampling") | values).items() if value not in _UNSET}


def to_toml(keys: dict[str, Any]) -> str:
    return tomlkit.dumps(_readable(keys))


def _example(example: Example, place: Callable[[Path], str]) -> dict[str, Any]:
    files = [place(file) for file in example.files]
    keys = {"prompt": example.prompt, "files": files, "answer": example.answer, "model": example.model}
    return {key: value for key, value in keys.items() if value}


def _readable(value: Any) -> Any:
    """Text of several lines is written as several. TOML would drop a first line break, and may change a return."""
    match value:
        case dict():
            return {key: _readable(item) for key, item in value.items()}
        case list() | tuple():
            return [_readable(item) for item in value]
        case str() if "\n" in value and "\r" not in value and not value.startswith("\n"):
            return tomlkit.string(value, multiline=True)
    return value
