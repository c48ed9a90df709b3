"""`lenshub transcribe`: what is said in a recording or a clip."""

import argparse
from contextlib import closing
from pathlib import Path
from typing import get_args

from hub.cli.flags import Commands, add_recording_flags, file_or_address, recording_options
from hub.cli.outputs import check_output, write_output
from hub.cli.terminal import ProgressLine, printable, remark
from hub.core.options import DType, LoadOptions
from hub.core.settings import Settings


def add_commands(commands: Commands) -> None:
    description = "Write down what is said in a recording or a clip, a sentence a line."
    parser = commands.add_parser("transcribe", help="write down what is said in a file", description=description)
    add = parser.add_argument
    add("file", type=file_or_address, metavar="FILE", help="a recording or a clip, or its http(s) address")
    add("-o", "--output", type=Path, metavar="FILE", help="write a .txt, .srt, .vtt or .json")
    add("--json", action="store_true", help="print a list of start, end and text, in seconds")
    add_recording_flags(parser)
    add("--device", default="auto", help="auto, cpu, cuda, cuda:1, mps or xpu (default: auto)")
    add(
        "--dtype",
        choices=get_args(DType),
        default="auto",
        help="float32 also keeps a CPU from using 8 bits (default: auto)",
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from hub.engine.inline import InlineRunner
    from hub.media import read_audio
    from hub.output.subtitles import to_json, to_srt, to_text, to_vtt
    from hub.service import OWNER, Service

    writers = {".txt": to_text, ".srt": to_srt, ".vtt": to_vtt, ".json": to_json}
    if args.output:
        check_output(args.output, [args.file], writers)
    audio = read_audio(args.file, options=recording_options(args))
    settings = Settings(speech_model=args.speech_model, options=LoadOptions(device=args.device, dtype=args.dtype))
    with closing(Service(settings, InlineRunner())) as service:
        transcript = ProgressLine(audio.name).follow(service.transcribe(OWNER, audio))
    remark(
        f"{transcript.model} heard: {transcript.language}"
        if transcript.segments
        else f"No speech was found in {audio.name}."
    )
    if args.output:
        write_output(args.output, writers[args.output.suffix.lower()](transcript.segments))
    if args.json or not args.output:
        print(printable((to_json if args.json else to_text)(transcript.segments)), end="")
