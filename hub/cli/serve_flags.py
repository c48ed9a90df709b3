"""The flags of `lenshub serve`, and the settings that they spell."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hub.cli.flags import add_layout_flag, add_load_flags, add_speech_flag, load_options, size, whole_number
from hub.core.errors import InvalidRequest
from hub.core.settings import Example, Login, QueueLimits, Settings, VisitorLimits
from hub.core.units import format_bytes

_POSITIVE = whole_number(1)


def add_serve_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-m",
        "--model",
        action="append",
        help="a Hub id or link, a folder or a GGUF file; repeatable, and the first loads at start "
        "(default: one that suits this machine)",
    )
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="where chats are saved (default: the user's own)")
    add_layout_flag(parser)
    add_speech_flag(parser)
    _add_network_flags(parser)
    add_page_flags(parser)
    _add_limit_flags(parser)
    add_load_flags(parser)


def add_page_flags(parser: argparse.ArgumentParser) -> None:
    """`demo_fields` reads them, with `--model` and `--speech-model`."""
    add = parser.add_argument_group("the page").add_argument
    add("--demo", metavar="FILE", help="a demo file, or a preset: vision, video or ocr; other flags override it")
    add("--title", metavar="TEXT", help="the page's name")
    add("--description", metavar="TEXT", help="what an empty chat says")
    add("--system", metavar="TEXT", help="the system prompt that a new chat starts with")
    add(
        "--example",
        dest="examples",
        action="append",
        type=_example,
        metavar="[FILE::]PROMPT",
        help="a message that an empty chat offers; repeatable",
    )
    add("--feedback", action=argparse.BooleanOptionalAction, help="let visitors rate answers and vote in Compare")
    add("--feedback-dataset", metavar="REPO", help="a private dataset on the Hub that also gets the feedback")
    add("--sign-in", action=argparse.BooleanOptionalAction, help="on a Space, have visitors sign in with Hugging Face")


def demo_fields(args: argparse.Namespace, gpu: bool | None = None) -> dict[str, Any]:
    """The fields of `Settings` that the demo file names, and over them those that flags name."""
    from hub.demos import read_demo, read_keys

    flags = {
        "models": tuple(dict.fromkeys(name.strip() for name in args.model or ())) or None,
        "speech_model": args.speech_model.strip() or None,
        "title": args.title or None,
        "description": args.description,
        "system_prompt": args.system,
        "examples": args.examples and tuple(args.examples),
        "feedback": args.feedback,
        "sign_in": args.sign_in,
    }
    fields = read_demo(args.demo, gpu=gpu) if args.demo else {}
    if args.feedback_dataset is not None:
        fields |= read_keys({"feedback_dataset": args.feedback_dataset})
    return fields | {name: value for name, value in flags.items() if value is not None}


def _add_network_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("who can reach it").add_argument
    add("--host", help=f"the address to listen on; any but loopback makes the app public (default: {Settings.host})")
    add("--port", type=whole_number(0, 65535), help="the port (default: the first free one from 7860)")
    add("--share", action="store_true", help="make a public link through gradio's tunnel")
    add("--public", action="store_true", help="treat everyone as a visitor, as behind a proxy of your own")
    add("--root-path", type=_root_path, default="", metavar="PREFIX", help="the prefix that a proxy serves it under")
    add(
        "--auth",
        action="append",
        type=_login,
        metavar="USER:PASSWORD",
        help="require a login; repeatable, and the first user is the owner",
    )
    add("--owner", default="", metavar="USER", help="the owner's login, if not the first one or the Space's author")
    add("--api-key", metavar="KEY", help="the key that the API requires; a public app's API is closed without one")


def _add_limit_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("limits")

    def add(flag: str, meaning: str, default: int | None, reader: Any = _POSITIVE) -> None:
        shown = "suits the machine" if default is None else format_bytes(default) if reader is size else default
        metavar = "SIZE" if reader is size else "N"
        group.add_argument(flag, type=reader, default=default, metavar=metavar, help=f"{meaning} (default: {shown})")

    add("--max-active", "requests that advance in turn", QueueLimits.active)
    add("--max-waiting", "requests in line behind them", QueueLimits.waiting, whole_number(0))
    add("--request-memory", "memory for the requests under way", None, size)
    add("--model-memory", "memory for all loaded models together", None, size)
    add("--keep-uploads", "minutes until an uploaded file is deleted", Settings.keep_uploads_minutes)
    add("--visitor-at-once", "answers under way for one visitor", VisitorLimits.at_once)
    add("--visitor-per-minute", "requests a minute from one visitor", VisitorLimits.per_minute)
    add("--visitor-tokens", "tokens in an answer to a visitor", VisitorLimits.answer_tokens)
    add("--visitor-media", "pictures, pages and clips in a visitor's chat", VisitorLimits.media, whole_number(0))
    add("--visitor-frames", "frames that a visitor may take from a clip", VisitorLimits.frames)
    add(
        "--visitor-minutes",
        "minutes of sound that a visitor may have transcribed from a file",
        VisitorLimits.sound_minutes,
        whole_number(0),
    )
    add("--visitor-upload", "the largest upload from a visitor", VisitorLimits.upload_bytes, size)


def read_settings(args: argparse.Namespace, environment: Mapping[str, str]) -> Settings:
    """The settings that the flags spell. `models` is empty if none was named."""
    space_id = environment.get("SPACE_ID") or None
    logins = tuple(args.auth or ())
    if len({login.user for login in logins}) < len(logins):
        raise InvalidRequest("--auth names one user twice. Give each user one password.")
    if args.owner and logins and args.owner not in (login.user for login in logins):
        raise InvalidRequest(f"--owner names {args.owner}, who has no password. Add one with --auth.")
    return Settings(
        layout_model=args.layout_model,
        options=load_options(args),
        host=args.host or ("0.0.0.0" if space_id else Settings.host),
        port=args.port,
        share=args.share and space_id is None,
        proxied=args.public,
        auth=logins,
        owner=args.owner,
        api_key=args.api_key or None,
        root_path=args.root_path,
        space_id=space_id,
        data_dir=args.data_dir.expanduser() if args.data_dir else Settings().data_dir,
        resident_bytes=args.model_memory,
        queue=QueueLimits(active=args.max_active, waiting=args.max_waiting, memory_bytes=args.request_memory),
        visitor=VisitorLimits(
            at_once=args.visitor_at_once,
            per_minute=args.visitor_per_minute,
            answer_tokens=args.visitor_tokens,
            media=args.visitor_media,
            frames=args.visitor_frames,
            sound_minutes=args.visitor_minutes,
            upload_bytes=args.visitor_upload,
        ),
        keep_uploads_minutes=args.keep_uploads,
        **demo_fields(args, gpu=False if args.device == "cpu" else None),
    )


def _login(text: str) -> Login:
    user, _, password = text.partition(":")
    if not user.strip() or not password:
        raise argparse.ArgumentTypeError("give USER:PASSWORD, with neither empty")
    return Login(user.strip(), password)


def _root_path(text: str) -> str:
    prefix = text.strip("/")
    return f"/{prefix}" if prefix and "://" not in prefix else prefix


def _example(text: str) -> Example:
    *names, prompt = text.split("::", 1)
    files = tuple(Path(name).expanduser().absolute() for name in names if name)
    if missing := [file for file in files if not file.is_file()]:
        raise argparse.ArgumentTypeError(f"there is no file at {missing[0]}; a prompt that holds :: starts with ::")
    return Example(prompt, files)
