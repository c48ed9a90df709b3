"""How one running app is set up. Nothing here changes while it runs."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from hub.core.messages import Detail
from hub.core.options import LoadOptions
from hub.core.request import Sampling


@dataclass(frozen=True)
class Login:
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Example:
    """A message that an empty chat offers to send in one click.

    Attributes:
        answer: One that was made beforehand, and is shown in place of a new one.
        model: The one that wrote `answer`, if one did.
    """

    prompt: str
    files: tuple[Path, ...] = ()
    answer: str = ""
    model: str = ""


@dataclass(frozen=True)
class DemoLink:
    label: str
    url: str


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What a demo answers with where a request is silent. The fields are a `Request`'s, but for a clip's `frames`."""

    sampling: Sampling = field(default_factory=Sampling)
    detail: Detail = "auto"
    processor_kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    thinking: bool | None = None
    thinking_budget: int | None = None
    frames: int | None = None


@dataclass(frozen=True, kw_only=True)
class QueueLimits:
    """What the scheduler takes on, from everyone together.

    Attributes:
        active: Requests that advance in turn.
        waiting: Requests in line behind them.
        memory_bytes: What the active ones may hold together; `None` suits the machine.
    """

    active: int = 8
    waiting: int = 32
    memory_bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class VisitorLimits:
    """What one visitor may ask for. The owner has no such limits.

    Attributes:
        media: Pictures and clips in one conversation.
        frames: Frames taken from one clip, and scenes in its timeline.
        sound_minutes: Of one file, to be transcribed.
    """

    at_once: int = 2
    per_minute: int = 20
    answer_tokens: int = 1024
    media: int = 8
    frames: int = 32
    sound_minutes: int = 10
    upload_bytes: int = 50_000_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The flags of `lenshub serve`, over its demo file.

    Attributes:
        models: The models that the owner named. The first loads at start.
        advice: What the owner's page says beside a model that was chosen for them, by its name.
        ocr_model: What the OCR tab begins with, if that is not the first of the models.
        layout_model: What cuts pages into elements, or `none`. Empty leaves it to the model that reads them.
        speech_model: The Whisper that transcribes sound, or `none`. Empty is one that suits the machine.
        speech_device: Where that runs, if not where the models do.
        port: `None` takes the first free port from 7860, and 0 any free port.
        proxied: A proxy of the owner's brings strangers to the loopback address.
        auth: Who may log in. The first is the owner.
        owner: The login that is the owner's instead. Where people sign in, that is otherwise the Space's author.
        root_path: The prefix under which a proxy serves the app.
        space_id: The Hugging Face Space that this runs on.
        resident_bytes: What loaded models may take together; `None` suits the machine.
        keep_uploads_minutes: How long an uploaded file stays on disk.
        demo: A demo file set the app up, so its owner too gets the tabs that visitors get.
        color: The page's accent: one of gradio's palettes, or a CSS colour.
        theme: A gradio theme: a built-in one's name, or a Space's on the Hub.
        thumbnail: The picture of a shared link, and of a Space's card.
        short_description: The line under that picture. Empty takes it from `description`.
        tabs: Those that visitors get, in order. Empty is all that suit the models.
        system_prompt: What a new chat starts with.
        locked: The settings that no request can change from `defaults`, by their names in a demo file.
        cache_examples: An export computes the answers to the examples.
        examples: What an empty chat offers, in place of the built-in examples.
        feedback: Visitors may rate answers and vote in a blind Compare.
        feedback_dataset: The private dataset on the Hub that also gets the feedback.
        sign_in: On a Space, visitors sign in with Hugging Face.
    """

    models: tuple[str, ...] = ()
    advice: Mapping[str, str] = field(default_factory=dict, hash=False)
    ocr_model: str = ""
    layout_model: str = ""
    speech_model: str = ""
    speech_device: str = ""
    options: LoadOptions = field(default_factory=LoadOptions)
    host: str = "127.0.0.1"
    port: int | None = None
    share: bool = False
    proxied: bool = False
    auth: tuple[Login, ...] = ()
    owner: str = ""
    api_key: str | None = field(default=None, repr=False)
    root_path: str = ""
    space_id: str | None = None
    data_dir: Path = field(default_factory=lambda: user_data_path("lenshub", appauthor=False))
    resident_bytes: int | None = None
    queue: QueueLimits = QueueLimits()
    visitor: VisitorLimits = VisitorLimits()
    keep_uploads_minutes: int = 60
    demo: bool = False
    title: str = "lenshub"
    description: str = ""
    short_description: str = ""
    logo: Path | None = None
    thumbnail: Path | None = None
    emoji: str = ""
    color: str = ""
    theme: str = ""
    links: tuple[DemoLink, ...] = ()
    tabs: tuple[str, ...] = ()
    system_prompt: str = ""
    defaults: Defaults = field(default_factory=Defaults)
    locked: frozenset[str] = frozenset()
    examples: tuple[Example, ...] = ()
    cache_examples: bool = False
    feedback: bool = False
    feedback_dataset: str = ""
    sign_in: bool = False

    @property
    def signs_in(self) -> bool:
        """Only a Space can ask Hugging Face who somebody is, and passwords leave no need to."""
        return self.sign_in and self.space_id is not None and not self.auth

    @property
    def public(self) -> bool:
        """Strangers can reach the app, so everyone is a visitor until shown to be the owner."""
        return self.share or self.proxied or self.space_id is not None or not is_loopback(self.host)


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
