"""Loads a checkpoint onto this machine."""

import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
import transformers as tf
from platformdirs import user_cache_path
from safetensors import SafetensorError

from hub.core.errors import ModelError, OutOfMemory
from hub.core.options import LoadOptions
from hub.core.units import format_bytes
from hub.hf.selection import ADAPTER_CONFIG
from hub.models.anatomy import towers
from hub.models.checkpoint import Checkpoint, read_checkpoint
from hub.models.devices import is_out_of_memory, weight_dtype
from hub.models.fit import PRECISION_NAMES
from hub.models.loaded import LoadedModel
from hub.models.machine import trim_heap
from hub.models.needs import Needs
from hub.models.placement import DeviceMap, bytes_by_device, main_device, plan_devices, weight_budgets
from hub.models.quantization import bitsandbytes_config, skipped_modules
from hub.models.sizing import Packed, measure, packed_layers
from hub.models.support import missing_package
from hub.models.tokenizers import restore_published
from hub.models.unmapped import unmapped_source

BESIDE_AN_ADAPTER = (
    "This model has both whole weights and an adapter, so the adapter is taken to be merged in, and is not applied. "
    "If it is not, name a folder that holds the adapter alone."
)


def load_model(path: Path, options: LoadOptions) -> LoadedModel:
    """Load a checkpoint's folder or a GGUF file. All torch work happens on the calling thread."""
    checkpoint = read_checkpoint(path, options)
    skeleton, dtype = checkpoint.skeleton(), weight_dtype(options)
    needs = measure(checkpoint, skeleton, options)
    packed = packed_layers(checkpoint, skeleton, options.quant)
    weights_bytes = needs.loaded_bytes[options.quant]
    device_map = plan_devices(skeleton, weights_bytes, packed, dtype, weight_budgets(options, needs.cache_bytes))
    if "disk" in device_map.values() and (packed.layers or needs.fixed_precision):
        raise OutOfMemory(
            f"This model's weights take {format_bytes(weights_bytes)}, and quantized ones cannot run from disk. "
            "Allow it more memory, or choose a smaller or unquantized model."
        )
    with explained():
        tokenizer, processor = load_readers(checkpoint, options)
        settings = _format_settings(checkpoint, skeleton, options, device_map)
        model, lacking = _load_weights(checkpoint, dtype, device_map, settings)
    trim_heap()
    placement = bytes_by_device(model, device_map)
    of_file = checkpoint.gguf.notices if checkpoint.gguf else []
    if (checkpoint.folder / ADAPTER_CONFIG).is_file() and not checkpoint.gguf:
        of_file = [BESIDE_AN_ADAPTER]
    return LoadedModel(
        model=model,
        tokenizer=tokenizer,
        processor=None if options.text_only else processor,
        chat_template=template_of(tokenizer, processor),
        precision=f"{packed.bits}-bit" if packed.layers else str(dtype).removeprefix("torch."),
        placement=placement,
        device=main_device(device_map),
        notices=(*lacking, *of_file, *_precision_notices(needs, packed, options), *_offload_notices(placement)),
        family=checkpoint.family,
    )


def load_readers(
    checkpoint: Checkpoint, options: LoadOptions
) -> tuple[tf.PreTrainedTokenizerBase, tf.ProcessorMixin | None]:
    if checkpoint.gguf:
        return checkpoint.gguf.tokenizer(), None
    trust = {"trust_remote_code": options.trust_remote_code}
    if checkpoint.vision:
        processor = tf.AutoProcessor.from_pretrained(checkpoint.folder, **trust)
        if not isinstance(processor, tf.ProcessorMixin):
            raise ModelError("This vision model comes without its processor's files. Choose another copy of it.")
        tokenizer = processor.tokenizer
    else:
        processor = None
        tokenizer = tf.AutoTokenizer.from_pretrained(checkpoint.folder, config=checkpoint.config, **trust)
    # Without its files, transformers builds a tokenizer that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
        raise ModelError("This model comes without its tokenizer's files. Choose another copy of it.")
    restore_published(tokenizer, checkpoint.folder)
    return tokenizer, processor


