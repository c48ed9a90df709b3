"""`lenshub chat`: one answer, or a conversation, in the terminal."""

import argparse
from typing import get_args

from hub.cli.flags import (
    Commands,
    add_load_flags,
    add_model_flag,
    add_recording_flags,
    file_or_address,
    plain_text,
    whole_number,
)
from hub.core.messages import Detail, PdfMode


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser(
        "chat",
        help="chat in the terminal",
        description="Stream an answer to stdout, with reasoning and timings on stderr. Without a prompt, or with -cnv, "
        "hold a conversation: each line of input is a message, Ctrl-C stops an answer, and 'exit' or the end of input "
        "ends it. A prompt alone reads input only with --file -, as in: git diff | lenshub chat --file - Explain this",
    )
    add = parser.add_argument
    add("prompt", nargs="*", type=plain_text, metavar="PROMPT", help="the first message")
    add_model_flag(parser)
    add("-cnv", "--conversation", action="store_true", help="go on after the first answer")
    add("--system", type=plain_text, default="", metavar="TEXT", help="the system prompt")

    add = parser.add_argument_group("attachments").add_argument
    add(
        "--file",
        dest="files",
        action="append",
        type=file_or_address,
        default=[],
        metavar="PATH",
        help="a picture, clip, recording or document for the first message, its http(s) address, "
        "or - for standard input; repeatable",
    )
    add("--detail", choices=get_args(Detail), default="auto", help="what a picture or clip may cost (default: auto)")
    add("--frames", type=whole_number(1), metavar="N", help="frames to take from a clip")
    add(
        "--spacing",
        choices=("auto", "changes", "even"),
        default="auto",
        help="take them where the picture changes, or at even steps (default: even with --frames or --detail high)",
    )
    add("--pages", default="", metavar="RANGE", help="pages of a PDF, such as 1-3,7")
    add("--pdf", choices=get_args(PdfMode), default="auto", help="what a vision model gets of a PDF (default: auto)")
    add_recording_flags(parser)

    add = parser.add_argument_group("sampling", "What is left out takes the model's own default.").add_argument
    add("-n", "--max-tokens", type=whole_number(1), metavar="TOKENS", help="the longest answer")
    add("--temperature", type=float, metavar="X", help="0 is greedy, and 2 the most random")
    add("--top-p", type=float, metavar="X", help="keep the likeliest tokens up to this total probability")
    add("--top-k", type=int, metavar="N", help="keep this many of the likeliest tokens")
    add("--min-p", type=float, metavar="X", help="drop tokens below this share of the likeliest's probability")
    add("--repetition-penalty", type=float, metavar="X", help="above 1 discourages repeating")
    add("--seed", type=int, metavar="N", help="make sampling repeatable")
    add("--stop", action="append", type=plain_text, default=[], metavar="TEXT", help="end the answer here; repeatable")
    add("--thinking", action=argparse.BooleanOptionalAction, help="turn reasoning on or off, if the model has a switch")
    add("--thinking-budget", type=whole_number(0), metavar="TOKENS", help="the longest reasoning")

    add_load_flags(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from hub.cli.dialogue import chat

    return chat(args)
