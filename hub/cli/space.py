"""`lenshub space export` and `lenshub space push`."""

from __future__ import annotations

import argparse
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from hub.cli.flags import Commands, add_speech_flag
from hub.cli.serve_flags import add_page_flags
from hub.cli.terminal import remark
from hub.core.options import Quant

if TYPE_CHECKING:
    from hub.deploy.export import Space


def add_commands(commands: Commands) -> None:
    summary = "publish models as a Hugging Face Space"
    actions = commands.add_parser("space", help=summary).add_subparsers(metavar="ACTION", required=True)

    export = actions.add_parser("export", help="write a Space to a folder", description="Write a Space to a folder.")
    export.add_argument("folder", type=Path, metavar="DIR", help="a new folder, or that of an earlier export")
    _add_space_flags(export, "zerogpu")
    export.set_defaults(run=_export)

    summary = "create or update a Space on the Hub, and follow its build"
    push = actions.add_parser("push", help=summary, description=f"C{summary[1:]}.")
    push.add_argument("repo", metavar="REPO", help="the Space's name, or owner/name")
    _add_space_flags(push, "what the Space has; zerogpu for a new one")
    add = push.add_argument
    add("--private", action="store_true", help="make the Space private")
    add(
        "--variable",
        action="append",
        type=_pair,
        default=[],
        metavar="NAME=VALUE",
        help="a setting that anyone can read",
    )
    add(
        "--secret",
        action="append",
        type=_pair,
        default=[],
        metavar="NAME[=VALUE]",
        help="a hidden setting, such as HF_TOKEN or LENSHUB_AUTH; without a value, this environment's",
    )
    push.set_defaults(run=_push)


def _add_space_flags(parser: argparse.ArgumentParser, default_hardware: str) -> None:
    add = parser.add_argument
    add("-m", "--model", action="append", help="a Hub id or link; repeatable (default: the demo's)")
    add("--hardware", help=f"cpu, gpu, zerogpu, or a machine such as l4x1 (default: {default_hardware})")
    add("--demo", choices=("vision", "video", "ocr"), help="start from a ready demo (default: vision, without -m)")
    add("--quant", choices=get_args(Quant), default="none", help="quantize the weights (default: none)")
    add_speech_flag(parser)
    add_page_flags(parser)
    parser.set_defaults(title=None)


def _export(args: argparse.Namespace) -> None:
    from hub.deploy.export import check_destination, write

    folder = args.folder.expanduser()
    check_destination(folder)
    space = _assemble(args, args.hardware)
    write(space, folder)
    _mention_token(space, "Add an HF_TOKEN secret in the Space's settings")
    print(f"Wrote a Space for {space.hardware.flavor} to {folder}")


def _push(args: argparse.Namespace) -> None:
    from hub.deploy.push import BuildFailed, check_variables, find_target, follow_build, push

    variables, secrets = dict(args.variable), dict(args.secret)
    check_variables(variables)
    target = find_target(args.repo)
    space = _assemble(args, args.hardware or target.flavor)
    if "HF_TOKEN" not in secrets:
        _mention_token(space, "Unless the Space has that secret already, push with --secret HF_TOKEN")
    remark(f"{'Creating' if target.files is None else 'Updating'} {target.repo} on {space.hardware.flavor}")
    push(space, target, private=args.private, variables=variables, secrets=secrets)
    try:
        for stage in follow_build(target):
            remark("Building" if stage.endswith("BUILDING") else "Starting")
    except BuildFailed as failure:
        log = failure.log
        for secret in secrets.values():
            log = log.replace(secret, "***")
        remark(log)
        raise
    print(target.url)


def _assemble(args: argparse.Namespace, hardware_name: str | None) -> Space:
    from hub.deploy.export import assemble
    from hub.deploy.presets import DEFAULT_HARDWARE, Demo, demo_named, hardware_named

    hardware = hardware_named(hardware_name or DEFAULT_HARDWARE)
    demo = demo_named(args.demo or "vision", hardware) if args.demo or not args.model else Demo(())
    demo = replace(
        demo,
        models=tuple(args.model or demo.models),
        title=args.title or demo.title,
        description=args.description or demo.description,
        system_prompt=args.system,
        speech_model=args.speech_model,
        examples=tuple(args.examples or demo.examples),
    )
    return assemble(demo, hardware, args.quant)


def _mention_token(space: Space, how: str) -> None:
    for name in space.restricted:
        remark(f"{name} is gated or private, so the Space needs a token that may read it. {how}.")


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise argparse.ArgumentTypeError("give NAME=VALUE, with a name of letters, digits and underscores")
    if not (value := value or os.environ.get(name, "")):
        raise argparse.ArgumentTypeError("give NAME=VALUE, or the name of a variable that is set here")
    return name, value
