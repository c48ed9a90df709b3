"""Writes docs/cli.md from the parser: `python -m tests.cli.reference`."""

import argparse
from pathlib import Path

from hub.cli.flags import add_load_flags
from hub.cli.frame import build_parser

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
INTRODUCTION = """\
# Command line

Without a command, `lenshub` serves. `MODEL` is a Hub id (`owner/name`, optionally `@revision` or `:QUANT` for a GGUF
file), a huggingface.co link, a folder or a GGUF file. A size is written `500MB` or `8GiB`.

The exit status is 0 for success, 1 for a failure (one line on stderr), 2 for a mistake in the flags, 130 after Ctrl-C
and 141 if stdout was closed. `python -m tests.cli.reference` writes this page from the parser."""


def render():
    loading = argparse.ArgumentParser(add_help=False)
    add_load_flags(loading)
    shared = [_row(flag) for flag in loading._actions]
    sections = [text for command in _commands(build_parser()) for text in _section(*command, shared)]
    return "\n\n".join([INTRODUCTION, *sections, "## Load flags", _table(shared)]) + "\n"


def _commands(parser):
    """Every parser that runs something, with its line in its parent's help."""
    for group in (flag for flag in parser._actions if isinstance(flag, argparse._SubParsersAction)):
        for choice in group._choices_actions:
            command = group.choices[choice.dest]
            yield from list(_commands(command)) or [(command, choice.help)]


def _section(parser, summary, shared):
    rows = [_row(flag) for flag in parser._actions if flag.dest != "help"]
    loads = all(row in rows for row in shared)
    own = [row for row in rows if not (loads and row in shared)]
    about = parser.description or f"{summary[0].upper()}{summary[1:]}."
    ending = " ".join(filter(None, ["It takes the [load flags](#load-flags)." * loads, parser.epilog]))
    return filter(None, [f"## {parser.prog}", about, own and _table(own), ending.replace("<", "\\<")])


def _row(flag):
    value = flag.metavar or ("|".join(flag.choices) if flag.choices else flag.dest.upper())
    spelling = " ".join(filter(None, [", ".join(flag.option_strings), value if flag.nargs != 0 else ""]))
    cells = f"`{spelling}`", ((flag.help or "") % vars(flag)).replace("<", "\\<")
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _table(rows):
    return "\n".join(["| argument | meaning |", "| --- | --- |", *rows])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
