"""Says from the config files alone, and so before the download, why a model cannot run."""

import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hub.core.errors import ModelError
from hub.core.options import LoadOptions
from hub.models.gpus import gpu_names

Json = dict[str, Any]

# By `quant_method`: the format's name, the module that reads it, and the package that holds that module.
_READERS = {
    "awq": ("AWQ", "gptqmodel", "gptqmodel"),
    "gptq": ("GPTQ", "gptqmodel", "gptqmodel optimum"),
    "compressed-tensors": ("compressed-tensors", "compressed_tensors", "compressed-tensors"),
    "auto-round": ("AutoRound", "auto_round", "auto-round"),
    "hqq": ("HQQ", "hqq", "hqq"),
    "torchao": ("torchao", "torchao", "torchao"),
}
UNPACKED = {"fp8": "FP8", "mxfp8": "MXFP8", "mxfp4": "MXFP4"}
"""By `quant_method`, the formats that become floats as they load. Packed, they would need kernels from the Hub."""
_USE_THE_ORIGINAL = "choose the original model, with --quant 4bit if memory is short"
_CANNOT_RUN = {
    "keeps its state in a form of its own, which is not supported": (
        *("blt", "cpmant", "minimax", "openai-gpt", "reformer", "rwkv", "xlnet", "xlstm"),
    ),
    "is prompted and decoded by code of its own, which is not supported": (
        *("blip", "blip-2", "got_ocr2", "idefics", "instructblip", "instructblipvideo", "kosmos-2", "kosmos-2.5"),
        *("molmo3", "pp_chart2table"),
    ),
    "talks in sound": ("moshi",),
    "reads proteins": ("evolla",),
    "only drafts tokens for a Gemma 4": ("gemma4_assistant", "gemma4_unified_assistant"),
    "only rates pictures": ("shieldgemma2",),
    "steers a robot": ("pi0", "pi05"),
    "writes by diffusion, and not a token at a time": ("diffusion_gemma",),
}
_GENERATIVE = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
REMOTE_CLASSES = ("AutoModelForImageTextToText", "AutoModelForCausalLM")


def check_supported(folder: Path, options: LoadOptions) -> None:
    """Raise `ModelError`, with the cause and the next step, unless transformers can chat with this checkpoint."""
    config = read_config(folder)
    _check_quantization(config)
    _check_architecture(config, options.trust_remote_code)


def is_speech_model(folder: Path) -> bool:
    return read_config(folder).get("model_type") == "whisper"


def check_speech_model(name: str, folder: Path) -> None:
    if not is_speech_model(folder):
        raise ModelError(f"{name} is not a Whisper model. Give --speech-model one such as openai/whisper-base.")


def read_config(folder: Path) -> Json:
    if (folder / "config.json").is_file():
        return _read_json(folder / "config.json")
    if (folder / "adapter_config.json").is_file():
        raise ModelError("This is an adapter, which can only be chatted with. Choose a whole model here.")
    if saved := sorted(file.parent.name for file in folder.glob("*/adapter_config.json")):
        raise ModelError(f"This folder holds no model itself. Name one of the adapters in it: {', '.join(saved[:8])}.")
    raise ModelError("This model has no config.json, so it is not in transformers' format. Choose one that is.")


def has_chat_template(folder: Path) -> bool:
    holders = (folder / name for name in ("chat_template.json", "processor_config.json", "tokenizer_config.json"))
    return (folder / "chat_template.jinja").is_file() or any(
        _read_json(file).get("chat_template") for file in holders if file.is_file()
    )


def stored_quantization(config: Json) -> Json:
    """How the checkpoint's weights are already quantized; empty if they are not."""
    stored = config.get("quantization_config") or (config.get("text_config") or {}).get("quantization_config") or {}
    if stored.get("load_in_4bit") or stored.get("load_in_8bit"):
        return stored | {"quant_method": "bitsandbytes", "bits": 4 if stored.get("load_in_4bit") else 8}
    return stored


def missing_package(error: ImportError) -> ModelError:
    """transformers names the command in its message, and a bare import only the module."""
    told = re.search(r"pip install ([\w .\[\]-]+)`", str(error))
    if packages := told[1] if told else isinstance(error, ModuleNotFoundError) and (error.name or "").split(".")[0]:
        return ModelError(f"This model needs a package that is not installed. Run `pip install {packages}`.")
    return ModelError(f"This model's code cannot be imported ({' '.join(str(error).split())[:300]}).")


def is_dense_minicpm(config: Json) -> bool:
    return config.get("model_type") == "minicpm" and not config.get("num_experts")


def _read_json(file: Path) -> Json:
    damaged = f"The model's {file.name} is damaged. Download the model again."
    try:
        content = json.loads(file.read_bytes())
    except ValueError as error:
        raise ModelError(damaged) from error
    if not isinstance(content, dict):
        raise ModelError(damaged)
    return content


def _check_quantization(config: Json) -> None:
    stored = stored_quantization(config)
    method = stored.get("quant_method")
    if method is None and (stored or config.get("quantization")):
        raise ModelError(f"This model is quantized for MLX, which cannot be read here; {_USE_THE_ORIGINAL}.")
    # transformers knows the layout of MXFP4 only for gpt-oss's experts.
    if method in (None, "bitsandbytes", *UNPACKED) and (method != "mxfp4" or config.get("model_type") == "gpt_oss"):
        return
    if method == "fbgemm_fp8":
        _check_fbgemm()
        return
    if method not in _READERS:
        raise ModelError(f"This model is quantized with {method}, which cannot be read here; {_USE_THE_ORIGINAL}.")
    name, module, package = _READERS[method]
    if find_spec(module) is None:
        raise ModelError(f"This model is quantized with {name}. Run `pip install {package}`, or {_USE_THE_ORIGINAL}.")


def _check_fbgemm() -> None:
    import torch

    if not find_spec("fbgemm_gpu") or not any(torch.cuda.get_device_capability(n)[0] >= 9 for n in gpu_names("cuda")):
        raise ModelError(
            "This model is in FBGEMM's FP8, which runs only on an H100 or a later card with fbgemm-gpu installed; "
            f"{_USE_THE_ORIGINAL}."
        )


def _check_architecture(config: Json, trust_remote_code: bool) -> None:
    import transformers

    from hub.models import compat

    family = config.get("model_type") or "unnamed"
    classes = compat.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES | compat.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    own_code = config.get("auto_map") or {}
    saved_as = (config.get("architectures") or [classes.get(family, "")])[0]
    for reason, families in _CANNOT_RUN.items():
        if family in families:
            raise ModelError(f"This model ({family}) {reason}. Choose another model.")
    if family in classes or is_dense_minicpm(config):
        generates = saved_as == classes.get(family) or saved_as.endswith(_GENERATIVE) or not saved_as
        encoder = family in (*compat.MODEL_FOR_MASKED_LM_MAPPING_NAMES, "bert-generation")
        if generates and (config.get("is_decoder") or not encoder) and not config.get("is_encoder_decoder"):
            return
    elif any(name in own_code for name in REMOTE_CLASSES):
        if trust_remote_code:
            return
        raise ModelError(
            f"This model ({family}) runs only on Python code from its repository. "
            "Read that code and start lenshub with --trust-remote-code, or choose another model."
        )
    elif family not in transformers.CONFIG_MAPPING:
        raise ModelError(
            f"transformers {transformers.__version__} does not support this model's architecture ({family}). "
            "Choose another model, or serve this one elsewhere and use --engine URL."
        )
    raise ModelError(f"This is not a chat model ({saved_as or family}). Choose one that continues text.")
