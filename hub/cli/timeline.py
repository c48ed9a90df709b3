"""`lenshub timeline`: a clip's scenes, each with what shows and what is said."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from hub.cli.flags import (
    Commands,
    add_load_flags,
    add_model_flag,
    add_recording_flags,
    file_or_address,
    plain_text,
    recording_options,
)
from hub.cli.outputs import check_output, write_output
from hub.cli.session import loaded_model
from hub.cli.terminal import ProgressLine, printable, remark
from hub.core.messages import Scene
from hub.core.units import whole_clock

if TYPE_CHECKING:
    from hub.jobs.timeline import Timeline


def add_commands(commands: Commands) -> None:
    description = "Cut a clip into scenes, and print a line for each: its times, what shows, and what is said."
    parser = commands.add_parser("timeline", help="describe a clip scene by scene", description=description)
    add = parser.add_argument
    add("clip", type=file_or_address, metavar="CLIP", help="a clip, or its http(s) address")
    add_model_flag(parser)
    add("--find", type=plain_text, default="", metavar="WORDS", help="only the scenes that have all of these words")
    add("--json", action="store_true", help="print a list of start, end, text and speech, in seconds")
    add("-o", "--output", type=Path, metavar="FILE", help="write a .md, a .json, or chapters as .vtt")
    add_recording_flags(parser)
    add_load_flags(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    """The scenes that were described are written, also after Ctrl-C."""
    from hub.jobs.timeline import Timeline, TimelineMaker, has_words, read_clip
    from hub.media import read_file
    from hub.service import OWNER

    if args.output:
        check_output(args.output, [args.clip], (".md", ".json", ".vtt"))
    options = recording_options(args)
    clip = read_clip(lambda reading: read_file(args.clip, options=reading), options)
    timeline, found = Timeline(clip.name), list[Scene]()
    with loaded_model(args) as (service, spec), ProgressLine(clip.name) as line:
        try:
            with closing(TimelineMaker(service, OWNER, spec, clip).grow()) as growing:
                for grown in growing:
                    new = [scene for scene in grown.scenes[len(timeline.scenes) :] if has_words(scene, args.find)]
                    timeline, found = grown, found + new
                    for scene in new if not (args.json or args.output) else ():
                        line.clear()
                        print(printable(_line(scene)), flush=True)
                    line.label = (
                        f"{clip.name}, scene {len(grown.scenes) + 1} of {grown.total}" if grown.total else clip.name
                    )
                    if grown.progress:
                        line.show(grown.progress)
        finally:
            line.clear()
            if timeline.scenes:
                _finish(args, timeline, found)


def _line(scene: Scene) -> str:
    speech = f'  Said: "{scene.speech}"' if scene.speech else ""
    return f"{whole_clock(scene.start)}-{whole_clock(scene.end)}  {scene.text}{speech}"


def _finish(args: argparse.Namespace, timeline: Timeline, found: Sequence[Scene]) -> None:
    from hub.jobs.timeline import markdown_head, scene_markdown
    from hub.output.subtitles import to_json, to_vtt

    notices = list(timeline.notices)
    if len(timeline.scenes) < timeline.total:
        notices.append(f"Stopped after {len(timeline.scenes)} of {timeline.total} scenes.")
    if not found:
        notices.append(f"No scene has {args.find!r}.")
    for notice in notices:
        remark(notice)
    if args.json:
        print(printable(to_json(found)), end="")
    if args.output:
        markdown = markdown_head(timeline.name, notices) + "".join(map(scene_markdown, found))
        texts = {".md": markdown, ".json": to_json(found), ".vtt": to_vtt(found)}
        write_output(args.output, texts[args.output.suffix.lower()])