def template_of(tokenizer: tf.PreTrainedTokenizerBase, processor: tf.ProcessorMixin | None) -> str | None:
    template = getattr(processor, "chat_template", None) or tokenizer.chat_template
    return template.get("default") if isinstance(template, dict) else template or None


def _format_settings(
    checkpoint: Checkpoint, skeleton: tf.PreTrainedModel, options: LoadOptions, device_map: DeviceMap
) -> dict[str, Any]:
    if checkpoint.gguf:
        return checkpoint.gguf.source
    if options.quant == "none" or checkpoint.quantization:
        return {}
    offloads = len(device_map) > 1 and "cpu" in device_map.values()
    config = bitsandbytes_config(skipped_modules(skeleton), options.quant, weight_dtype(options), offloads=offloads)
    return {"quantization_config": config, **unmapped_source(checkpoint.folder, checkpoint.config)}


def _load_weights(
    checkpoint: Checkpoint, dtype: torch.dtype, device_map: DeviceMap, settings: dict[str, Any]
) -> tuple[tf.PreTrainedModel, list[str]]:
    """The model, and a notice if its towers lack weights. transformers would fill any gap with random numbers."""
    spill = _offload_folder() if "disk" in device_map.values() else None
    model, report = checkpoint.model_class.from_pretrained(
        config=checkpoint.config,
        dtype=dtype,
        device_map=device_map,
        offload_folder=spill and spill.name,
        trust_remote_code=False,  # By now it could only allow a custom `generate`, which we never call.
        output_loading_info=True,
        adapter_kwargs={"subfolder": "no-adapter"},  # An adapter beside whole weights would be added a second time.
        **{"pretrained_model_name_or_path": checkpoint.folder, **settings},
    )
    if spill:
        weakref.finalize(model, spill.cleanup)
    missing = sorted(report["missing_keys"])
    if vital := [name for name in missing if not name.startswith(tuple(towers(model)))]:
        raise ModelError(f"This checkpoint lacks {len(vital)} of its weights, such as {vital[0]}. Choose another copy.")
    model.generation_config.use_cache = True
    notices = [
        f"The checkpoint lacks {name} and more of its vision tower; pictures may be misread." for name in missing
    ]
    return model.requires_grad_(False), notices[:1]


def _offload_folder() -> tempfile.TemporaryDirectory[str]:
    """For weights that change as they load; the others are read in place. The system's own may be held in RAM."""
    return tempfile.TemporaryDirectory(prefix="offload-", dir=user_cache_path("lenshub", ensure_exists=True))


def _precision_notices(needs: Needs, packed: Packed, options: LoadOptions) -> Iterator[str]:
    asked = PRECISION_NAMES[options.quant]
    if options.quant == "none":
        return
    if needs.fixed_precision:
        if asked != f"{packed.bits}-bit":
            yield f"This model is a GGUF file or already quantized, so it was loaded as it is and not in {asked}."
    elif packed.weights < needs.parameters / 4:
        share = packed.weights / needs.parameters
        yield (
            f"Only {share:.0%} of this model loads in {asked}. Embeddings and vision towers are never quantized, "
            "and experts only by the CPU kernels, once they are loaded."
        )


def _offload_notices(placement: dict[str, int]) -> Iterator[str]:
    if "disk" in placement:
        yield f"{format_bytes(placement['disk'])} of the weights are read from disk for every token, which is slow."
    elif "cpu" in placement and len(placement) > 1:
        yield f"{format_bytes(placement['cpu'])} of the weights did not fit on the GPU, which makes answers slower."


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (SafetensorError, UnpicklingError, EOFError) as error:
        raise ModelError("A file of this model's weights is damaged or cut off. Download it again.") from error
    except ImportError as error:
        raise missing_package(error) from error
    except (OSError, ValueError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise OutOfMemory("Memory ran out while the model loaded. Try --quant 4bit, or --max-memory.") from error
        cause = " ".join(str(error).split())[:300]
        raise ModelError(f"transformers cannot load this model: {cause}") from error
