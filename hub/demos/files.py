"""Finding and reading a demo file. The built-in presets are such files."""

import re
import tomllib
from pathlib import Path
from types import MappingProxyType
from typing import Any

from hub.core.errors import InvalidRequest, LenshubError
from hub.demos.bundle import DEMO_FILE
from hub.demos.keys import read_keys
from hub.demos.values import suggestion
from hub.media.limits import MAX_TEXT_BYTES
from hub.media.source import Source
from hub.media.texts import read_text

PRESETS = MappingProxyType({file.stem: file for file in sorted(Path(__file__).with_name("presets").glob("*.toml"))})


def read_demo(demo: str | Path, *, gpu: bool | None = None) -> dict[str, Any]:
    """The fields of `Settings` that a preset or a file names, for `dataclasses.replace`. See `read_keys`."""
    file = _find(demo)
    text = read_text(Source.checked(file, None, MAX_TEXT_BYTES)).text
    try:
        keys = tomllib.loads(text)
    except (ValueError, RecursionError) as error:  # An endless number or nesting gives no TOMLDecodeError.
        raise InvalidRequest(f"{file} is not valid TOML: {error}.{_faulty_line(text, error)}") from error
    try:
        return {"demo": True, **read_keys(keys, file.parent, gpu=gpu)}
    except LenshubError as refusal:
        raise InvalidRequest(f"{file}: {refusal}") from refusal


def _faulty_line(text: str, error: Exception) -> str:
    """Spelled so that what an editor hides, such as a no-break space, can be seen."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    return f" It reads {line[:120]!r}. Text goes in straight quotes, and a path takes forward slashes." if line else ""


def _find(demo: str | Path) -> Path:
    if isinstance(demo, str) and demo in PRESETS:
        return PRESETS[demo]
    file = Path(demo).expanduser()
    if file.is_dir():
        file /= DEMO_FILE
    if not file.exists():
        advice = "Check its path." if file.suffix else suggestion(str(demo), PRESETS)
        raise InvalidRequest(f"{file} is neither a demo file nor a preset. {advice}")
    return file
