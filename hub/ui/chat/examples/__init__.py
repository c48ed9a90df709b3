"""What an empty chat offers. The pictures and the clip beside this file were drawn for it."""

from dataclasses import dataclass
from pathlib import Path

from hub.core.errors import InvalidRequest
from hub.core.messages import Image, Video
from hub.core.settings import Example
from hub.media import ReadOptions, read_file
from hub.ui.pictures import picture_uri

_HERE = Path(__file__).parent
_SHOWN_BUILT_IN = 4
_BUILT_IN = (
    Example("Describe this picture.", (_HERE / "lighthouse.png",)),
    Example("What is the total on this receipt?", (_HERE / "receipt.png",)),
    Example("What happens in this video?", (_HERE / "rocket.mp4",)),
    Example("Write a Python function that reverses a string."),
    Example("Explain in two sentences why the sky is blue."),
    Example("Write a short poem about a lighthouse."),
    Example("List three tips for taking sharper photos."),
)


@dataclass(frozen=True)
class ExampleCard:
    """An example as the page shows it. It has a `thumbnail` if it needs a vision model."""

    id: str
    example: Example
    thumbnail: str | None
    clip: bool


class Examples:
    """The owner's examples, or else the built-in ones."""

    def __init__(self, owners: tuple[Example, ...]) -> None:
        self._shown = len(owners) or _SHOWN_BUILT_IN
        self._cards = [_card(str(number), example) for number, example in enumerate(owners or _BUILT_IN)]

    def offered(self, vision: bool) -> list[ExampleCard]:
        return [card for card in self._cards if vision or not card.thumbnail][: self._shown]

    def find(self, card_id: str) -> Example:
        for card in self._cards:
            if card.id == card_id:
                return card.example
        raise InvalidRequest("There is no such example. Reload the page.")


def _card(card_id: str, example: Example) -> ExampleCard:
    for file in example.files:
        match read_file(file, options=ReadOptions(frames=3, pages="1"))[0]:
            case Image(pixels=pixels):
                return ExampleCard(card_id, example, picture_uri(pixels, 400), clip=False)
            case Video(frames=frames):
                return ExampleCard(card_id, example, picture_uri(frames[len(frames) // 2].pixels, 400), clip=True)
    return ExampleCard(card_id, example, None, clip=False)
