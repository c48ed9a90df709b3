"""From a name to a transformers model in memory. Importing it needs no torch."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hub.backends.protocol import BackendHost, BackendLoader, Opening
from hub.backends.unused_flags import unused_flag_notices
from hub.core.events import Progress
from hub.core.options import LoadOptions
from hub.hf import fetch, parse_model
from hub.hf.fetching import Fetching, described, is_complete
from hub.hf.search import look_up
from hub.models.fit import estimate, free_room, require_fit, verdicts
from hub.models.gpus import unusable_gpus
from hub.models.libraries import version_notices
from hub.models.listed import dequantized
from hub.models.needs import Needs

if TYPE_CHECKING:
    from hub.models.loaded import LoadedModel


def open_transformers(name: str, options: LoadOptions, host: BackendHost) -> Opening:
    """Whatever imports or runs torch goes through the runner, so that one thread does it all."""
    runner, load_draft, draft_bytes = host.runner, None, 0
    if options.draft_model:
        smaller = replace(options, text_only=True)
        draft = yield from _fetch_if_it_fits(options.draft_model, smaller, host)
        draft_bytes = runner.call(partial(estimate, draft, smaller)).loaded_bytes[options.quant]
        load_draft = partial(_load, draft, smaller)
    path = yield from _fetch_if_it_fits(name, options, host)
    yield Progress("load")
    runner.call(partial(_make_room, name, path, options, host, draft_bytes))
    from hub.backends.transformers import TransformersBackend

    return TransformersBackend(name, partial(_load, path, options), options, runner, load_draft)


LOADER = BackendLoader(open_transformers)


def _fetch_if_it_fits(name: str, options: LoadOptions, host: BackendHost) -> Fetching[Path]:
    ref, runner = parse_model(name), host.runner
    if not is_complete(ref):
        snapshot = described(ref, remote_code=options.trust_remote_code)
        if not snapshot.is_gguf:
            runner.call(partial(_check_fit, name, snapshot.folder, options, host))
        elif needs := runner.call(partial(dequantized, look_up(ref), options)):  # Its config is inside the file.
            require_fit(name, needs, options.quant, runner.call(partial(free_room, options, host.idle_bytes())))
    return (yield from fetch(ref, remote_code=options.trust_remote_code))


def _check_fit(name: str, path: Path, options: LoadOptions, host: BackendHost, draft_bytes: int = 0) -> Needs:
    """Refuse a model that cannot run, or that would not fit even with every idle one unloaded."""
    needs = estimate(path, options)
    needs = replace(needs, loaded_bytes={quant: size + draft_bytes for quant, size in needs.loaded_bytes.items()})
    require_fit(name, needs, options.quant, free_room(options, host.idle_bytes()))
    return needs


def _make_room(name: str, path: Path, options: LoadOptions, host: BackendHost, draft_bytes: int) -> None:
    """The budget knows nothing of other programs, so idle models also leave while memory is short."""
    needs = _check_fit(name, path, options, host, draft_bytes)
    host.make_room(needs.loaded_bytes[options.quant])
    while verdicts(needs, free_room(options))[options.quant].outcome != "fits" and host.unload_idlest():
        pass


def _load(path: Path, options: LoadOptions) -> "LoadedModel":
    """The model, with what there is to say of the machine that it runs on."""
    from hub.models.devices import made_current
    from hub.models.loading import load_model

    with made_current(options.device):
        loaded = load_model(path, options)
    unused = unused_flag_notices("transformers", options, *(name for name in vars(options) if "npu" not in name))
    return replace(loaded, notices=(*unusable_gpus(options.device), *loaded.notices, *unused, *version_notices()))
