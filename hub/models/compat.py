"""Every reach past transformers' public names. When a release breaks one, `tests/models/test_compat.py` says which.

Nothing is imported until it is asked for, so any layer may use this module, and a name that has moved breaks only
what needs it.
"""

from collections.abc import Callable
from importlib import import_module
from types import MappingProxyType
from typing import Any

from hub.core.errors import ModelError

INTERNALS = MappingProxyType(
    {
        "Conv1D": "pytorch_utils",
        "DummyLayer": "cache_utils",
        "DynamicLayer": "cache_utils",
        "DynamicSlidingWindowLayer": "cache_utils",
        "GGUF_CONFIG_ARCHS": "integrations.gguf",
        "LANGUAGES": "models.whisper.tokenization_whisper",
        "LinearAttentionLayer": "cache_utils",
        "MODEL_FOR_CAUSAL_LM_MAPPING_NAMES": "models.auto.modeling_auto",
        "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES": "models.auto.modeling_auto",
        "MODEL_FOR_MASKED_LM_MAPPING_NAMES": "models.auto.modeling_auto",
        "ModelOutput": "utils",
        "VIDEO_PROCESSOR_MAPPING_NAMES": "models.auto.video_processing_auto",
        "VideoMetadata": "video_utils",
        "WeightRenaming": "core_model_loading",
        "get_class_from_dynamic_module": "dynamic_module_utils",
        "get_model_conversion_mapping": "conversion_mapping",
        "mark_control_tokens": "utils.chat_template_utils",
        "parse_response": "utils.chat_parsing",
        "rename_source_key": "core_model_loading",
        "render_jinja_template": "utils.chat_template_utils",
        "should_convert_module": "quantizers.quantizers_utils",
    }
)
"""The names that this module offers on transformers' behalf, and the submodule that holds each."""


def __getattr__(name: str) -> Any:
    if name not in INTERNALS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = f"transformers.{INTERNALS[name]}"
    try:
        return getattr(import_module(home), name)
    except (ImportError, AttributeError) as error:
        raise ModelError(
            f"This release of transformers has no {home}.{name}. Upgrade lenshub, or install an earlier transformers."
        ) from error


def takes_dynamic_cache(model: Any) -> bool:
    return bool(model._supports_default_dynamic_cache())


def unsplittable_modules(model: Any) -> list[str]:
    """The classes of the modules that must each stay on one device."""
    return list(model._no_split_modules or ())


def float32_modules(model: Any) -> list[str]:
    """The modules that lose too much in a narrower type."""
    return list(model._keep_in_fp32_modules or ())


def weight_renamer(model: Any) -> Callable[[str], str]:
    """Gives a weight's name in an older checkpoint of this model the form that it has today."""
    kind, rename = __getattr__("WeightRenaming"), __getattr__("rename_source_key")
    renamings = [step for step in __getattr__("get_model_conversion_mapping")(model) if isinstance(step, kind)]
    return lambda name: rename(name, renamings, [])[0]


def expert_gate(experts: Any) -> Callable[[Any], Any]:
    """What a mixture does between an expert's two products."""
    return experts._apply_gate
