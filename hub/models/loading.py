"""Loads a checkpoint onto this machine."""

import logging
import os
from pathlib import Path

import torch
import transformers as tf

from hub.models.checkpoint import read_checkpoint
from hub.models.loaded import LoadedModel
from hub.options import LoadOptions


def load_model(path: Path, options: LoadOptions) -> LoadedModel:
    """Load the checkpoint in the folder `path`. All torch work happens on the calling thread."""
    os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"
    logging.getLogger("bitsandbytes").setLevel(logging.ERROR)
    checkpoint = read_checkpoint(path, options.trust_remote_code)
    dtype = torch.float32 if options.dtype == "auto" else getattr(torch, options.dtype)
    settings = {}
    if options.quant != "none":
        skeleton = checkpoint.skeleton(dtype)
        decoder = set(skeleton.get_decoder().modules())
        settings["quantization_config"] = tf.BitsAndBytesConfig(
            load_in_8bit=options.quant == "8bit",
            load_in_4bit=options.quant == "4bit",
            bnb_4bit_quant_type="nf4",
            bnb_4bit_compute_dtype=dtype,
            llm_int8_skip_modules=[
                name
                for name, layer in skeleton.named_modules()
                if isinstance(layer, torch.nn.Linear)
                and (layer not in decoder or layer.in_features % 64 or layer.out_features % 32)
            ],
        )
    model = checkpoint.auto_class.from_pretrained(
        path, config=checkpoint.config, dtype=dtype, device_map={"": "cpu"}, **settings
    )
    processor = tf.AutoProcessor.from_pretrained(path) if checkpoint.vision else None
    tokenizer = processor.tokenizer if processor else tf.AutoTokenizer.from_pretrained(path, config=checkpoint.config)
    return LoadedModel(
        model=model.requires_grad_(False),
        tokenizer=tokenizer,
        processor=processor,
        chat_template=(processor or tokenizer).chat_template,
        precision=str(dtype).removeprefix("torch.") if options.quant == "none" else options.quant,
        placement={"cpu": model.get_memory_footprint()},
        device=model.device,
    )
