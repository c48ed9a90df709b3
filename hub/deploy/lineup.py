"""The models of a Space, checked against its hardware before anything is written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from types import MappingProxyType

from hub.core.errors import InvalidRequest, ModelError, OutOfMemory
from hub.core.options import LoadOptions, Quant
from hub.core.units import format_bytes
from hub.deploy.presets import Hardware
from hub.hf import ModelRef, parse_model
from hub.hf.adapters import BASE_FIELD, Adapter, find_adapter, listing_of
from hub.hf.fetching import described
from hub.hf.selection import ADAPTER_CONFIG, model_files
from hub.models.fit import PRECISION_NAMES, USABLE_SHARE
from hub.models.needs import Needs
from hub.models.support import check_speech_model
from hub.service.model_report import ModelReport, judge, survey

USUAL_SPEECH_MODELS = MappingProxyType({"cpu": "openai/whisper-base", "gpu": "openai/whisper-small"})
"""By where it runs. Their files are known, so an export does not have to look them up."""
_WHISPER_FILES = (
    *(
        "added_tokens.json",
        "config.json",
        "generation_config.json",
        "merges.txt",
        "model.safetensors",
        "normalizer.json",
    ),
    *("preprocessor_config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json", "vocab.json"),
)


@dataclass(frozen=True)
class SpaceModel:
    """`restricted` is gated or private: the Space needs a token for it, and cannot fetch it while it builds.

    An adapter has a `base`, which its `needs` count.
    """

    ref: ModelRef
    restricted: bool
    commit: str
    files: tuple[str, ...]
    needs: Needs | None = None
    base: SpaceModel | None = None


def line_up(
    names: Sequence[str], hardware: Hardware, quant: Quant, *, local_adapters: bool = False
) -> list[SpaceModel]:
    """Refuses a model that a Space cannot fetch or run, and any that its hardware cannot hold."""
    refs = list(dict.fromkeys(map(parse_model, names)))
    for ref in refs:
        if not (ref.is_local and find_adapter(ref)):
            _require_on_hub(ref)
        elif not local_adapters:
            raise InvalidRequest(
                f"A Space cannot reach the adapter {ref}. `lenshub space push --upload-adapters` uploads it to a "
                "private repository of yours."
            )
    models = [_inspect(ref) for ref in refs]
    for group in [models] if hardware.all_loaded else [[model] for model in models]:
        _require_fit(group, hardware, quant)
    return models


def with_bases(models: Sequence[SpaceModel]) -> list[SpaceModel]:
    """All that a Space downloads for these models, once each."""
    return list({model.ref: model for model in (*models, *(other.base for other in models if other.base))}.values())


def speech_models(name: str) -> list[SpaceModel]:
    """The one that a Space preloads, since no visitor can start a download. It has none for `none`."""
    if name == "none":
        return []
    _require_on_hub(ref := parse_model(name))
    if name in USUAL_SPEECH_MODELS.values():
        return [SpaceModel(ref, restricted=False, commit="", files=_WHISPER_FILES)]
    snapshot = described(ref)
    check_speech_model(name, snapshot.folder)
    return [SpaceModel(ref, _is_restricted(survey(name, LoadOptions())), snapshot.commit, tuple(model_files(snapshot)))]


def _require_on_hub(ref: ModelRef) -> None:
    if ref.is_local:
        raise InvalidRequest(f"A Space cannot reach {ref}. Upload that model to the Hub, and name it from there.")


def _is_restricted(found: ModelReport) -> bool:
    return bool(found.listing and (found.listing.gated or found.listing.private))


def _inspect(ref: ModelRef) -> SpaceModel:
    options = LoadOptions(device="cpu", dtype="bfloat16")  # Whatever this machine is, a Space loads 16 bits.
    found = survey(ref.exact_name, options)
    if found.format == "openvino":
        raise ModelError(f"{ref} is an OpenVINO model, and a Space runs transformers. Name the original model.")
    snapshot = listing_of(found.ref)
    files = model_files(snapshot)
    found = judge(found, options)
    if found.needs is None:
        raise ModelError(f"{ref}: {found.problem or 'The Hub does not say how large it is. Download it first.'}")
    base = _inspect_base(found.adapter) if found.adapter else None
    return SpaceModel(found.ref, _is_restricted(found), snapshot.commit, tuple(files), found.needs, base)


def _inspect_base(adapter: Adapter) -> SpaceModel:
    if adapter.base.is_local:
        raise InvalidRequest(
            f"A Space cannot reach {adapter.base}, the base of {adapter.ref}. Upload that model to the Hub, and set "
            f"{BASE_FIELD} in the adapter's {ADAPTER_CONFIG} to its name there."
        )
    return _inspect(adapter.base)


def _bytes_needed(models: list[SpaceModel], quant: Quant) -> int:
    """A base and its adapters share its weights. Each has a cache of its own."""

    def weights(model: SpaceModel | None) -> int:
        return model.needs.loaded_bytes[quant] if model and model.needs else 0

    caches = sum(model.needs.cache_bytes for model in models if model.needs)
    return caches + sum(weights(model) - weights(model.base) for model in with_bases(models))


def _require_fit(models: list[SpaceModel], hardware: Hardware, quant: Quant) -> None:
    """Offload does not count: it is too slow for a page that strangers share."""
    usable = hardware.memory_bytes * USABLE_SHARE
    needed = {precision: _bytes_needed(models, precision) for precision in PRECISION_NAMES}
    if needed[quant] <= usable:
        return
    fitting = next((precision for precision in needed if needed[precision] <= usable), None)
    advice = f"Use --quant {fitting}" if fitting else "Choose fewer or smaller models"
    subject = " and ".join(str(model.ref) for model in models) + (" needs" if len(models) == 1 else " together need")
    raise OutOfMemory(
        f"{subject} {format_bytes(needed[quant])}, which does not fit the {format_bytes(usable)} that "
        f"{hardware.flavor} has for models. {advice}, or larger --hardware."
    )
