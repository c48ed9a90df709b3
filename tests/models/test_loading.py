import json
import logging
import math
import shutil
import threading
import weakref

import pytest
import torch
import transformers as tf
from PIL import Image
from safetensors.torch import load_file, save_file

from hub.core.errors import InvalidRequest, ModelError, OutOfMemory
from hub.core.options import LoadOptions
from hub.models.anatomy import towers
from hub.models.devices import release_memory
from hub.models.fit import estimate
from hub.models.loading import load_model
from hub.models.machine import native_bf16
from tests.tiny import TEXT_FAMILIES, VISION_FAMILIES, checkpoint

PROMPT = torch.arange(10, 40)[None]


def load(folder, **options):
    return load_model(folder, LoadOptions(**{"device": "cpu", "dtype": "float32"} | options))


def logits(loaded):
    with torch.inference_mode():
        return loaded.model(input_ids=PROMPT).logits


def quantized_layers(model):
    return [name for name, module in model.named_modules() if type(module).__module__.startswith("bitsandbytes")]


@pytest.fixture
def copy_of(tmp_path):
    return lambda family: shutil.copytree(checkpoint(family), tmp_path / family)


@pytest.mark.parametrize("family", VISION_FAMILIES + TEXT_FAMILIES)
@pytest.mark.parametrize("quant", ["none", "8bit", "4bit"])
def test_the_estimate_is_the_footprint_and_only_the_decoder_is_quantized(family, quant):
    loaded = load(checkpoint(family), quant=quant, dtype="bfloat16")
    footprint = loaded.model.get_memory_footprint()
    assert estimate(checkpoint(family), LoadOptions()).weights_bytes[quant] == pytest.approx(footprint, rel=0.01)
    assert loaded.placement == {"cpu": footprint}
    assert (loaded.processor is not None) == (family in VISION_FAMILIES)
    assert loaded.precision == {"none": "bfloat16", "8bit": "8-bit", "4bit": "4-bit"}[quant]
    layers = quantized_layers(loaded.model)
    assert bool(layers) == (quant != "none")
    assert len(layers) == len(quantized_layers(loaded.model.get_decoder()))


@pytest.mark.parametrize("family", VISION_FAMILIES)
def test_text_only_holds_the_language_model_alone_and_computes_the_same(family):
    whole, alone = load(checkpoint(family)), load(checkpoint(family), text_only=True)
    language = {*alone.model.get_decoder().parameters(), *alone.model.get_output_embeddings().parameters()}
    assert set(alone.model.parameters()) == language
    assert (alone.processor, alone.chat_template, alone.notices) == (None, whole.chat_template, ())
    assert torch.equal(logits(alone), logits(whole))
    needs = estimate(checkpoint(family), LoadOptions(text_only=True))
    assert (needs.vision, needs.parameters) == (False, alone.model.num_parameters())


def test_minicpm_computes_its_three_scalings_without_remote_code():
    folder = checkpoint("minicpm")
    published = json.loads((folder / "config.json").read_text())
    llama = tf.LlamaForCausalLM.from_pretrained(
        folder, config=tf.LlamaConfig.from_pretrained(folder, tie_word_embeddings=True), dtype=torch.float32
    )
    with torch.no_grad():
        for layer in llama.model.layers:
            for last in (layer.self_attn.o_proj, layer.mlp.down_proj):
                last.weight *= published["scale_depth"] / math.sqrt(published["num_hidden_layers"])
        expected = llama(inputs_embeds=llama.model.embed_tokens(PROMPT) * published["scale_emb"]).logits
    expected /= published["hidden_size"] / published["dim_model_base"]
    torch.testing.assert_close(logits(load(folder)), expected, atol=1e-4, rtol=1e-4)


def test_a_checkpoint_published_with_the_cache_off_gets_one():
    assert json.loads((checkpoint("paddleocr_vl") / "config.json").read_text())["text_config"]["use_cache"] is False
    assert load(checkpoint("paddleocr_vl")).model(input_ids=PROMPT).cache.get_seq_length() == PROMPT.shape[1]


def test_the_dtype_comes_from_the_hardware():
    assert load(checkpoint("llama2"), dtype="auto").model.dtype == torch.bfloat16
    unfused = load(checkpoint("llama2"), dtype="auto", fused=False)
    assert unfused.model.dtype == (torch.bfloat16 if native_bf16() else torch.float32)


@pytest.mark.parametrize("quant", ["8bit", "4bit"])
def test_a_bitsandbytes_checkpoint_loads_as_it_is(quant, copy_of):
    folder = copy_of("qwen3_vl")
    first = load(checkpoint("qwen3_vl"), quant=quant, dtype="bfloat16")
    first.model.save_pretrained(folder)
    again = load(folder, quant="8bit" if quant == "4bit" else "4bit", dtype="bfloat16")
    assert again.precision == first.precision
    assert "loaded as it is" in again.notices[0]
    assert torch.equal(logits(again), logits(first))
    footprint = again.model.get_memory_footprint()
    assert estimate(folder, LoadOptions()).weights_bytes["none"] == pytest.approx(footprint, rel=0.01)


