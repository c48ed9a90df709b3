"""What the census in `tests/census` found of transformers' architectures, by `model_type`. The rest need nothing."""

from transformers import PreTrainedConfig, PreTrainedModel

from hub.models import compat
from hub.models.libraries import version_notices

UNCOUNTED = frozenset({"fast_vlm", "gemma3n", "inkling_mm_model", "perception_lm"})
"""The census cannot build these without packages that lenshub does not install."""

WHOLE_PROMPTS = frozenset({"paligemma", "recurrent_gemma", "unlimited_ocr", "zamba", "zamba2"})
"""Models that read later pieces of a prompt otherwise than one pass would."""

UNBATCHED = frozenset({"dory", "llama4_text"})
"""Language models that padding upsets, though not in the few tokens that the check at load tries."""

WHOLE_PICTURES = frozenset(
    {"glm5_next", "granite4_vision", "minimax_m3_vl", "molmo2", "nemotron_h_omni", "ovis2_5", "video_llama_3"}
)
"""Models that take features which cannot be cut and joined, or whose pictures look at later ones."""


def in_census(model: PreTrainedModel) -> bool:
    """Whether this very code was held to stock `generate`. A repository's own was not, nor another release's."""
    family = model.config.model_type
    listed = family in compat.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES | compat.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    # The census meets these only as halves of a model that it refuses.
    half = type(model.config).is_encoder_decoder
    theirs = all(type(module).__module__.split(".")[0] != "transformers_modules" for module in model.modules())
    return listed and theirs and not half and family not in UNCOUNTED and not any(version_notices())


def needs_whole_prompts(config: PreTrainedConfig) -> bool:
    # In this mode Dory's earlier loops see the tokens of their own pass otherwise than cached ones.
    return config.model_type in WHOLE_PROMPTS or getattr(config, "recurrent_kv_cache_mode", None) == "last_loop"
