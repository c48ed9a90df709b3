"""The sidebar's fields, which are all text, to and from the settings that they stand for.

An empty or missing field means the model's own default. A link carries the same fields.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from hub.chats import Setup
from hub.core.errors import InvalidRequest
from hub.core.info import ModelInfo
from hub.core.messages import Detail, Message, PdfMode
from hub.core.request import Sampling, Tool
from hub.core.settings import Settings
from hub.core.surrogates import mended
from hub.core.units import parse_clock
from hub.media import ReadOptions
from hub.media.options import Spacing
from hub.service import ModelSpec
from hub.service.locks import all_locked

T = TypeVar("T")
Fields = Mapping[str, str]

KNOB = "knob."
_OWNERS_READING = ReadOptions()


@dataclass(frozen=True)
class Dial:
    """A number of `Sampling`. `neutral` shows when the model has no default, and `slider` is its range and step."""

    name: str
    label: str
    kind: Callable[[str], float]
    neutral: float | str
    slider: tuple[float, float, float] | None = None


DIALS = (
    Dial("temperature", "Temperature", float, 1, (0, 2, 0.05)),
    Dial("top_p", "Top-p", float, 1, (0, 1, 0.01)),
    Dial("min_p", "Min-p", float, 0, (0, 1, 0.01)),
    Dial("repetition_penalty", "Repetition penalty", float, 1, (1, 2, 0.01)),
    Dial("top_k", "Top-k", int, "off"),
    Dial("presence_penalty", "Presence penalty", float, 0),
    Dial("frequency_penalty", "Frequency penalty", float, 0),
    Dial("max_tokens", "Token limit", int, "auto"),
    Dial("seed", "Seed", int, "random"),
)
_LABELS = {dial.name: dial.label for dial in DIALS} | {
    "thinking_budget": "Thinking budget",
    "detail": "Detail",
    "frames": "Frames from a clip",
    "start": "Clip from",
    "end": "Clip to",
}
_OTHERS = (
    "system",
    "stop",
    "detail",
    "thinking",
    "thinking_budget",
    "tools",
    "schema",
    "frames",
    "spacing",
    "language",
    "start",
    "end",
    "pages",
    "pdf",
)
_NAMES = frozenset((*_OTHERS, *(dial.name for dial in DIALS)))


def is_field(name: str) -> bool:
    return name in _NAMES or name.startswith(KNOB)


def read_setup(fields: Fields, spec: ModelSpec, info: ModelInfo | None) -> Setup:
    """The checked settings. Once the model is loaded, fields that the sidebar hides for it are left out."""
    numbers: dict[str, Any] = {dial.name: _number(fields, dial.name, dial.label, dial.kind) for dial in DIALS}
    stop = tuple(line.replace("\\n", "\n") for line in fields.get("stop", "").splitlines() if line)
    thinking = {"on": True, "off": False}.get(fields.get("thinking", ""))
    budget = _number(fields, "thinking_budget", "Thinking budget", int)
    with under_labels():
        sampling = Sampling(**numbers, stop=stop)
    setup = Setup(
        model=spec.name,
        quant=spec.options.quant,
        system=fields.get("system", ""),
        sampling=sampling,
        detail=cast(Detail, fields.get("detail") or "auto"),
        processor_kwargs=_knobs(fields, info),
        thinking=thinking if info is None or info.thinking_switch else None,
        thinking_budget=budget if info is None or info.reasoning else None,
        tools=_tools(fields) if info is None or info.tools else (),
        schema=_schema(fields),
    )
    with under_labels():
        setup.request((Message.of("user", ""),))  # A request checks the rest.
    return setup


def read_options(fields: Fields, defaults: ReadOptions = _OWNERS_READING) -> ReadOptions:
    """Which part of an attached clip or PDF is read."""
    frames = _number(fields, "frames", _LABELS["frames"], int)
    start = _number(fields, "start", _LABELS["start"], parse_clock) or 0.0
    end = _number(fields, "end", _LABELS["end"], parse_clock)
    detail = cast(Detail, fields.get("detail"))
    usual_spacing = defaults.spacing if frames is None and detail != "high" else "auto"
    with under_labels():
        return ReadOptions(
            frames=defaults.frames if frames is None else frames,
            spacing=cast(Spacing, fields.get("spacing") or usual_spacing),
            language=fields.get("language", ""),
            start=start,
            end=end,
            pages=fields.get("pages", ""),
            pdf=cast(PdfMode, fields.get("pdf") or defaults.pdf),
        ).for_detail(detail)


@contextmanager
def under_labels() -> Iterator[None]:
    """A refusal that begins with a value's name in the code calls it what the page does."""
    try:
        yield
    except InvalidRequest as refusal:
        name, _, rest = str(refusal).partition(" ")
        raise InvalidRequest(f"{_LABELS.get(name, name)} {rest}") from refusal


