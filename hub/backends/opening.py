"""From a model's name and options to a loaded backend."""

from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path
from typing import Protocol

from hub.backends.openvino import needs_openvino, open_openvino
from hub.backends.protocol import Backend
from hub.core.errors import InvalidRequest
from hub.core.events import Progress
from hub.core.options import LoadOptions
from hub.engine.protocol import Runner
from hub.hf import fetch, parse_model
from hub.hf.fetching import described, is_complete
from hub.hf.search import look_up
from hub.models.catalog import default_model
from hub.models.fit import estimate, free_room, require_fit, verdicts
from hub.models.listed import dequantized
from hub.models.needs import Needs

Opening = Generator[Progress, None, Backend]
"""A model on its way into memory. Closing it cancels the download."""


class MemoryBudget(Protocol):
    """The memory that a new model shares with those already loaded."""

    @property
    def reclaimable_bytes(self) -> int:
        """What unloading every idle model would give back."""

    def make(self, needed_bytes: int) -> None:
        """Unload idle models until that much more fits the budget."""

    def unload_idlest(self) -> bool:
        """Unload the least recently used idle model, if there is one."""


OpenBackend = Callable[[str, LoadOptions, Runner, MemoryBudget], Opening]


def default_models(options: LoadOptions) -> tuple[str, ...]:
    """What to offer when no model is named: all that a remote engine has, or else one that suits this machine."""
    if options.is_remote:
        from hub.backends.remote import remote_models

        return tuple(remote_models(options.engine))
    return (default_model(options.device),)


def open_backend(name: str, options: LoadOptions, runner: Runner, room: MemoryBudget) -> Opening:
    """Check, fetch and load a model with the engine that `options` names."""
    if options.engine == "openvino" or (options.engine == "auto" and needs_openvino(name, options)):
        return (yield from open_openvino(name, options, room.make))
    if options.engine in ("auto", "transformers"):
        return (yield from _open_transformers(name, options, runner, room))
    if options.engine == "llama.cpp":
        from hub.backends.llama_cpp import open_llama_cpp

        return (yield from open_llama_cpp(name, options, room.make))
    if options.is_remote:
        from hub.backends.remote import open_remote

        return open_remote(name, options)
    raise InvalidRequest(f"--engine takes auto, transformers, openvino, llama.cpp or a URL; not {options.engine!r}.")


def _open_transformers(name: str, options: LoadOptions, runner: Runner, room: MemoryBudget) -> Opening:
    """Whatever imports or runs torch goes through the runner, so that one thread does it all."""
    ref = parse_model(name)
    if not is_complete(ref):
        snapshot = described(ref, remote_code=options.trust_remote_code)
        if not snapshot.is_gguf:
            runner.call(partial(_check_fit, name, snapshot.folder, options, room))
        elif needs := runner.call(partial(dequantized, look_up(ref), options)):  # Its config is inside the file.
            require_fit(name, needs, options.quant, runner.call(partial(free_room, options, room.reclaimable_bytes)))
    path = yield from fetch(ref, remote_code=options.trust_remote_code)
    yield Progress("load")
    runner.call(partial(_make_room, name, path, options, room))
    from hub.backends.transformers import TransformersBackend
    from hub.models.loading import load_model

    return TransformersBackend(name, partial(load_model, path, options), options, runner)


def _check_fit(name: str, path: Path, options: LoadOptions, room: MemoryBudget) -> Needs:
    """Refuse a model that cannot run, or that would not fit even with every idle one unloaded."""
    needs = estimate(path, options)
    require_fit(name, needs, options.quant, free_room(options, room.reclaimable_bytes))
    return needs


def _make_room(name: str, path: Path, options: LoadOptions, room: MemoryBudget) -> None:
    """The budget knows nothing of GPUs or of other programs, so idle models also leave while memory is short."""
    needs = _check_fit(name, path, options, room)
    room.make(needs.loaded_bytes[options.quant])
    while verdicts(needs, free_room(options))[options.quant].outcome != "fits" and room.unload_idlest():
        pass
