"""Flags that several commands share, and the readers of their values."""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from hub.core.options import DType, LoadOptions, Quant
from hub.core.urls import is_address

if TYPE_CHECKING:
    from hub.media import ReadOptions

    Commands = argparse._SubParsersAction[argparse.ArgumentParser]
else:
    Commands = argparse._SubParsersAction

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", re.IGNORECASE)


def plain_text(argument: str) -> str:
    """An argument without the stray bytes that Python smuggles through, which no tokenizer or file takes."""
    return os.fsencode(argument).decode(errors="replace")


def file_or_address(argument: str) -> Path | str:
    return argument if is_address(argument) else Path(argument)


def size(text: str) -> int:
    """Bytes, from `500MB`, `1.5GiB` or a plain number."""
    match = _SIZE.fullmatch(text.strip())
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500MB or 8GiB")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return round(float(number) * (1024 if binary else 1000) ** power)


def whole_number(least: int, most: int | None = None) -> Callable[[str], int]:
    """A reader of integers in a range."""
    bounds = f"of at least {least}" if most is None else f"from {least} to {most}"

    def read(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < least or (most is not None and int(text) > most):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number {bounds}")
        return int(text)

    return read


def json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"this is not JSON: {error}") from error
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError('give a JSON object, such as {"name": 1}')
    return value


def _pairs(text: str, keys: str, example: str) -> dict[str, str]:
    pairs = [re.fullmatch(rf"({keys})\s*=\s*(.+)", item.strip()) for item in text.split(",")]
    if not all(pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form {example}")
    return {pair[1]: pair[2] for pair in pairs if pair}


def _memory_by_device(text: str) -> dict[str, int]:
    if "=" not in text:
        return {"cpu": size(text)}
    return {device: size(value) for device, value in _pairs(text, r"cpu|\d+", "0=10GiB,cpu=30GiB").items()}


def _count_by_kind(text: str) -> dict[str, int]:
    return {kind: whole_number(0)(value) for kind, value in _pairs(text, "image|video", "image=8,video=1").items()}


def add_model_flag(parser: argparse.ArgumentParser) -> None:
    """`-m` for a command that takes one model, or else the default one."""
    parser.add_argument(
        "-m", "--model", help="a Hub id or link, a folder or a GGUF file (default: one that suits this machine)"
    )


def add_layout_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--layout-model",
        default="",
        metavar="MODEL",
        help="a PP-DocLayout model that cuts pages into elements for OCR, or none (default: one for PaddleOCR-VL)",
    )


def add_speech_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--speech-model",
        default="",
        metavar="MODEL",
        help="the Whisper model that transcribes sound, or none (default: one that suits this machine)",
    )


def add_recording_flags(parser: argparse.ArgumentParser) -> None:
    """The flags of every command that reads a clip or a recording. `recording_options` reads them."""
    add = parser.add_argument
    add("--start", type=float, default=0.0, metavar="SECONDS", help="where to start in a clip or recording")
    add("--end", type=float, metavar="SECONDS", help="where to end in it")
    add("--language", default="", metavar="CODE", help="the language that is spoken, such as en (default: detected)")
    add_speech_flag(parser)


def recording_options(args: argparse.Namespace) -> ReadOptions:
    from hub.media import ReadOptions

    return ReadOptions(start=args.start, end=args.end, language=args.language)


def add_load_flags(parser: argparse.ArgumentParser) -> None:
    """The flags of every command that loads a model. `load_options` reads them."""
    defaults = LoadOptions()
    group = parser.add_argument_group("loading a model")

    def add(flag: str, help: str, dest: str | None = None, **how: Any) -> None:
        dest = dest or flag.removeprefix("--").replace("-", "_")
        group.add_argument(flag, dest=dest, default=getattr(defaults, dest), help=help, **how)

    add("--quant", "quantize the weights with bitsandbytes (default: none)", choices=get_args(Quant))
    add("--device", "auto, cpu, cuda, cuda:1, mps, xpu or npu (default: auto)")
    add("--dtype", "the weights' type (default: auto, from the hardware)", choices=get_args(DType))
    add(
        "--max-memory",
        "memory for weights: 8GiB on the CPU, or by device as 0=10GiB,cpu=30GiB; the rest goes to disk",
        type=_memory_by_device,
        metavar="SIZES",
    )
    add("--text-only", "leave a vision model's tower out", action="store_true")
    add("--trust-remote-code", "run the Python code in the model's repository", action="store_true")
    add("--engine", "auto, transformers, openvino, llama.cpp, a plugin's name, or an OpenAI-compatible server's URL")
    add("--no-fused", "do not use the fused CPU kernels", dest="fused", action="store_false")
    add("--draft", "what guesses tokens ahead: ngram, none, or a smaller model (default: ngram)", metavar="MODEL")
    add("--threads", "CPU threads (default: as many as are fastest at the time)", type=whole_number(1), metavar="N")
    add(
        "--cache-size",
        "memory for the prefix and media caches; 0 disables them (default: suits the machine)",
        dest="cache_bytes",
        type=size,
        metavar="SIZE",
    )
    add("--reasoning-parser", "how reasoning is marked (default: auto, from the template)", metavar="NAME")
    add("--tool-parser", "how tool calls are written (default: auto, from the template)", metavar="NAME")
    add("--limit-media", "the most media in a prompt, as image=8,video=1", type=_count_by_kind, metavar="COUNTS")
    add("--processor-kwargs", "options for the model's media processor", type=json_object, metavar="JSON")
    tokens: dict[str, Any] = {"type": whole_number(1), "metavar": "N"}
    add("--npu-prompt-tokens", f"the longest prompt on an NPU (default: {defaults.npu_prompt_tokens})", **tokens)
    add("--npu-answer-tokens", f"room for the answer on an NPU (default: {defaults.npu_answer_tokens})", **tokens)


def load_options(args: argparse.Namespace) -> LoadOptions:
    return LoadOptions(**{option.name: getattr(args, option.name) for option in fields(LoadOptions)})
