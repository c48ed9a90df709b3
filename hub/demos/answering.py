"""A demo's `[settings]`, and which of them are `locked`."""

from typing import Any, get_args

from hub.core.errors import InvalidRequest
from hub.core.messages import Detail
from hub.core.request import Sampling
from hub.core.settings import Defaults
from hub.demos.values import Value
from hub.media import ReadOptions

SAMPLING = {
    "temperature": Value.number,
    "top_p": Value.number,
    "top_k": Value.whole_number,
    "min_p": Value.number,
    "repetition_penalty": Value.number,
    "presence_penalty": Value.number,
    "frequency_penalty": Value.number,
    "seed": Value.whole_number,
    "max_tokens": Value.whole_number,
    "stop": lambda value: tuple(item.text() for item in value.items()),
}


def _budget(value: Value) -> int:
    if value.whole_number() < 0:
        raise value.refusal("a number of tokens")
    return value.whole_number()


def _processor_options(value: Value) -> dict[str, Any]:
    """Only what the page can show as a knob."""
    options = value.entries()
    for option in options.values():
        if not isinstance(option.given, bool | int | str):
            raise option.refusal("true, false, a whole number or a word")
    return {name: option.given for name, option in options.items()}


_OTHERS = {
    "detail": lambda value: value.choice(get_args(Detail)),
    "frames": lambda value: ReadOptions(frames=value.whole_number()).frames,
    "thinking": Value.switch,
    "thinking_budget": _budget,
    "processor_kwargs": _processor_options,
}
SETTINGS = SAMPLING | _OTHERS
LOCKABLE = ("system_prompt", *SETTINGS)
ALIASES = {"system": "system_prompt", "max_new_tokens": "max_tokens", "token_limit": "max_tokens", "lock": "locked"}


def read_defaults(table: dict[str, Value]) -> Defaults:
    values: dict[str, Any] = {name: SETTINGS[name](value) for name, value in table.items()}
    try:
        sampling = Sampling(**{name: values.pop(name) for name in SAMPLING if name in values})
    except InvalidRequest as refusal:
        raise InvalidRequest(f"In settings: {refusal}") from refusal
    return Defaults(sampling=sampling, **values)


def read_locked(value: Value) -> frozenset[str]:
    """`true` locks them all."""
    if isinstance(value.given, bool):
        return frozenset(LOCKABLE if value.given else ())
    names = (item.choice([*LOCKABLE, *ALIASES.keys() - {"lock"}]) for item in value.items())
    return frozenset(ALIASES.get(name, name) for name in names)
