"""`lenshub search`, `info`, `pull`, `list` and `remove`."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from hub.cli.flags import Commands, add_load_flags, load_options, whole_number
from hub.cli.terminal import ProgressLine, print_rows, printable, remark
from hub.core.errors import InvalidRequest
from hub.core.options import LoadOptions
from hub.core.units import format_bytes, format_count

if TYPE_CHECKING:
    from hub.service.model_report import ModelReport

_MODEL_HELP = "owner/name[@revision][:QUANT], or a link to the Hub"


def add_commands(commands: Commands) -> None:
    def command(name: str, run: Callable[[argparse.Namespace], None], summary: str) -> argparse.ArgumentParser:
        parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        parser.add_argument("--json", action="store_true", help="print JSON")
        parser.set_defaults(run=run)
        return parser

    add = command("search", _search, "search the Hub for models").add_argument
    add("text", nargs="*", metavar="TEXT", help="part of a model's name")
    add("--kind", choices=("text", "vision", "ocr", "gguf"))
    add("--max-size", type=_parameters, metavar="PARAMETERS", help="the most parameters, as 500M or 8B")
    add("--sort", choices=("downloads", "likes", "trending"), default="downloads", help="(default: %(default)s)")
    add("--limit", type=whole_number(1, 1000), default=20, metavar="N", help="the most results (default: %(default)s)")

    info = command("info", _info, "say what a model is and whether it fits, without downloading its weights")
    info.add_argument("model", metavar="MODEL", help="a Hub id or link, a folder or a GGUF file")
    add_load_flags(info)

    add = command("pull", _pull, "download a model, repair it, or bring it up to date").add_argument
    add("model", metavar="MODEL", help=_MODEL_HELP)
    add("--mmproj", action="store_true", help="with a GGUF file, also its vision projector for --engine llama.cpp")
    add("--trust-remote-code", action="store_true", help="also the Python code in its repository")

    command("list", _list, "list the models on disk")

    add = command("remove", _remove, "delete a downloaded model").add_argument
    add("model", metavar="MODEL", help=f"{_MODEL_HELP}; without a revision, all of them go")
    add("-y", "--yes", action="store_true", help="do not ask first")


def _search(args: argparse.Namespace) -> None:
    from hub.hf.search import Query
    from hub.service.model_hub import find_models

    text = " ".join(args.text)
    found = find_models(
        Query(text=text, kind=args.kind, max_parameters=args.max_size, order=args.sort, limit=args.limit)
    )
    if found.notice:
        remark(f"{found.notice} These are lenshub's own suggestions.")
    if args.json:
        fields = ("name", "kind", "parameters", "downloads", "likes", "gated", "license")
        _print_json([{name: getattr(listing, name) for name in fields} for listing in found.listings])
        return
    rows = [
        (
            listing.name,
            listing.kind,
            *("" if count is None else format_count(count) for count in (listing.parameters, listing.downloads)),
            ", ".join(filter(None, ("gated" if listing.gated else "", listing.license, listing.note))),
        )
        for listing in found.listings
    ]
    _print_table(("MODEL", "KIND", "PARAMETERS", "DOWNLOADS", "NOTES"), rows, "No model matches. Try fewer words.")


def _info(args: argparse.Namespace) -> None:
    from hub.service.model_report import judge, survey

    options = load_options(args)
    found = judge(survey(args.model, options), options)
    if args.json:
        _print_json(_as_json(found))
        return
    print_rows(
        [("Model", str(found.ref)), *found.facts(), ("Runs here", f"no. {found.problem}" if found.problem else "yes")]
    )
    if found.choices:
        print()
        print_rows([("GGUF", "SIZE"), *((choice.name, format_bytes(choice.size)) for choice in found.choices)])
    if found.verdicts:
        print()
        rows = [
            (found.precision(quant), *map(format_bytes, (verdict.needed_bytes, verdict.available_bytes)), verdict.label)
            for quant, verdict in found.verdicts.items()
        ]
        print_rows([("PRECISION", "NEEDS", "AVAILABLE", "VERDICT"), *rows])
    if found.note:
        print(f"\n{found.note}")


def _as_json(found: ModelReport) -> dict[str, Any]:
    needs, listing = found.needs, found.listing
    return {
        "name": str(found.ref),
        "format": found.format,
        "base_model": found.base and str(found.base.ref),
        "family": needs and (needs.family or None),
        "accepts": found.accepts,
        "chat": found.chat,
        "parameters": found.parameters,
        "context_length": needs and (needs.context_length or None),
        "license": listing and listing.license,
        "gated": listing and listing.gated,
        "download_bytes": found.download_bytes,
        "downloaded": found.downloaded,
        "supported": not found.problem,
        "problem": found.problem or None,
        "weights_bytes": needs and dict(needs.weights_bytes),
        "verdicts": {quant: asdict(verdict) for quant, verdict in found.verdicts.items()},
        "gguf": [{"name": choice.name, "bytes": choice.size} for choice in found.choices],
    }


def _pull(args: argparse.Namespace) -> None:
    from hub.hf import parse_model
    from hub.hf.failures import Unchecked
    from hub.service.model_hub import pull

    ref = parse_model(args.model)
    options = LoadOptions(trust_remote_code=args.trust_remote_code, engine="llama.cpp" if args.mmproj else "auto")
    try:
        path = ProgressLine(str(ref)).follow(pull(ref, options, update=True))
    except Unchecked as unchecked:
        remark(f"lenshub: {unchecked}")
        path = ProgressLine(str(ref)).follow(pull(ref, options))
    print(json.dumps({"name": str(ref), "path": str(path)}) if args.json else path)


def _list(args: argparse.Namespace) -> None:
    from hub.hf.inventory import stored_models

    models = stored_models()
    if args.json:
        _print_json(
            [
                {"name": m.name, "revision": m.commit, "bytes": m.size, "complete": m.complete, "path": str(m.folder)}
                | ({"base_model": str(m.base)} if m.base else {})
                for m in models
            ]
        )
        return
    rows = [
        (m.name, format_bytes(m.size), m.commit[:7], "ready" if m.complete else "incomplete", str(m.base or ""))
        for m in models
    ]
    header = ("MODEL", "SIZE", "REVISION", "STATE", "ADAPTER OF" if any(m.base for m in models) else "")
    _print_table(header, rows, "No models are on disk. `lenshub search` finds some.")
    if not all(model.complete for model in models):
        remark("`lenshub pull MODEL` finishes an incomplete download.")


def _remove(args: argparse.Namespace) -> None:
    from hub.hf.inventory import delete, named_by, stored_models

    doomed = named_by(args.model)
    if not args.yes:
        for model in doomed:
            remark(f"{model.name} ({format_bytes(model.size)})")
        for adapter in (other for other in stored_models() if other.base in [model.ref for model in doomed]):
            remark(f"{adapter.name} is an adapter of it, and would have to download it again.")
        print(f"Delete {printable(args.model)} from this disk? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InvalidRequest("Nothing was deleted. Answer y, or pass --yes.")
    freed = delete(args.model)
    if args.json:
        _print_json({"removed": [model.name for model in doomed], "freed_bytes": freed})
        return
    print(f"Deleted {printable(args.model)}, which freed {format_bytes(freed)}.")


def _parameters(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([mb])", text.strip().lower())
    if match is None or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of parameters such as 500M or 8B")
    return round(float(match[1]) * (1e6 if match[2] == "m" else 1e9))


def _print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]], if_empty: str) -> None:
    if rows:
        print_rows([header, *rows])
    else:
        remark(if_empty)