def fields_of(setup: Setup) -> dict[str, str]:
    """The fields that `read_setup` turns into this setup."""
    values = {
        **{dial.name: getattr(setup.sampling, dial.name) for dial in DIALS},
        **{
            KNOB + name: str(value).lower() if isinstance(value, bool) else value
            for name, value in setup.processor_kwargs.items()
        },
        "system": setup.system,
        "stop": "\n".join(stop.replace("\n", "\\n") for stop in setup.sampling.stop),
        "detail": setup.detail,
        "thinking": {True: "on", False: "off", None: ""}[setup.thinking],
        "thinking_budget": setup.thinking_budget,
        "tools": _pretty([tool.definition for tool in setup.tools]) if setup.tools else None,
        "schema": None if setup.schema is None else _pretty(dict(setup.schema)),
    }
    return {name: str(value) for name, value in values.items() if value is not None}


def default_fields(demo: Settings) -> dict[str, str]:
    """What the fields that are left empty stand for, where the demo says."""
    defaults = {name: value for name, value in vars(demo.defaults).items() if name != "frames"}
    return {name: text for name, text in fields_of(Setup(model="", **defaults)).items() if text not in ("", "auto")}


def locked_fields(demo: Settings, info: ModelInfo | None) -> set[str]:
    locked = {"system" if name == "system_prompt" else name for name in all_locked(demo)}
    return locked | {KNOB + knob.name for knob in (info.knobs if info and "processor_kwargs" in locked else ())}


def _number(fields: Fields, name: str, label: str, kind: Callable[[str], T]) -> T | None:
    text = fields.get(name, "").strip()
    try:
        # Many phones' number pads have only a decimal comma.
        return kind(text.replace(",", ".")) if text else None
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise InvalidRequest(f"{label} must be {wanted}, not {text!r}. Change it in Settings.") from None


def _knobs(fields: Fields, info: ModelInfo | None) -> dict[str, bool | int | str]:
    chosen = {name.removeprefix(KNOB): text.strip() for name, text in fields.items() if name.startswith(KNOB)}
    offered = chosen if info is None else [knob.name for knob in info.knobs]
    return {name: _knob_value(text) for name, text in chosen.items() if text and name in offered}


def _knob_value(text: str) -> bool | int | str:
    with suppress(ValueError):
        return int(text)
    return {"true": True, "false": False}.get(text, text)


def _json(fields: Fields, name: str, label: str) -> Any:
    text = fields.get(name, "").strip()
    try:
        return mended(json.loads(text)) if text else None
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"{label} is not valid JSON: {error}. Change it in Settings.") from None


def _schema(fields: Fields) -> dict[str, Any] | None:
    schema = _json(fields, "schema", "The schema")
    if not isinstance(schema, dict | None):
        raise InvalidRequest('The schema must be a JSON object, such as {"type": "object"}. Change it in Settings.')
    return schema


def _tools(fields: Fields) -> tuple[Tool, ...]:
    """One definition or a list, each with or without OpenAI's `function` wrapper."""
    pasted = _json(fields, "tools", "The list of tools") or []
    return tuple(map(_tool, pasted if isinstance(pasted, list) else [pasted]))


def _tool(definition: Any) -> Tool:
    match definition:
        case {"function": dict(function)}:
            return _tool(function)
        case {"name": str(name), "parameters": dict(parameters)} if name:
            return Tool(name, str(definition.get("description", "")), parameters)
        case {"name": str(name)} if name and "parameters" not in definition:
            return Tool(name, str(definition.get("description", "")))
    raise InvalidRequest('Each tool needs a "name", and its "parameters" must be a JSON schema. Change it in Settings.')


def _pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
