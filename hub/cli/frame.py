"""The parser over every command group, and how a command ends."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from hub.cli.terminal import INTERRUPTED, remark
from hub.core.errors import LenshubError
from hub.models.libraries import silence_libraries

# Each is a module of this package with `add_commands(commands)`, whose parsers set `run(args) -> int | None`.
# All are imported for every command, so they import anything heavy inside `run`.
GROUPS: tuple[str, ...] = (
    "serve",
    "chat",
    "ocr",
    "transcribe",
    "timeline",
    "batch",
    "model_hub",
    "tokenize",
    "bench",
    "space",
)

PIPE_CLOSED = 141


class _PrintVersion(argparse.Action):
    """Looks the version up only when asked: on a Space the package runs without being installed."""

    def __call__(self, parser: argparse.ArgumentParser, *given: object) -> None:
        print(f"lenshub {version('lenshub')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lenshub",
        description="Chat with any text or vision-language model on the Hugging Face Hub.",
        epilog="Without a command, lenshub serves.",
    )
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in GROUPS:
        import_module(f"hub.cli.{group}").add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. An expected failure is one line on stderr."""
    # Windows would redirect text in a code page, which loses most scripts. Nor may a stray byte end a chat.
    for stream, encoding in ((sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else encoding, errors="replace")
    silence_libraries()
    atexit.register(gc.freeze)  # Python would spend a second on garbage as it exits.
    try:
        args = build_parser().parse_args(_with_command(sys.argv[1:] if argv is None else argv))
        status = args.run(args) or 0
        sys.stdout.flush()
    except LenshubError as error:
        remark(f"lenshub: {error}")
        return 1
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    return status


def _with_command(argv: Sequence[str]) -> list[str]:
    names_none = not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version"))
    return ["serve", *argv] if names_none else list(argv)
