"""The `openai` call that asks what a chat last asked."""

import base64
import io
import json
from typing import Any

from hub.chats.conversation import Conversation
from hub.core.errors import InvalidRequest
from hub.core.messages import Image, Media, Text
from hub.core.openai_json import OPENAI_FIELDS, Json, chat_body, text_part
from hub.media import timed_pictures
from hub.media.spoken import in_words

PICTURE_SIDE = 1024
_LINE_LENGTH = 100
_INDENT = " " * 4
_SCRIPT = """\
import os

from openai import OpenAI


def main():
    client = OpenAI(base_url={base_url}, api_key=os.environ.get("LENSHUB_API_KEY", "none"))
    completion = client.chat.completions.create(
{arguments}
    )
    message = completion.choices[0].message
    print(message.tool_calls or message.content)

{pictures}
main()
"""


class _Expression(str):
    """Python source, where any other string is a literal."""


def to_code(chat: Conversation, base_url: str) -> str:
    """A script that runs as it is: the pictures are in it, reduced; a clip is timed frames, and sound is words."""
    messages = list(chat.messages)
    while messages and messages[-1].role == "assistant":
        messages.pop()
    if chat.setup is None or not messages:
        raise InvalidRequest("No model has answered in this chat yet. Send a message first.")
    request = chat.setup.request(tuple(in_words(message, chat.setup.detail) for message in messages))
    urls: list[str] = []

    def image_part(image: Image) -> Json:
        urls.append(_data_url(image))
        link = {"url": _Expression(f"PICTURES[{len(urls) - 1}]"), "detail": image.detail or request.detail}
        return {"type": "image_url", "image_url": link}

    def media_parts(media: Media) -> list[Json]:
        parts = (media,) if isinstance(media, Image) else timed_pictures(media)
        return [text_part(part.text) if isinstance(part, Text) else image_part(part) for part in parts]

    body = chat_body(chat.setup.model, request, media_parts)
    named = {name: value for name, value in body.items() if name in OPENAI_FIELDS}
    if extra := {name: value for name, value in body.items() if name not in OPENAI_FIELDS}:
        named["extra_body"] = extra
    arguments = "\n".join(f"{_INDENT * 2}{name}={_source(value, 2)}," for name, value in named.items())
    pictures = f"\n# The chat's pictures, at most {PICTURE_SIDE} pixels a side.\nPICTURES = {_source(urls)}\n"
    return _SCRIPT.format(base_url=_source(base_url), arguments=arguments, pictures=pictures if urls else "")


def _data_url(image: Image) -> str:
    pixels, encoded = image.pixels.copy(), io.BytesIO()
    pixels.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    pixels.save(encoded, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def _source(value: Any, depth: int = 0) -> str:
    """A JSON value as Python, on one line where it fits."""
    if isinstance(value, dict):
        brackets, items = "{}", [f"{_source(key)}: {_source(item, depth + 1)}" for key, item in value.items()]
    elif isinstance(value, list | tuple):
        brackets, items = "[]", [_source(item, depth + 1) for item in value]
    elif isinstance(value, str):
        return value if isinstance(value, _Expression) else json.dumps(value, ensure_ascii=False)
    else:
        return repr(value)
    inside = ", ".join(items)
    if "\n" in inside or len(_INDENT * depth + inside) > _LINE_LENGTH:
        inside = "".join(f"\n{_INDENT * (depth + 1)}{item}," for item in items) + f"\n{_INDENT * depth}"
    return brackets[0] + inside + brackets[1]
