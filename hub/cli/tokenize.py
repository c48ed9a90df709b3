"""`lenshub tokenize`: the ids and pieces of a text."""

from __future__ import annotations

import argparse
import codecs
import json
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from hub.cli.flags import Commands
from hub.cli.terminal import ProgressLine
from hub.core.errors import InvalidRequest

if TYPE_CHECKING:
    from hub.tokenizer import Tokenizer


def add_commands(commands: Commands) -> None:
    summary = "show the tokens of a text"
    parser = commands.add_parser("tokenize", help=summary, description=f"{summary.capitalize()}. No BOS is added.")
    parser.add_argument("text", nargs="?", metavar="TEXT", help="the text (default: standard input)")
    parser.add_argument(
        "-m", "--model", required=True, help="a Hub id or link, a folder, a GGUF file, tokenizer.json or vocab.json"
    )
    parser.add_argument(
        "--no-parse-special", dest="parse_special", action="store_false", help="read control tokens as plain text"
    )
    parser.add_argument("--pre-tokenizer", metavar="TYPE", help="split text as this type does, such as llama-bpe")
    parser.add_argument(
        "--special-token", action="append", default=[], metavar="TOKEN", help="add a control token (repeatable)"
    )
    parser.add_argument(
        "--jsonl", action="store_true", help="read one JSON string a line, and write one JSON list of ids a line"
    )
    parser.set_defaults(run=_tokenize)


def _tokenize(args: argparse.Namespace) -> None:
    from hub.models.tokenizers import locate_tokenizer
    from hub.tokenizer import read_tokenizer

    with ProgressLine(args.model) as progress:
        path = locate_tokenizer(args.model, progress.show)
    tokenizer = read_tokenizer(path, pre_tokenizer=args.pre_tokenizer, special_tokens=args.special_token)
    lines = _standard_input() if args.text is None else args.text.split("\n") if args.jsonl else [args.text]
    if args.jsonl:
        for text in _json_strings(lines):
            print(json.dumps(tokenizer.encode(text, parse_special=args.parse_special)), flush=True)
    else:
        _print_table(tokenizer, tokenizer.encode("".join(lines), parse_special=args.parse_special))


def _standard_input() -> Iterator[str]:
    """Its lines with their endings as they are, since those are tokens too."""
    try:
        yield from codecs.iterdecode(sys.stdin.buffer, "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidRequest("The input is not UTF-8 text. Save it as UTF-8.") from error


def _json_strings(lines: Iterable[str]) -> Iterator[str]:
    records = (record for line in lines for record in line.rstrip("\r\n").split("\r"))
    for number, line in enumerate(records, 1):
        if not line.strip():
            continue
        problem = f'Line {number} is not a JSON string. Write each text on one line, in double quotes: "like\\nthis".'
        try:
            text = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InvalidRequest(problem) from error
        if not isinstance(text, str):
            raise InvalidRequest(problem)
        yield text


def _print_table(tokenizer: Tokenizer, ids: list[int]) -> None:
    width = len(str(len(tokenizer)))
    for token_id in ids:
        piece = tokenizer.piece(token_id)
        try:
            shown = repr(piece.decode())
        except UnicodeDecodeError:  # Part of a character.
            shown = repr(piece).removeprefix("b")
        print(f"{token_id:>{width}}  {shown}")
    print(f"{len(ids)} token{'' if len(ids) == 1 else 's'}", file=sys.stderr)
