"""Which tabs make sense for some models."""

from collections.abc import Sequence
from contextlib import suppress

from hub.core.errors import LenshubError
from hub.core.settings import Settings
from hub.demos.keys import TABS
from hub.hf import parse_model, snapshots
from hub.models.support import read_config
from hub.service.status import ModelStatus

_SIGNS_OF_SIGHT = ("vision", "visual", "image", "img")


def tabs_for(demo: Settings, models: Sequence[ModelStatus]) -> tuple[str, ...]:
    """Those that the demo names, or else those that suit the models. Nothing is loaded or downloaded."""
    if demo.tabs:
        return demo.tabs
    seeing = [model.info for model in models if _may_see(model)]
    watching = any(info is None or not info.ocr_prompts for info in seeing)
    suits = {
        "ocr": bool(seeing),
        "video": watching,
        "live": watching,
        # With one model these are for studying it, and not for showing it.
        "compare": len(models) > 1 or not demo.demo,
        "tokenizer": not demo.demo,
    }
    return tuple(tab for tab in TABS if suits.get(tab, True))


def _may_see(model: ModelStatus) -> bool:
    """Before it is loaded, only a config on the disk that has no word of pictures says that it cannot."""
    if model.info or model.spec.options.text_only:
        return bool(model.info and model.info.vision)
    with suppress(LenshubError):  # Loading it will say what is wrong.
        ref = parse_model(model.spec.name)
        snapshot = None if ref.is_local else snapshots.on_disk(ref)
        if not ref.is_gguf and (folder := snapshot.folder if snapshot else ref.path):
            return any(sign in key for key in read_config(folder) for sign in _SIGNS_OF_SIGHT)
    return True