def test_gpt2s_transposed_layers_count_as_quantized(copy_of):
    folder = copy_of("qwen2")
    config = tf.GPT2Config(vocab_size=300, n_embd=64, n_layer=2, n_head=2, n_positions=64)
    tf.GPT2LMHeadModel(config).save_pretrained(folder)
    loaded = load(folder, quant="4bit", dtype="bfloat16")
    assert (loaded.precision, loaded.notices) == ("4-bit", ())
    assert estimate(folder, LoadOptions()).weights_bytes["4bit"] == loaded.model.get_memory_footprint()


def test_8_bit_layers_log_nothing_token_after_token(caplog):
    loaded = load(checkpoint("llama2"), quant="8bit")
    logits(loaded)  # bitsandbytes warns of its cast once in a process.
    caplog.clear()
    with caplog.at_level(logging.WARNING):
        logits(loaded)
    assert caplog.records == []


def test_loading_starts_no_thread():
    folder, started = checkpoint("llama2"), set()
    threading.setprofile(lambda *_: started.add(threading.current_thread().name))
    try:
        load(folder, dtype="bfloat16")
    finally:
        threading.setprofile(None)
    assert started == set()


@pytest.mark.parametrize("family", ["llama3", "ernie4_5_moe"])
def test_weights_past_max_memory_run_from_disk(family, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    whole = load(checkpoint(family))
    limit = whole.placement["cpu"] * 3 // 4
    spilled = load(checkpoint(family), max_memory={"cpu": limit})
    assert 0 < spilled.placement["cpu"] <= limit < sum(spilled.placement.values())
    assert "read from disk" in spilled.notices[0]
    assert spilled.device == torch.device("cpu")
    torch.testing.assert_close(logits(spilled), logits(whole))
    model = weakref.ref(spilled.model)
    del spilled
    release_memory()
    assert model() is None
    assert not list(tmp_path.rglob("offload-*"))


@pytest.mark.parametrize("family", VISION_FAMILIES)
def test_towers_stay_in_memory_and_read_a_picture_for_a_decoder_on_disk(family, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    whole = load(checkpoint(family))
    tower_bytes = sum(weight.nbytes for tower in towers(whole.model).values() for weight in tower.parameters())
    spilled = load(checkpoint(family), max_memory={"cpu": tower_bytes})
    assert spilled.placement["cpu"] == pytest.approx(tower_bytes, rel=0.01)
    question = [{"role": "user", "content": [{"type": "image", "image": Image.new("RGB", (90, 60), "teal")}]}]
    inputs = whole.processor.apply_chat_template(question, tokenize=True, return_dict=True, return_tensors="pt")
    with torch.inference_mode():
        torch.testing.assert_close(spilled.model(**inputs).logits, whole.model(**inputs).logits)
    with pytest.raises(OutOfMemory, match="--text-only"):
        load(checkpoint(family), max_memory={"cpu": tower_bytes - 1})


def test_quantized_weights_past_max_memory_are_refused():
    with pytest.raises(OutOfMemory, match="cannot run from disk"):
        load(checkpoint("llama2"), quant="4bit", max_memory={"cpu": 50_000})


@pytest.mark.parametrize("options", [{"device": "cuda:99"}, {"device": "toaster"}, {"max_memory": {"99": 10**9}}])
def test_a_device_that_is_not_there_is_refused(options):
    with pytest.raises(InvalidRequest, match=r"99|toaster"):
        load(checkpoint("llama2"), **options)


def test_cut_off_weights_are_named(copy_of):
    weights = copy_of("llama2") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1000])
    with pytest.raises(ModelError, match="damaged or cut off"):
        load(weights.parent)


def test_missing_weights_are_never_filled_with_random_ones(copy_of):
    file = copy_of("llama2") / "model.safetensors"
    weights = {name: weight.clone() for name, weight in load_file(file).items() if name != "model.norm.weight"}
    save_file(weights, file)
    with pytest.raises(ModelError, match=r"lacks 1 of its weights, such as model\.norm\.weight"):
        load(file.parent)


@pytest.mark.parametrize("family", ["llama2", "qwen2", "llava"])
def test_a_missing_tokenizer_is_named(family, copy_of):
    folder = copy_of(family)
    for file in folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(ModelError, match="tokenizer"):
        load(folder)


def test_a_base_model_has_no_template():
    assert load(checkpoint("llama2", "")).chat_template is None


def test_remote_code_runs_only_when_trusted(copy_of, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder = copy_of("llama2")
    (folder / "own.py").write_text(
        "from transformers import LlamaConfig, LlamaForCausalLM\n"
        "class OwnConfig(LlamaConfig):\n    model_type = 'own'\n"
        "class OwnModel(LlamaForCausalLM):\n    config_class = OwnConfig\n"
    )
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    with pytest.raises(ModelError, match="--trust-remote-code"):
        load(folder)
    assert not (tmp_path / "modules").exists()
    trusted = load(folder, trust_remote_code=True)
    assert type(trusted.model).__name__ == "OwnModel"
    assert torch.equal(logits(trusted), logits(load(checkpoint("llama2"))))
