"""A Space's README: what the Hub builds it by, and shows of it in a list."""

import colorsys
import math
import re
from collections.abc import Sequence

from huggingface_hub import SpaceCardData, constants
from PIL import ImageColor

from hub.core.settings import Settings
from hub.demos.bundle import BRANDING
from hub.deploy.lineup import SpaceModel
from hub.deploy.presets import Hardware, filled
from hub.models.libraries import tested_versions
from hub.ui.palette import shades
from hub.ui.unfolding import short_description

THUMBNAIL = f"{BRANDING}/card/thumbnail.png"

_PYTHON_VERSION = "3.12"
_MODEL_THUMBNAILS = "https://cdn-thumbnails.huggingface.co/social-thumbnails/models"
_HUES = {"red": 0, "yellow": 40, "green": 140, "blue": 215, "indigo": 243, "purple": 272, "pink": 325}
"""The colours that the Hub knows beside gray, in degrees."""


def card(
    demo: Settings, hardware: Hardware, models: Sequence[SpaceModel], speech: Sequence[SpaceModel], repo: str
) -> str:
    """A thumbnail is a whole address, so without the Space's name `repo` it is the Hub's picture of the first model."""
    repos = list(dict.fromkeys(model.ref.repo for model in models))
    sees = any(model.needs and model.needs.vision for model in models)
    color = _nearest_color(demo.color)
    own_picture = f"https://huggingface.co/spaces/{repo}/resolve/main/{THUMBNAIL}"
    data = SpaceCardData(
        title=demo.title,
        emoji=demo.emoji or ("👁️" if sees else "💬"),
        colorFrom=color,
        colorTo=color,
        sdk="gradio",
        sdk_version=tested_versions()["gradio"],
        python_version=_PYTHON_VERSION,
        app_file="app.py",
        suggested_hardware=hardware.flavor,
        short_description=short_description(demo) or _named_after(repos[0]),
        thumbnail=own_picture if repo else f"{_MODEL_THUMBNAILS}/{repos[0]}.png",
        models=repos,
        preload_from_hub=[line for model in (*models, *speech) if (line := _preload(model))] or None,
        hf_oauth=demo.sign_in or None,
        tags=["lenshub"],
    )
    links = " · ".join(f"[{_literal(link.label)}](<{link.url.replace('>', '%3E')}>)" for link in demo.links)
    body = filled(
        "card.md",
        title=_literal(demo.title),
        description="\n\n".join(filter(None, (demo.description.strip(), links))),
        models=", ".join(f"[{name}](https://huggingface.co/{name})" for name in repos),
    )
    return f"---\n{data.to_yaml()}\n---\n\n{body}"


def _nearest_color(color: str) -> str:
    hue, saturation, _ = colorsys.rgb_to_hsv(*ImageColor.getrgb(shades(color)[600])[:3])
    return (
        "gray" if saturation < 0.35 else min(_HUES, key=lambda name: abs(math.remainder(360 * hue - _HUES[name], 360)))
    )


def _named_after(model: str) -> str:
    return short_description(Settings(description=_literal(f"Chat with {model.rpartition('/')[2]}")))


def _literal(text: str) -> str:
    """As one line of Markdown that shows this very text."""
    return re.sub(r"[\\`*_\[\]<>#$]", r"\\\g<0>", " ".join(text.split()))


def _preload(model: SpaceModel) -> str | None:
    """The field parts its values by spaces and commas. What is not preloaded is downloaded at the start."""
    if model.restricted or any(re.search(r"[\s,]", file) for file in model.files):
        return None
    pin = "" if model.ref.revision == constants.DEFAULT_REVISION else f" {model.commit}"
    return f"{model.ref.repo} {','.join(model.files)}{pin}"
