"""The flags of `lenshub batch`, and the experiment that they describe."""

from __future__ import annotations

import argparse
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from hub.cli.flags import (
    add_load_flags,
    add_speech_flag,
    file_or_address,
    json_object,
    load_options,
    plain_text,
    whole_number,
)
from hub.core.errors import InvalidRequest
from hub.core.messages import Detail
from hub.core.options import Quant

if TYPE_CHECKING:
    from hub.batch.experiment import Experiment

MOST_AT_ONCE = 256


def add_batch_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=file_or_address,
        metavar="INPUT",
        help="a file, a folder, a zip, or a .csv, .tsv, .jsonl or .xlsx with the columns file, prompt and expected",
    )
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="a .jsonl or .csv; a second run completes it")
    add("--report", type=Path, metavar="FILE", help="also write the summary and all answers as one .html file")
    add("--metric", choices=("contains", "exact", "cer", "json"), help="(default: contains, or json with --schema)")
    add("--captions", action="store_true", help="write each answer as a .txt beside its picture")
    add("--overwrite", action="store_true", help="let --captions replace the captions that exist")
    add(
        "--concurrency",
        type=whole_number(1, MOST_AT_ONCE),
        metavar="N",
        help="cases under way at once (default: suits the engine)",
    )

    group = parser.add_argument_group("candidates", "Each flag can be repeated, and every combination is a candidate.")
    add = group.add_argument
    add("-m", "--model", action="append", help="a model or an adapter (default: one that suits this machine)")
    add(
        "-p",
        "--prompt",
        action="append",
        type=plain_text,
        help="for the cases that have none; {prompt} in it stands for a case's own",
    )
    add("--detail", action="append", choices=get_args(Detail), help="what a picture may cost (default: auto)")
    add(
        "--candidate",
        action="append",
        type=json_object,
        default=[],
        metavar="JSON",
        help="one more, as an object with any of model, quant, detail, prompt and engine",
    )
    add_load_flags(parser)
    add("--quant", action="append", dest="quants", choices=get_args(Quant), help="the precision (default: none)")
    parser.set_defaults(quant="none")

    add = parser.add_argument_group("for all candidates").add_argument
    add("--system", type=plain_text, default="", metavar="TEXT", help="the system prompt")
    add("--schema", type=plain_text, metavar="FILE", help="a JSON schema that answers follow, or the file that has it")
    add("-n", "--max-tokens", type=whole_number(1), metavar="TOKENS", help="the longest answer (default: 1024)")
    add("--temperature", type=float, default=0.0, metavar="X", help="(default: 0, which is greedy)")
    add("--thinking", action=argparse.BooleanOptionalAction, help="turn reasoning on or off, if the model has a switch")
    add_speech_flag(parser)


def experiment_of(args: argparse.Namespace) -> Experiment:
    from hub.backends.registry import default_models
    from hub.batch.experiment import DEFAULT_MAX_TOKENS, Candidate, Experiment, read_schema
    from hub.media import MAX_FILE_BYTES
    from hub.media.source import Source
    from hub.media.texts import read_text

    options = load_options(args)
    facets = (args.model or [""], args.quants or ["none"], args.detail or ["auto"], args.prompt or [""], [args.engine])
    combined = [Candidate(*values) for values in product(*facets)]
    candidates = combined if args.model or not args.candidate else []
    keys = [key.name for key in fields(Candidate)]
    for given in args.candidate:
        if wrong := [key for key, value in given.items() if key not in keys or not isinstance(value, str)]:
            raise InvalidRequest(f"--candidate takes texts for {', '.join(keys)}; not this for {wrong[0]!r}.")
        candidates = [*candidates, *(replace(one, **given) for one in combined)]
    named = (
        replace(one, model=one.model.strip() or default_models(replace(options, engine=one.engine))[0])
        for one in candidates
    )
    schema = args.schema
    if schema is not None and not schema.lstrip().startswith("{"):
        schema = read_text(Source.checked(Path(schema), None, MAX_FILE_BYTES)).text
    return Experiment(
        candidates=tuple(dict.fromkeys(named)),
        schema=None if schema is None else read_schema(schema),
        max_tokens=args.max_tokens or DEFAULT_MAX_TOKENS,
        options=options,
        **{name: getattr(args, name) for name in ("metric", "system", "temperature", "thinking", "speech_model")},
    )
