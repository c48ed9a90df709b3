"""What passes between the browser and an action."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, ValidationError

from hub.core.errors import InvalidRequest
from hub.core.options import Quant
from hub.core.surrogates import mended

Region = Literal["chats", "status", "transcript", "live", "problem", "tray", "meter", "settings"]
REGIONS: tuple[Region, ...] = get_args(Region)


class Upload(BaseModel):
    """A file in gradio's upload folder, or a web address. `id` is the browser's own name for it."""

    id: str = Field(max_length=64)
    path: str
    name: str = Field(max_length=255)


class Draft(BaseModel):
    """Whatever is typed or chosen on the tab. All of it is the client's word.

    Attributes:
        action: The name of what to do with it.
        text: The message box.
        settings: The sidebar's fields, as `form` reads them.
        uploads: The files attached since the last message.
        corrections: What the transcripts were changed to in this browser tab, by their sounds' digests.
        chat: The chat on show.
        shown: The last message that the browser has and need not be sent again.
        address: The page's own address, as the browser sees it through any proxy.
        target: The message, chat, attachment or example that the action is for.
        values: What was typed for the action itself: an edit, a title, a search, the results of tools.
    """

    action: str = ""
    text: str = ""
    model: str = ""
    quant: Quant = "none"
    settings: dict[str, str] = {}
    uploads: list[Upload] = Field([], max_length=500)
    corrections: dict[str, str] = {}
    chat: str = ""
    shown: str = ""
    address: str = ""
    target: str = ""
    values: dict[str, str] = {}

    @classmethod
    def read(cls, sent: Any) -> "Draft":
        try:
            return cls.model_validate(mended(sent))
        except (TypeError, ValidationError) as error:
            raise InvalidRequest("The page sent something that the server cannot read. Reload the page.") from error


@dataclass(frozen=True)
class Change:
    """What the browser should do now: draw these regions again, and act on the `signal` (see `chat.js`)."""

    regions: tuple[Region, ...] = REGIONS
    signal: dict[str, Any] = field(default_factory=dict)
