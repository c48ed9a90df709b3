"""Saves an architecture's small checkpoint as the Hub would hold it."""

import torch
import transformers as tf

from tests.census.configs import SEEING, shrunk
from tests.census.readers import processor_for, tokenizer_for, with_vocabulary
from tests.census.recipes import RECIPES


def build(architecture, folder):
    settings, sees = shrunk(architecture), architecture in SEEING
    recipe = RECIPES.get(architecture, {})
    reader = processor_for(architecture, settings, recipe) if sees else tokenizer_for(settings)
    config = tf.CONFIG_MAPPING[architecture].from_dict(with_vocabulary(settings, reader))
    if "codes" in recipe:
        image = {"<image>": reader.image_token_id, "<|extra_200|>": 0}
        config.vocabulary_map = image | {recipe["codes"](i): 64 + i for i in range(32)}
    if "slot" in recipe:
        config.image_token_id = reader.tokenizer.convert_tokens_to_ids(recipe["slot"])
    kind = (tf.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING if sees else tf.MODEL_FOR_CAUSAL_LM_MAPPING)[type(config)]
    with torch.device("meta"):
        assert (size := kind(config).num_parameters()) < 2e7, f"{size:,} parameters"
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = kind(config).float()
        for weight in model.parameters():
            _enliven(weight)
    model.save_pretrained(folder)
    reader.save_pretrained(folder)
    return folder


def _enliven(weight):
    """As initialized, gates are shut, norms do nothing, and logits hardly depend on positions, states and pixels."""
    if not weight.is_floating_point() or not weight.numel():
        return
    if weight.ndim > 1 and weight[0].numel() > 1:
        weight.normal_(std=(weight.shape[-1] if weight.ndim < 4 else weight[0].numel()) ** -0.5)
    elif weight.min() == weight.max():
        weight.add_(torch.randn_like(weight), alpha=0.2 * (float(weight.abs().max()) or 1))
