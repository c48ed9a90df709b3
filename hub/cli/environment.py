"""Flags that can also be set as `LENSHUB_<FLAG>`. The command line wins."""

import argparse
from collections.abc import Mapping
from typing import Any

from hub.core.errors import InvalidRequest

_SWITCHES = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)
# What parts the values of a repeatable flag. A prompt may well hold a comma.
_SEPARATORS = {"LENSHUB_MODEL": ",", "LENSHUB_AUTH": ",", "LENSHUB_EXAMPLE": "\n"}


class EnvironmentFlags:
    """Takes over the defaults of a parser's flags, so that one that was not given can be told from one that was."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._defaults = {flag: flag.default for flag in parser._actions if flag.default is not argparse.SUPPRESS}
        for flag in self._defaults:
            flag.default = argparse.SUPPRESS

    def fill(self, args: argparse.Namespace, environment: Mapping[str, str]) -> None:
        """Give every flag that the command line left out its variable's value, or else its default."""
        for flag, default in self._defaults.items():
            if flag.dest not in args:
                spelling = next(option for option in flag.option_strings if option.startswith("--"))
                name = "LENSHUB_" + spelling.removeprefix("--").replace("-", "_").upper()
                text = environment.get(name, "").strip()
                setattr(args, flag.dest, _read(flag, name, text, default) if text else default)


def _read(flag: argparse.Action, name: str, text: str, default: Any) -> Any:
    if flag.nargs == 0:
        if text.lower() not in _SWITCHES:
            raise InvalidRequest(f"{name} takes 1 or 0, not {text!r}.")
        if isinstance(flag, argparse.BooleanOptionalAction):
            return _SWITCHES[text.lower()]
        return flag.const if _SWITCHES[text.lower()] else default
    if name in _SEPARATORS:
        return [_convert(flag, name, item.strip()) for item in text.split(_SEPARATORS[name]) if item.strip()]
    return _convert(flag, name, text)


def _convert(flag: argparse.Action, name: str, text: str) -> Any:
    if flag.choices and text not in flag.choices:
        raise InvalidRequest(f"{name} takes {', '.join(flag.choices)}; not {text!r}.")
    try:
        return flag.type(text) if callable(flag.type) else text
    except argparse.ArgumentTypeError as error:
        raise InvalidRequest(f"{name}: {error}.") from error
