"""How the service names a model, and what it reports."""

from dataclasses import dataclass, field
from typing import Literal

from hub.core.events import Progress
from hub.core.info import ModelInfo
from hub.core.options import LoadOptions

State = Literal["unloaded", "loading", "ready", "failed"]
Task = Literal["chat", "layout", "speech"]
"""Only a model for chat is ever listed or chosen. The others work for one."""


@dataclass(frozen=True)
class ModelSpec:
    """A model and how to load it. Equal specs share one copy in memory."""

    name: str
    options: LoadOptions = field(default_factory=LoadOptions)
    task: Task = "chat"


@dataclass(frozen=True)
class ModelStatus:
    """A snapshot: `progress` is set while it loads, `info` once it is ready, and `error` if it failed."""

    spec: ModelSpec
    state: State = "unloaded"
    progress: Progress | None = None
    info: ModelInfo | None = None
    error: str = ""
    in_use: bool = False


@dataclass(frozen=True)
class Status:
    """The whole app at a glance. It is `ready` when nothing is loading or compiling."""

    ready: bool
    active: int
    waiting: int
