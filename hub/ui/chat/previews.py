"""The small copies of a chat's pictures that the page shows. Each is encoded once."""

import re
from dataclasses import dataclass

from hub.chats import Conversation, Node
from hub.core.info import ModelInfo
from hub.core.messages import Image, Message, Part, Video
from hub.output.boxes import find_boxes
from hub.output.drawing import draw_boxes
from hub.ui.pictures import picture_uri

FRAME_SIDE = 240
MARKED_SIDE = 1200
_ANY_SIZE = (10**6, 10**6)
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_BY_PLACE = re.compile(r"\b(\w+) (?:picture|image|photo|page|screenshot)")


@dataclass(frozen=True)
class Marked:
    """A picture with boxes on it. It has no `uri` if they could belong to more than one, or to a clip."""

    name: str = ""
    uri: str = ""


class Previews:
    def __init__(self, longest_side: int = 640) -> None:
        self._longest_side = longest_side
        self._by_digest: dict[str, list[str]] = {}
        self._marked: dict[str, Marked | None] = {}

    def of(self, part: Part) -> list[str]:
        """One address for a picture, one for each frame of a clip, and none for anything else."""
        if not isinstance(part, Image | Video):
            return []
        if part.digest not in self._by_digest:
            self._by_digest[part.digest] = (
                [picture_uri(part.pixels, self._longest_side)]
                if isinstance(part, Image)
                else [picture_uri(frame.pixels, FRAME_SIDE) for frame in part.frames]
            )
        return self._by_digest[part.digest]

    def marked(self, chat: Conversation, node: Node, info: ModelInfo | None) -> Marked | None:
        """The picture that an answer is about, with the answer's boxes drawn on it; `None` if it has no boxes.

        Only the model that wrote them can say what its coordinates mean, so nothing is drawn before `info` is known.
        """
        if node.id not in self._marked and info is not None:
            self._marked[node.id] = _mark(chat, node, info)
        return self._marked.get(node.id)


def _mark(chat: Conversation, node: Node, info: ModelInfo) -> Marked | None:
    if not find_boxes(node.message.text, info.box_scale, _ANY_SIZE):
        return None
    messages = chat.messages_before(node.id)
    if not any(message.media for message in messages):
        return None
    if (picture := _subject(messages)) is None:
        return Marked()
    seen = prompted.media if (prompted := chat.prompt_of(node.id)) else ()
    size = next((media.size for media in reversed(seen) if media.name == picture.name), picture.pixels.size)
    boxes = find_boxes(node.message.text, info.box_scale, size)
    return Marked(picture.name, picture_uri(draw_boxes(picture.pixels, boxes), MARKED_SIDE)) if boxes else None


def _subject(messages: tuple[Message, ...]) -> Image | None:
    """The picture that the question names, by its file or its place; or else the only one that was last sent."""
    question = next((message.text for message in reversed(messages) if message.role == "user"), "").casefold()
    every = [part for message in messages for part in message.media]
    latest = next(message.media for message in reversed(messages) if message.media)
    counted = latest if len(latest) > 1 else every
    places = {word: place for place, word in enumerate(_ORDINALS[: len(counted)])} | {"last": len(counted) - 1}
    named = {part.name: part for part in every if part.name.casefold() in question}
    placed = {places[word] for word in _BY_PLACE.findall(question) if word in places}
    match list(named.values()) or [counted[place] for place in placed] or latest:
        case [Image() as only]:
            return only
    return None
