"""Says from an adapter's config alone, and so before any download, why it cannot run. No torch is imported."""

from typing import Any

from hub.core.errors import ModelError

_MERGE = "Merge it into its base with peft's `merge_and_unload()`, save the result, and name that folder."
_SERVE = "Serve it with another engine and use --engine URL, or train a plain LoRA adapter."
_PROMPT_METHODS = ("ADAPTION_PROMPT", "CARTRIDGE", "CPT", "MULTITASK_PROMPT_TUNING", "P_TUNING", "PREFIX_TUNING")
_UNMERGEABLE = (*_PROMPT_METHODS, "PROMPT_TUNING", "POLY", "XLORA")
_VARIANTS = {
    "alora_invocation_tokens": ("is an activated LoRA, which switches on in the middle of a prompt", _SERVE),
    "arrow_config": ("routes between several adapters (Arrow)", _SERVE),
    "layer_replication": ("repeats layers of its base", _MERGE),
    "use_qalora": ("pools its inputs (QA-LoRA)", _SERVE),
    "use_bdlora": ("is block-diagonal (BD-LoRA)", _MERGE),
    "kasa_config": ("changes its base's singular values (KaSA)", _MERGE),
    "monteclora_config": ("samples its weights (MonteCLoRA)", _MERGE),
    "velora_config": ("is a VeLoRA adapter", _MERGE),
}
"""By the setting that switches each on."""
_REWRITING_THE_BASE = ("astra", "corda", "loftq", "lora_ga", "olora", "pissa")
"""Ways to initialize an adapter that take it out of the base's weights."""


def check_adapter(config: dict[str, Any]) -> None:
    """Raise `ModelError`, with the cause and the next step, unless this is a LoRA adapter that we can run."""
    kind, task = config.get("peft_type"), config.get("task_type")
    if not kind and "lora_parameters" in config:
        raise ModelError("This adapter is for MLX. Merge it with `mlx_lm.fuse --dequantize`, and name that folder.")
    if not kind:
        raise ModelError("This adapter was not saved by peft. Merge it into its base with the tool that trained it.")
    if kind != "LORA":
        raise ModelError(
            f"This is a {kind} adapter, and only LoRA runs here. {_SERVE if kind in _UNMERGEABLE else _MERGE}"
        )
    if task in ("SEQ_CLS", "TOKEN_CLS", "QUESTION_ANS", "FEATURE_EXTRACTION"):
        raise ModelError(f"This adapter was trained for {task}, and not to write text. Choose one for CAUSAL_LM.")
    for setting, (trait, advice) in _VARIANTS.items():
        if config.get(setting):
            raise ModelError(f"This adapter {trait}, which cannot run here. {advice}")
    if (start := str(config.get("init_lora_weights")).lower()).startswith(_REWRITING_THE_BASE):
        raise ModelError(f"This adapter fits only a base whose weights its initialization ({start}) rewrote. {_MERGE}")
