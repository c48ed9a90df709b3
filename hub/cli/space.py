"""`lenshub space export` and `lenshub space push`."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from hub.cli.flags import Commands, add_speech_flag
from hub.cli.serve_flags import add_page_flags, demo_fields
from hub.cli.terminal import remark
from hub.core.errors import InvalidRequest
from hub.core.options import LoadOptions, Quant
from hub.core.settings import Settings, VisitorLimits

if TYPE_CHECKING:
    from hub.deploy.export import Space


def add_commands(commands: Commands) -> None:
    summary = "publish models as a Hugging Face Space"
    actions = commands.add_parser("space", help=summary).add_subparsers(metavar="ACTION", required=True)

    export = actions.add_parser("export", help="write a Space to a folder", description="Write a Space to a folder.")
    export.add_argument("folder", type=Path, metavar="DIR", help="a new folder, or that of an earlier export")
    _add_space_flags(export, "zerogpu")
    export.add_argument(
        "--repo", type=_repo, default="", metavar="OWNER/NAME", help="its name on the Hub, for the card's thumbnail"
    )
    export.set_defaults(run=_export)

    summary = "create or update a Space on the Hub, and follow its build"
    push = actions.add_parser("push", help=summary, description=f"C{summary[1:]}.")
    push.add_argument("repo", metavar="REPO", help="the Space's name, or owner/name")
    _add_space_flags(push, "what the Space has; zerogpu for a new one")
    add = push.add_argument
    add("--private", action="store_true", help="make the Space private")
    add("--upload-adapters", action="store_true", help="upload each local LoRA adapter to a private repository")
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
    add(
        "-m",
        "--model",
        action="append",
        help="a Hub id or link; repeatable (default: the demo's, or else the vision preset)",
    )
    add("--hardware", help=f"cpu, gpu, zerogpu, or a machine such as l4x1 (default: {default_hardware})")
    add("--quant", choices=get_args(Quant), default="none", help="quantize the weights (default: none)")
    add("--cache-examples", action=argparse.BooleanOptionalAction, help="answer the examples now, on this machine")
    add_speech_flag(parser)
    add_page_flags(parser)


def _export(args: argparse.Namespace) -> None:
    from hub.deploy.export import check_destination, write

    folder = args.folder.expanduser()
    check_destination(folder)
    space = _assemble(args, args.hardware, args.repo)
    write(space, folder)
    for secret, reason in _secrets_wanted(space):
        remark(f"{reason} Add the secret {secret} in the Space's settings.")
    if not args.repo and (space.demo.thumbnail or space.demo.logo):
        remark("The card's thumbnail is the Hub's picture of the model. For the demo's own, give --repo OWNER/NAME.")
    print(f"Wrote a Space for {space.hardware.flavor} to {folder}")


def _push(args: argparse.Namespace) -> None:
    from hub.deploy.push import BuildFailed, check_variables, find_target, follow_build, push

    variables, secrets = dict(args.variable), dict(args.secret)
    check_variables(variables)
    target = find_target(args.repo)
    space = _assemble(args, args.hardware or target.flavor, target.repo, uploading=args.upload_adapters)
    for secret, reason in _secrets_wanted(space):
        if secret not in secrets:
            remark(f"{reason} Unless the Space has that secret already, push with --secret {secret}.")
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


def _assemble(args: argparse.Namespace, hardware_name: str | None, repo: str, *, uploading: bool = False) -> Space:
    from hub.cli.example_answers import with_answers
    from hub.deploy.adapters import upload_adapters
    from hub.deploy.export import assemble
    from hub.deploy.presets import DEFAULT_HARDWARE, hardware_named

    hardware = hardware_named(hardware_name or DEFAULT_HARDWARE)
    args.demo = args.demo or (None if args.model else "vision")
    fields = demo_fields(args, gpu=hardware.device == "gpu")
    if args.cache_examples is not None:
        fields["cache_examples"] = args.cache_examples
    visitor = VisitorLimits(answer_tokens=int(hardware.settings["LENSHUB_VISITOR_TOKENS"]))
    demo = Settings(**fields, options=LoadOptions(quant=args.quant), visitor=visitor)
    if not demo.models:
        raise InvalidRequest(f'{args.demo} names no model. Add models = ["owner/name"] to it, or give -m.')
    for doubt in _doubts(demo):
        remark(doubt)
    if uploading:
        demo = replace(demo, models=upload_adapters(demo.models, repo, hardware, args.quant, remark))
    return assemble(demo, hardware, repo, with_answers if demo.cache_examples else None)


def _doubts(demo: Settings) -> Iterator[str]:
    if demo.cache_examples and not demo.examples:
        yield "The demo has no examples of its own, so there is none to answer."
    if (demo.defaults.sampling.max_tokens or 0) > (most := demo.visitor.answer_tokens):
        yield f"Visitors get {most} tokens, fewer than max_tokens. The variable LENSHUB_VISITOR_TOKENS raises that."


def _secrets_wanted(space: Space) -> Iterator[tuple[str, str]]:
    """The name of each, and why."""
    for name in space.restricted:
        yield "HF_TOKEN", f"{name} is gated or private, so the Space needs a token that may read it."
    if space.demo.feedback:
        dataset = space.demo.feedback_dataset or "a private dataset named after the Space"
        yield "HF_TOKEN", f"The feedback is kept in {dataset}, so the Space needs a token that may write."
    if space.demo.feedback and not space.demo.sign_in:
        yield "LENSHUB_AUTH", "To read the feedback in the page you need --sign-in, or a login."


def _repo(text: str) -> str:
    if text and not re.fullmatch(r"[\w.-]+/[\w.-]+", text, re.ASCII):
        raise argparse.ArgumentTypeError("give OWNER/NAME")
    return text


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise argparse.ArgumentTypeError("give NAME=VALUE, with a name of letters, digits and underscores")
    if not (value := value or os.environ.get(name, "")):
        raise argparse.ArgumentTypeError("give NAME=VALUE, or the name of a variable that is set here")
    return name, value
