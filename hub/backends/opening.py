"""From a model's name and options to a loaded backend."""

from collections.abc import Callable, Generator
from typing import Protocol

from hub.backends.protocol import Backend
from hub.engine.protocol import Runner
from hub.errors import InvalidRequest
from hub.events import Progress
from hub.options import LoadOptions

Opening = Generator[Progress, None, Backend]
"""A model on its way into memory. Closing it cancels the download."""


class Room(Protocol):
    """The memory that a new model shares with those already loaded."""

    @property
    def reclaimable_bytes(self) -> int:
        """What unloading every idle model would give back."""

    def make(self, needed_bytes: int) -> None:
        """Unload idle models until that much more fits."""


OpenBackend = Callable[[str, LoadOptions, Runner, Room], Opening]


def default_models(options: LoadOptions) -> tuple[str, ...]:
    """What to offer when no model is named: all that a remote engine has, or else one that suits this machine."""
    if options.is_remote:
        from hub.backends.remote import remote_models

        return tuple(remote_models(options.engine))
    from hub.models.catalog import default_model

    return (default_model(),)


def open_backend(name: str, options: LoadOptions, runner: Runner, room: Room) -> Opening:
    """Check, fetch and load a model with the engine that `options` names."""
    if options.engine in ("auto", "transformers"):
        return (yield from _open_transformers(name, options, runner, room))
    if options.engine == "llama.cpp":
        from hub.backends.llama_cpp import open_llama_cpp

        return (yield from open_llama_cpp(name, options, room.make))
    if options.is_remote:
        from hub.backends.remote import open_remote

        return open_remote(name, options)
    raise InvalidRequest(f"--engine takes auto, transformers, openvino, llama.cpp or a URL; not {options.engine!r}.")


def _open_transformers(name: str, options: LoadOptions, runner: Runner, room: Room) -> Opening:
    from hub.store import fetch, parse_model

    path = yield from fetch(parse_model(name))
    yield Progress("load")
    from hub.backends.transformers import TransformersBackend
    from hub.models.loading import load_model

    return TransformersBackend(name, lambda: load_model(path, options), options, runner)
