"""The keywords of `hub.demo`, read by whatever reads the same setting in a demo file or on the command line."""

import argparse
from collections.abc import Container, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

from hub.cli.serve_flags import add_serve_flags, read_settings
from hub.core.errors import InvalidRequest
from hub.core.options import LoadOptions
from hub.core.settings import Defaults, Settings
from hub.demos import KEYS, read_keys
from hub.demos.answering import SETTINGS
from hub.demos.values import suggestion

_OF_LAUNCH = {"host": "server_name", "port": "server_port", "share": "share", "root_path": "root_path"}


def settings_from_keywords(keywords: Mapping[str, Any], environment: Mapping[str, str]) -> Settings:
    """Keywords override the file that `demo` names. One that is `None` counts as not given."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if misplaced := given.keys() & _OF_LAUNCH.keys():
        raise InvalidRequest(f"Give {(name := min(misplaced))} to launch(), as {_OF_LAUNCH[name]}.")

    def take(names: Container[str]) -> dict[str, Any]:
        return {name: given.pop(name) for name in list(given) if name in names}

    load_names = [field.name for field in fields(LoadOptions)]
    options, keys, answering = LoadOptions(**take(load_names)), take(KEYS), take(SETTINGS)
    if answering:
        keys["settings"] = {**keys.get("settings", {}), **answering}

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    add_serve_flags(parser)
    flags = {flag.option_strings[0 if flag.nargs == 0 else -1][2:].replace("-", "_"): flag for flag in parser._actions}
    if unknown := given.keys() - flags.keys():
        name = min(unknown)
        raise InvalidRequest(f"There is no setting {name}. {suggestion(name, [*KEYS, *SETTINGS, *load_names, *flags])}")
    try:
        args = parser.parse_args([word for name, value in given.items() for word in _words(name, flags[name], value)])
    except argparse.ArgumentError as error:
        name = (error.argument_name or "").rpartition("--")[2].replace("-", "_")
        raise InvalidRequest(f"{name}: {error.message}.") from None
    vars(args).update({name: value for name, value in vars(options).items() if name in keywords})
    settings = read_settings(args, environment)
    overriding = read_keys(keys)
    if "defaults" in overriding:
        overriding["defaults"] = _over(overriding["defaults"], settings.defaults)
    return replace(settings, **overriding)


def _words(name: str, flag: argparse.Action, value: Any) -> Iterator[str]:
    spelled = f"--{name.replace('_', '-')}"
    if flag.nargs == 0:
        if not isinstance(value, bool):
            raise InvalidRequest(f"{name} takes True or False, not {value!r}.")
        yield from [spelled] * value
    elif name == "auth":  # As gradio takes it: one pair, or a list of them.
        logins = [value] if isinstance(value, str) or _is_pair(value) else value
        if not (isinstance(logins, list | tuple) and all(isinstance(it, str) or _is_pair(it) for it in logins)):
            raise InvalidRequest(
                "auth takes (user, password) pairs, with no colon in a user. Give a function to launch() instead."
            )
        yield from (f"{spelled}={':'.join(login) if _is_pair(login) else login}" for login in logins)
    else:
        yield from (f"{spelled}={item}" for item in (value if isinstance(value, list | tuple) else [value]))


def _is_pair(value: Any) -> bool:
    match value:
        case [str(user), str()]:
            return ":" not in user
    return False


def _over(given: Defaults, under: Defaults) -> Defaults:
    chosen = {name: value for name, value in vars(given).items() if value != getattr(Defaults(), name)}
    return replace(replace(under, **chosen), sampling=given.sampling.over(under.sampling))
