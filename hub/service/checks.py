"""What a request may ask of a model, whatever its backend, and what a visitor's may ask at all."""

from collections.abc import Iterable
from dataclasses import replace

from hub.core.errors import Forbidden, InvalidRequest, TooLarge
from hub.core.info import ModelInfo
from hub.core.messages import Image, Media, Part, ToolCall, Video
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.core.settings import VisitorLimits

VISITOR_SETTINGS_CHARACTERS = 50_000
"""Tools, a schema and stop strings are compiled or tokenized in one step, for which every other request waits."""


def check_capabilities(request: Request, info: ModelInfo, options: LoadOptions) -> None:
    """Refuse by name whatever the model would otherwise drop."""
    media = request.media
    if media and not info.vision:
        why = "was loaded with --text-only" if options.text_only else "reads only text"
        raise InvalidRequest(f"{info.name} {why}, so it cannot see {media[0].name}. Remove it, or use a vision model.")
    for kind, part_type, noun in (("image", Image, "picture"), ("video", Video, "clip")):
        count = sum(isinstance(part, part_type) for part in media)
        if count > options.limit_media.get(kind, count):
            raise InvalidRequest(
                f"The conversation holds {count} {noun}{'s' * (count != 1)}, past the limit of "
                f"{options.limit_media[kind]} (--limit-media). Remove some, or start a new chat."
            )
    if request.tools and request.tool_choice != "none" and not info.tools:
        raise InvalidRequest(f"{info.name} cannot be given tools. Remove them, or use another model.")


def check_visitor_media(parts: Iterable[Part], limits: VisitorLimits) -> None:
    media = [part for part in parts if isinstance(part, Media)]
    if len(media) > limits.media:
        raise TooLarge(
            f"That makes {len(media)} pictures, pages and clips, and visitors can have {limits.media} in a chat. "
            "Send fewer, or start a new chat."
        )
    for part in media:
        if isinstance(part, Video) and len(part.frames) > limits.frames:
            raise TooLarge(f"Visitors can take {limits.frames} frames from a clip. Ask for fewer of {part.name}.")


def for_visitor(request: Request, info: ModelInfo, limits: VisitorLimits) -> Request:
    """The request with its answer held to the limit.

    Only the options that the model offers as knobs get through: the others can ask for any amount of memory.
    """
    check_visitor_media(request.media, limits)
    calls = [part for message in request.messages for part in message.parts if isinstance(part, ToolCall)]
    if len(repr((request.tools, calls, request.schema, request.sampling.stop))) > VISITOR_SETTINGS_CHARACTERS:
        raise TooLarge(
            f"Visitors can have {VISITOR_SETTINGS_CHARACTERS:,} characters of tools, tool calls, schema and stop "
            "strings in a chat. Shorten them in Settings, or start a new chat."
        )
    knobs = {knob.name for knob in info.knobs}
    if unknown := [*request.template_kwargs, *(name for name in request.processor_kwargs if name not in knobs)]:
        raise Forbidden(f"Only the owner of this app can set {unknown[0]}.")
    tokens = min(request.sampling.max_tokens or limits.answer_tokens, limits.answer_tokens)
    return replace(request, sampling=replace(request.sampling, max_tokens=tokens))
