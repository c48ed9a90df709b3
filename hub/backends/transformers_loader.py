"""From a name to a transformers model in memory. Importing it needs no torch."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hub.backends.protocol import BackendHost, BackendLoader, Opening
from hub.backends.shared_weights import SharedWeights
from hub.backends.unused_flags import unused_flag_notices
from hub.core.events import Progress
from hub.core.options import LoadOptions
from hub.hf import fetch, parse_model
from hub.hf.adapters import Adapter, find_adapter
from hub.hf.fetching import Fetching, described, is_complete
from hub.hf.revisions import files_stamp
from hub.hf.search import look_up
from hub.models.adapters.support import check_adapter
from hub.models.fit import estimate, free_room, require_fit, verdicts
from hub.models.gpus import unusable_gpus
from hub.models.libraries import version_notices
from hub.models.listed import dequantized

if TYPE_CHECKING:
    from hub.models.adapters.reading import Tuning
    from hub.models.loaded import LoadedModel


def open_transformers(name: str, options: LoadOptions, host: BackendHost) -> Opening:
    """Whatever imports or runs torch goes through the runner, so that one thread does it all."""
    runner, load_draft, draft_bytes = host.runner, None, 0
    if options.draft_model:
        smaller = replace(options, text_only=True)
        draft = yield from _fetch_if_it_fits(options.draft_model, smaller, host)
        draft_bytes = runner.call(partial(estimate, draft, smaller)).loaded_bytes[options.quant]
        load_draft = partial(_load, draft, smaller)
    tuning = None
    if adapter := find_adapter(parse_model(name), remote_code=options.trust_remote_code):
        tuning = yield from _fetch_adapter(adapter, options, host)
    with adapter.about_base() if adapter else nullcontext():
        path = yield from _fetch_if_it_fits(adapter.base.exact_name if adapter else name, options, host)
    yield Progress("load")
    shared = host.share((path.resolve(), files_stamp(path), options))
    runner.call(partial(_make_room, name, path, options, host, shared, draft_bytes + (tuning.nbytes if tuning else 0)))
    from hub.backends.transformers import TransformersBackend

    return TransformersBackend(name, partial(_load_shared, path, options, shared, tuning), options, runner, load_draft)


LOADER = BackendLoader(open_transformers)


def _fetch_adapter(adapter: Adapter, options: LoadOptions, host: BackendHost) -> Fetching["Tuning"]:
    """It is held against its base's config before that model's weights move."""
    check_adapter(adapter.config)
    base = adapter.base_files(remote_code=options.trust_remote_code)
    folder = yield from fetch(adapter.ref, remote_code=options.trust_remote_code)

    def read() -> "Tuning":
        from hub.models.adapters.reading import read_tuning

        return read_tuning(replace(adapter, folder=folder), base, options)

    return host.runner.call(read)


def _fetch_if_it_fits(name: str, options: LoadOptions, host: BackendHost) -> Fetching[Path]:
    ref, runner = parse_model(name), host.runner
    if not is_complete(ref):
        snapshot = described(ref, remote_code=options.trust_remote_code)
        if not snapshot.is_gguf:
            runner.call(partial(_check_fit, name, snapshot.folder, options, host))
        elif needs := runner.call(partial(dequantized, look_up(ref), options)):  # Its config is inside the file.
            require_fit(name, needs, options.quant, runner.call(partial(free_room, options, host.idle_bytes())))
    return (yield from fetch(ref, remote_code=options.trust_remote_code))


def _check_fit(name: str, path: Path, options: LoadOptions, host: BackendHost) -> None:
    """Refuse a model that cannot run, or that would not fit even with every idle one unloaded."""
    require_fit(name, estimate(path, options), options.quant, free_room(options, host.idle_bytes()))


def _make_room(
    name: str, path: Path, options: LoadOptions, host: BackendHost, shared: SharedWeights, own_bytes: int
) -> None:
    """The budget knows nothing of other programs, so idle models also leave while memory is short."""
    needs = estimate(path, options)
    shared.nbytes = shared.nbytes or needs.loaded_bytes[options.quant]
    needs = needs.plus(own_bytes - (needs.loaded_bytes[options.quant] if shared.loaded else 0))
    require_fit(name, needs, options.quant, free_room(options, host.idle_bytes()))
    host.make_room(shared.nbytes + own_bytes)
    while verdicts(needs, free_room(options))[options.quant].outcome != "fits" and host.unload_idlest():
        pass


def _load_shared(path: Path, options: LoadOptions, shared: SharedWeights, tuning: "Tuning | None") -> "LoadedModel":
    """A whole model that nothing else runs on is used as it is. Any other is a twin of the one in memory."""
    from hub.engine.compute_path import shareable
    from hub.models.devices import made_current

    if shared.loaded is None:
        shared.loaded = _load(path, options)
        shared.nbytes = sum(size for device, size in shared.loaded.placement.items() if device != "disk")
        if tuning is None:
            return shared.loaded
    twin = shareable(shared.loaded, fused=options.fused)
    if tuning is None:
        return twin
    from hub.models.adapters.loading import load_adapter  # It imports peft.

    with made_current(options.device):
        return load_adapter(tuning, twin, options)


def _load(path: Path, options: LoadOptions) -> "LoadedModel":
    """The model, with what there is to say of the machine that it runs on."""
    from hub.models.devices import made_current
    from hub.models.loading import load_model

    with made_current(options.device):
        loaded = load_model(path, options)
    unused = unused_flag_notices("transformers", options, *(name for name in vars(options) if "npu" not in name))
    return replace(loaded, notices=(*unusable_gpus(options.device), *loaded.notices, *unused, *version_notices()))
