"""A chat in the terminal. Only the answers go to stdout."""

import argparse
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path

from hub.cli.flags import recording_options
from hub.cli.session import loaded_model
from hub.cli.terminal import ProgressLine, describe_model, printable, remark
from hub.core.errors import InvalidRequest, LenshubError
from hub.core.events import Event, Finished, Notice, Progress, ReasoningDelta, TextDelta, collect
from hub.core.messages import Document, File, Message, Part
from hub.core.request import Request, Sampling
from hub.media import MAX_FILE_BYTES, ReadOptions
from hub.media.source import Source
from hub.service import OWNER, ModelSpec, Service

STANDARD_INPUT = Path("-")


def chat(args: argparse.Namespace) -> int:
    """Whatever can be checked without the model is checked before it loads."""
    sampling = _sampling(args)
    frames = args.frames or ReadOptions.frames
    reading = replace(recording_options(args), frames=frames, spacing=args.spacing, pages=args.pages, pdf=args.pdf)
    reading = reading.for_detail(args.detail)
    prompt = " ".join(args.prompt)
    single = bool(prompt) and not args.conversation
    sources = _sources(args.files, single)
    with loaded_model(args) as (service, spec):
        info = service.catalog.info(OWNER, spec)
        assert info is not None
        for line in (describe_model(info), *info.notices):
            remark(line)
        files = [
            service.files.read_file(OWNER, file.content, file.name, reading, vision=info.vision) for file in sources
        ]
        attached = [part for parts in files for part in parts]
        for part in attached:
            if isinstance(part, Document) and part.encoding:
                remark(f"{part.name} is not UTF-8, and was read as {part.encoding}.")
            if isinstance(part, Document) and part.note:
                remark(f"{part.name}: {part.note}.")
        history = [Message.of("system", args.system)] if args.system else []
        dialogue = Dialogue(service, spec, args, sampling, history, attached)
        if single:
            dialogue.answer(prompt)
            return 0
        return _converse(dialogue, prompt)


def _sources(paths: list[Path | str], single: bool) -> list[Source]:
    """A single answer reads standard input only when asked: a script may hand on one that never ends."""
    if STANDARD_INPUT in paths and not single:
        raise InvalidRequest("--file - takes standard input, which a conversation needs. Give a prompt, without -cnv.")
    if single and STANDARD_INPUT not in paths and _input_is_redirected():
        remark("Standard input is not read. To attach it, add --file -")
    return [
        Source.checked(sys.stdin.buffer.read(), "stdin", MAX_FILE_BYTES)
        if path == STANDARD_INPUT
        else Source.checked(path, None, MAX_FILE_BYTES)
        for path in paths
    ]


def _input_is_redirected() -> bool:
    mode = os.fstat(0).st_mode if sys.stdin else 0
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


@dataclass
class Dialogue:
    """`attached` goes with each message until one of them is answered."""

    service: Service
    spec: ModelSpec
    args: argparse.Namespace
    sampling: Sampling
    history: list[Message]
    attached: list[Part]

    def answer(self, text: str) -> None:
        """Print the answer. The turn joins the history if any of it came, however it ended."""
        question = Message.of("user", *self.attached, text)
        request = Request(
            (*self.history, question),
            self.sampling,
            detail=self.args.detail,
            thinking=self.args.thinking,
            thinking_budget=self.args.thinking_budget,
            trim=True,
        )
        seen: list[Event] = []
        try:
            with (
                closing(AnswerPrinter()) as printer,
                closing(self.service.generate(OWNER, self.spec, request)) as events,
            ):
                for event in events:
                    seen.append(event)
                    printer.show(event)
        finally:
            if any(isinstance(event, TextDelta | Finished) for event in seen):
                self.history += [question, collect(seen)]
                self.attached = []


class AnswerPrinter:
    """Keeps the two streams from running into each other where they share a screen."""

    def __init__(self) -> None:
        self._line = ProgressLine()
        self._to_terminal = sys.stdout.isatty()
        self._writing: type[TextDelta | ReasoningDelta] | None = None
        self._notices: list[str] = []

    def show(self, event: Event) -> None:
        match event:
            case Progress() if self._writing is None:
                self._line.show(event)
            case TextDelta() | ReasoningDelta() if event.text:
                self._write(event)
            case Notice():
                self._notices.append(event.text)
            case Finished():
                self._notices.append(_describe(event))

    def close(self) -> None:
        self._end_line()
        for notice in self._notices:
            remark(notice)

    def _write(self, event: TextDelta | ReasoningDelta) -> None:
        if self._writing is not type(event):
            self._end_line()
            self._writing = type(event)
        if isinstance(event, ReasoningDelta):
            print(printable(event.text), end="", file=sys.stderr, flush=True)
        else:
            print(printable(event.text) if self._to_terminal else event.text, end="", flush=True)

    def _end_line(self) -> None:
        self._line.clear()
        if self._writing is not None:
            print(file=sys.stdout if self._writing is TextDelta else sys.stderr, flush=True)


def _converse(dialogue: Dialogue, first: str) -> int:
    """A message that fails is reported and left out with its files, which may be the cause. The rest goes on."""
    status = 0
    for text in _messages(first):
        try:
            dialogue.answer(text)
        except KeyboardInterrupt:
            remark("Stopped.")
        except LenshubError as error:
            remark(f"lenshub: {error}")
            if names := dict.fromkeys(part.name for part in dialogue.attached if isinstance(part, File)):
                remark(f"The message is left out, with {', '.join(names)}.")
            dialogue.attached, status = [], 1
    return status


def _messages(first: str) -> Iterator[str]:
    if first:
        yield first
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    if interactive:
        with suppress(ImportError):  # Windows edits lines without it.
            import readline  # noqa: F401
        remark("Type a message, or 'exit' to end.")
    with suppress(EOFError):
        while (text := input("> " if interactive else "")).strip().lower() != "exit":
            if text.strip():
                yield text


def _sampling(args: argparse.Namespace) -> Sampling:
    given = {field.name: getattr(args, field.name) for field in fields(Sampling) if field.name in args}
    return replace(Sampling(**given), stop=tuple(args.stop))


def _describe(finished: Finished) -> str:
    cached = f" ({finished.cached_tokens} cached)" if finished.cached_tokens else ""
    drafted = finished.drafted_tokens
    accepted = f", {finished.accepted_tokens / drafted:.0%} of drafts accepted" if drafted else ""
    return (
        f"[prompt {finished.prompt_tokens} tokens{cached}, first token {finished.first_token_seconds:.2f} s, "
        f"answer {finished.completion_tokens} tokens at {finished.tokens_per_second:.1f} tokens/s{accepted}"
        f"{', cut at the limit' if finished.reason == 'length' else ''}]"
    )
