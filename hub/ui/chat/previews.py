"""The small copies of a chat's pictures that the page shows. Each is encoded once."""

from hub.chats import Conversation, Node
from hub.core.info import ModelInfo
from hub.core.messages import Image, Part, Video
from hub.output.boxes import find_boxes
from hub.output.drawing import draw_boxes
from hub.ui.pictures import picture_uri

FRAME_SIDE = 240
MARKED_SIDE = 1200


class Previews:
    def __init__(self) -> None:
        self._by_digest: dict[str, list[str]] = {}
        self._marked: dict[str, str | None] = {}

    def of(self, part: Part) -> list[str]:
        """One address for a picture, one for each frame of a clip, and none for anything else."""
        if not isinstance(part, Image | Video):
            return []
        if part.digest not in self._by_digest:
            self._by_digest[part.digest] = (
                [picture_uri(part.pixels)]
                if isinstance(part, Image)
                else [picture_uri(frame.pixels, FRAME_SIDE) for frame in part.frames]
            )
        return self._by_digest[part.digest]

    def marked(self, chat: Conversation, node: Node, info: ModelInfo | None) -> str | None:
        """The last picture before an answer, with the answer's boxes drawn on it; `None` if it has no boxes.

        Only the model that wrote them can say what its coordinates mean, so nothing is drawn before `info` is known.
        """
        if node.id not in self._marked and info is not None:
            self._marked[node.id] = _mark(chat, node, info)
        return self._marked.get(node.id)


def _mark(chat: Conversation, node: Node, info: ModelInfo) -> str | None:
    earlier = [part for message in chat.messages_before(node.id) for part in message.media if isinstance(part, Image)]
    if not earlier:
        return None
    picture = earlier[-1]
    seen = node.answer.prompted.media if node.answer and node.answer.prompted else ()
    size = next((media.size for media in reversed(seen) if media.name == picture.name), picture.pixels.size)
    boxes = find_boxes(node.message.text, info.box_scale, size)
    return picture_uri(draw_boxes(picture.pixels, boxes), MARKED_SIDE) if boxes else None
