"""`/chat`: one answer. The caller keeps the conversation, so nothing is saved."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, Literal, Required

from typing_extensions import TypedDict

from hub.chats import Setup
from hub.core.errors import InvalidRequest, TooLarge
from hub.core.events import Event, Events, Finished, Notice, Prompted, Retrieved, TextDelta
from hub.core.messages import MAX_MESSAGES, Detail, Document, Message, Part
from hub.core.pacing import Pace
from hub.core.request import Sampling
from hub.ui.endpoints.call import EndpointCall, Texts
from hub.ui.endpoints.files import GivenFile, listed, origin_of
from hub.ui.following import REDRAW_SECONDS, RENDERED_CHARACTERS_PER_SECOND


class TurnText(TypedDict):
    text: str


class TurnFile(TypedDict):
    file: GivenFile


class EarlierTurn(TypedDict, total=False):
    """A message as `gr.Chatbot` holds it."""

    role: Required[Literal["system", "user", "assistant"]]
    content: Required[str | list[TurnText | TurnFile]]


def chat(
    call: EndpointCall,
    message: str,
    files: list[GivenFile] | GivenFile | None = None,
    history: list[EarlierTurn] | None = None,
    model: str | None = None,
    system_prompt: str | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    max_tokens: int | None = None,
    seed: int | None = None,
    detail: Detail | None = None,
    thinking: bool | None = None,
    schema: dict[str, Any] | None = None,
) -> Texts:
    """Ask a model a question, about pictures, clips, recordings or documents if you attach any.

    {files} A setting that is left out is the app's own. Models: {models}.

    Args:
        message: The question or instruction.
        files: What to attach: uploads, or data URLs such as data:image/png;base64,...
        history: The earlier messages, oldest first, each with a role and its content.
        model: One of {models}. The first is the default.
        system_prompt: In the place of the app's own.
        temperature: From 0, which always picks the likeliest word, to 2.
        top_p: From 0 to 1.
        max_tokens: The most tokens in the answer.
        seed: Makes a sampled answer repeatable.
        detail: How finely pictures are read.
        thinking: Turns reasoning on or off, where the model can do both. The reasoning is not returned.
        schema: A JSON schema that the answer must follow.

    Returns:
        the text of the answer
    """
    service, spec, earlier = call.service, call.model(model), history or []
    demo = service.demo.shown_to(call.caller)
    attached: list[TurnText | TurnFile] = [{"file": file} for file in listed(files)]
    if not (message.strip() or attached):
        raise InvalidRequest("There is nothing to answer. Give a message, or attach a file.")
    if len(earlier) > MAX_MESSAGES:
        raise TooLarge(f"A history takes up to {MAX_MESSAGES:,} messages. Leave out the oldest.")
    if system_prompt is None:
        system_prompt = "" if earlier and earlier[0]["role"] == "system" else demo.system_prompt
    sampling = Sampling(temperature=temperature, top_p=top_p, max_tokens=max_tokens, seed=seed)
    setup = Setup(
        model=spec.name,
        system=system_prompt,
        sampling=sampling,
        detail=detail or demo.defaults.detail,
        thinking=thinking,
        schema=schema,
    )
    turns = [*earlier, EarlierTurn(role="user", content=[*attached, {"text": message}])]
    file_count = sum("file" in piece for turn in turns for piece in _pieces(turn))
    service.limits.check_files(call.caller, file_count)
    if file_count:  # How a PDF or a clip is read depends on whether the model can see.
        yield from ("" for _ in service.load(call.caller, spec))
    vision = (info := service.catalog.info(call.caller, spec)) is None or info.vision
    messages = tuple(Message.of(turn["role"], *_parts(call, turn, setup.detail, vision)) for turn in turns)
    call.notices.extend(_how_read(messages[-1]))
    yield from _answer(call, service.generate(call.caller, spec, setup.request(messages, trim=True, inspect=True)))


def _answer(call: EndpointCall, events: Events) -> Texts:
    pace, pieces = Pace(REDRAW_SECONDS, RENDERED_CHARACTERS_PER_SECOND), []
    with closing(events):
        for event in events:
            if isinstance(event, TextDelta):
                pieces.append(event.text)
            call.notices.extend(_notices(event))
            if pace.due(event):
                yield "".join(pieces)


def _pieces(turn: EarlierTurn) -> list[Any]:
    return [{"text": turn["content"]}] if isinstance(turn["content"], str) else turn["content"]


def _parts(call: EndpointCall, turn: EarlierTurn, detail: Detail, vision: bool) -> Iterator[str | Part]:
    options = call.service.limits.default_reading(call.caller).for_detail(detail)
    for piece in _pieces(turn):
        if "file" not in piece:
            yield from filter(None, [piece["text"]])
        elif turn["role"] == "user":
            yield from call.service.files.read_file(call.caller, *origin_of(piece["file"]), options, vision=vision)
        else:
            raise InvalidRequest("In a history, only the user's messages can hold files. Move or remove the others.")


def _how_read(message: Message) -> Iterator[str]:
    for file in (part for part in message.parts if isinstance(part, Document)):
        for fact in file.remarks:
            yield f"{file.name}: {fact}."


def _notices(event: Event) -> Iterator[str]:
    match event:
        case Notice(text):
            yield text
        case Retrieved():
            yield "The files do not fit the model's context, so it read only the passages that match the question."
        case Prompted(trimmed_messages=count) if count:
            yield f"The chat does not fit the model's context, so it was read without its {count} oldest messages."
        case Finished("length"):
            yield "The answer was cut off at the token limit."
