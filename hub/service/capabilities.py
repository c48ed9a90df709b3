"""What a request may ask of a model, whatever its backend."""

from collections.abc import Iterator

from hub.core.errors import InvalidRequest
from hub.core.info import ModelInfo
from hub.core.messages import Image, Media, Message, Part, Text, Video
from hub.core.options import LoadOptions
from hub.core.request import Request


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
    if request.callable_tools and not info.tools:
        raise InvalidRequest(f"{info.name} cannot be given tools. Remove them, or use another model.")


def without_earlier_media(messages: tuple[Message, ...]) -> tuple[tuple[Message, ...], list[str]]:
    """A chat for a text model that takes over from a vision model, and the names of what was left out of it.

    The last message stays as it is: a question about a picture should be refused, and not answered blind.
    """

    def named(part: Part) -> Iterator[Part]:
        yield Text(f"[{part.name}, which you cannot see]\n") if isinstance(part, Media) else part
        if isinstance(part, Video) and part.audio:
            yield part.audio

    earlier = messages[:-1]
    names = list(dict.fromkeys(part.name for message in earlier for part in message.media))
    readable = (
        Message(message.role, tuple(new for part in message.parts for new in named(part))) for message in earlier
    )
    return (*readable, *messages[-1:]), names
