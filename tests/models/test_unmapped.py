"""A model that is quantized as it loads reads its weights, and maps only its token table."""

import gc
import shutil

import psutil
import pytest
import torch
import transformers as tf

from hub.core.options import LoadOptions
from hub.models.loading import load_model
from tests.tiny import checkpoint

PROMPT = torch.arange(10, 40)[None]


def load(folder):
    return load_model(folder, LoadOptions(device="cpu", dtype="bfloat16", quant="4bit")).model


@pytest.mark.skipif(not psutil.LINUX, reason="it reads Linux's account of mapped files")
def test_the_quantized_weights_do_not_stay_resident_in_their_file(tmp_path):
    config = tf.AutoConfig.from_pretrained(checkpoint("llama3"), intermediate_size=32768)
    folder = shutil.copytree(checkpoint("llama3"), tmp_path / "wide")
    tf.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    model = load(folder)
    gc.collect()
    resident = sum(area.rss for area in psutil.Process().memory_maps() if area.path.startswith(str(folder)))
    assert resident < (folder / "model.safetensors").stat().st_size / 4
    assert model(input_ids=PROMPT).logits.isfinite().all()


def test_shards_give_the_whole_files_model_and_its_sampling(tmp_path):
    folder = shutil.copytree(checkpoint("llama3"), tmp_path / "sharded")
    (folder / "model.safetensors").unlink()
    tf.AutoModelForCausalLM.from_pretrained(checkpoint("llama3")).save_pretrained(folder, max_shard_size="100KB")
    tf.GenerationConfig(do_sample=True, temperature=0.25).save_pretrained(folder)
    assert len(list(folder.glob("*.safetensors"))) > 1
    sharded = load(folder)
    assert torch.equal(sharded(input_ids=PROMPT).logits, load(checkpoint("llama3"))(input_ids=PROMPT).logits)
    assert sharded.generation_config.temperature == 0.25
