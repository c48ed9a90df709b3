"""A whole chat as one JSON file, with every branch and picture, and back again."""

import base64
import json
import re
from collections import Counter
from typing import Literal

from pydantic import Field, ValidationError

from hub.chats.conversation import IMPORTED, Conversation, new_id
from hub.chats.image_store import ImageStore
from hub.chats.records import FORMAT_VERSION, Id, NodeRecord, Record, from_record, to_record
from hub.core.errors import InvalidRequest, TooLarge
from hub.core.messages import MAX_MESSAGES

MAX_TITLE_LENGTH = 200
_SPARE_VALUES, _CHARACTERS_A_VALUE = 100_000, 6
"""An export has about ten characters for each value. In memory, even `[]` takes sixty bytes."""
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


class Archive(Record):
    format: Literal["lenshub-chat"] = "lenshub-chat"
    version: Literal[1, 2, 3] = 3
    title: str = Field(max_length=MAX_TITLE_LENGTH)
    current: Id | None
    messages: list[NodeRecord] = Field(min_length=1, max_length=MAX_MESSAGES)
    pictures: dict[str, str] = Field(default_factory=dict)


def to_json(chat: Conversation) -> str:
    if not chat.nodes:
        raise InvalidRequest("This chat is empty. Send a message first.")
    images, current = ImageStore(), chat.current
    records = [to_record(node, images.key_of) for node in list(chat.nodes.values())]
    keys = dict.fromkeys(key for record in records for key in record.picture_keys())
    pictures = {key: base64.b64encode(images.png(key)).decode() for key in keys}
    return Archive(title=chat.title, current=current, messages=records, pictures=pictures).model_dump_json()


def from_json(data: bytes, name: str, max_pixels: int) -> Conversation:
    """A new chat from the file called `name`. A picture counts towards `max_pixels` each time that it is shown."""
    content = _read_export(data, name)
    try:
        archive = Archive.model_validate_json(content)
        _check_tree(archive)
        images = _read_pictures(archive, max_pixels)
        nodes = {record.id: from_record(record, images.pixels_of) for record in archive.messages}
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its text"
        raise InvalidRequest(f"{name} is damaged at {place}: {first['msg']}. Export the chat again.") from error
    except TooLarge as error:
        raise TooLarge(f"{name} {error}") from error
    except (ValueError, InvalidRequest) as error:
        raise InvalidRequest(f"{name} is damaged: {str(error).rstrip('.')}. Export the chat again.") from error
    return Conversation(new_id() + IMPORTED, title=archive.title, nodes=nodes, current=archive.current)


def _read_export(data: bytes, name: str) -> str:
    """The file as plain JSON, if it says that it is ours and of a version that we know."""
    try:
        text = data.decode(json.detect_encoding(data))
        _check_values(text, name)
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"{name} is not JSON, or is cut off. Choose a chat that was exported as JSON.") from error
    if not isinstance(content, dict) or content.get("format") != "lenshub-chat":
        raise InvalidRequest(f"{name} is not a lenshub chat. Choose a chat that was exported as JSON.")
    if isinstance(version := content.get("version"), int) and version > FORMAT_VERSION:
        raise InvalidRequest(f"{name} was exported by a newer lenshub, in format {version}. Upgrade to import it.")
    if isinstance(messages := content.get("messages"), list) and len(messages) > MAX_MESSAGES:
        raise TooLarge(f"{name} holds {len(messages):,} messages, past the limit of {MAX_MESSAGES:,}.")
    return json.dumps(content)


def _check_values(text: str, name: str) -> None:
    """They are counted without being built."""
    structure = _STRING.sub("", text)
    values = sum(map(structure.count, ",[{"))
    if values > _SPARE_VALUES + len(text) // _CHARACTERS_A_VALUE:
        raise TooLarge(
            f"{name} holds {values:,} values, past the limit of one in {_CHARACTERS_A_VALUE} characters. "
            "Choose a chat that was exported as JSON."
        )


def _check_tree(archive: Archive) -> None:
    earlier: set[str | None] = {None}
    for record in archive.messages:
        if record.id in earlier or record.parent not in earlier:
            raise ValueError(f"the message {record.id} is repeated, or follows none before it")
        if record.role == "system" or (record.answer is None) == (record.role == "assistant"):
            raise ValueError(f"the message {record.id} is not a question, an answer or a tool's result")
        earlier.add(record.id)
    if archive.current not in earlier:
        raise ValueError("its current message is missing")


def _read_pictures(archive: Archive, max_pixels: int) -> ImageStore:
    images, shown = ImageStore(), 0
    for key, times in Counter(key for record in archive.messages for key in record.picture_keys()).items():
        if key in archive.pictures:
            images.add_png(key, base64.b64decode(archive.pictures[key]))
        pixels = images.pixels_of(key)
        shown += times * pixels.width * pixels.height
        if shown > max_pixels:
            raise TooLarge(f"holds more than {max_pixels // 10**6} megapixels of pictures. Export a shorter chat.")
    return images
