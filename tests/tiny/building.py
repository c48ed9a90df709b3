"""Fills a family's model with random weights and saves it as the Hub would hold it."""

import json
from pathlib import Path

import torch
import transformers as tf

from tests.tiny import VISION_FAMILIES, text, vision


def build(family: str, folder: Path) -> None:
    folder.mkdir()
    if family in VISION_FAMILIES:
        config, reader = getattr(vision, family)(folder)
        auto_class = tf.AutoModelForImageTextToText
    else:
        config, reader = getattr(text, family)()
        auto_class = tf.AutoModelForCausalLM
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = auto_class.from_config(config)
        _disturb_constants(model)
    model.save_pretrained(folder)
    reader.save_pretrained(folder)
    if family == "minicpm":
        (folder / "config.json").write_text(json.dumps(text.as_openbmb_ships(config)))


def _disturb_constants(model: torch.nn.Module) -> None:
    """Norms start at one and biases at zero, where code that skips them would go unnoticed."""
    for weight in model.parameters():
        if weight.min() == weight.max():
            weight.add_(torch.randn_like(weight), alpha=0.2)
