import os
import subprocess

import gguf
import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

from hub.core.errors import ModelError
from hub.core.options import LoadOptions
from hub.models.fit import FreeMemory, estimate, require_fit
from hub.models.loading import load_model
from tests.gguf_files import engine_program, text_gguf
from tests.gguf_samples import HEAD_DIM, HEADS, HIDDEN, random_model, write_gguf
from tests.real_models import TEXT_COMMIT, TEXT_REPO

OPTIONS = LoadOptions(dtype="float32", device="cpu", fused=False)
TEXT = "A short text, long enough for positions to matter."
SCALES = {"embedding_scale": 3.0, "residual_scale": 0.5, "logit_scale": 4.0}


def logits_of(path):
    loaded = load_model(path, OPTIONS)
    with torch.no_grad():
        return loaded.model(loaded.tokenizer(TEXT, return_tensors="pt").input_ids).logits[0, -1]


def frequencies(**rope):
    config = LlamaConfig(hidden_size=HIDDEN, num_attention_heads=HEADS, rope_parameters={"rope_theta": 5e4, **rope})
    config.max_position_embeddings = 131_072
    return LlamaRotaryEmbedding(config).inv_freq


def llama31_frequencies():
    bands = {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 1024 * 8}
    return frequencies(rope_type="llama3", factor=32.0, **bands)


@pytest.mark.slow
def test_the_f16_file_answers_as_the_original_does():
    loaded = load_model(text_gguf(), OPTIONS)
    chat = [{"role": "user", "content": "What is  the capital of France?"}]
    prompt = loaded.tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt").input_ids
    tokenizer = AutoTokenizer.from_pretrained(TEXT_REPO, revision=TEXT_COMMIT)
    assert prompt[0].tolist() == tokenizer.apply_chat_template(chat, add_generation_prompt=True).input_ids

    original = AutoModelForCausalLM.from_pretrained(TEXT_REPO, revision=TEXT_COMMIT, dtype=torch.float32)
    settings = {"max_new_tokens": 8, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    ours, theirs = loaded.model.generate(prompt, **settings), original.generate(prompt, **settings)
    assert "Paris" in loaded.tokenizer.decode(ours.sequences[0])
    torch.testing.assert_close(ours.logits, theirs.logits, atol=1e-3, rtol=0)
    assert tokenizer.eos_token_id in loaded.model.generation_config.eos_token_id


def test_shards_are_one_model_whichever_is_named(tmp_path):
    whole = write_gguf(tmp_path / "whole.gguf", *random_model("qwen2"))
    write_gguf(tmp_path / "part.gguf", *random_model("qwen2"), split_max_tensors=10)
    assert torch.equal(logits_of(tmp_path / "part-00002-of-00003.gguf"), logits_of(whole))

    (tmp_path / "part-00003-of-00003.gguf").unlink()
    with pytest.raises(ModelError, match=r"part-00003-of-00003\.gguf is missing"):
        estimate(tmp_path / "part-00001-of-00003.gguf", OPTIONS)


def test_quantized_weights_are_dequantized_and_sized_so(tmp_path):
    metadata, tensors = random_model("llama")
    q4 = gguf.GGMLQuantizationType.Q4_0
    packed = {name: (gguf.quantize(values, q4), q4) for name, values in tensors.items() if values.ndim == 2}
    rounded = {name: gguf.dequantize(*stored) for name, stored in packed.items()}
    file = write_gguf(tmp_path / "q4.gguf", metadata, tensors | packed)
    assert torch.equal(logits_of(file), logits_of(write_gguf(tmp_path / "f32.gguf", metadata, tensors | rounded)))
    needs = estimate(file, OPTIONS)
    assert needs.loaded_bytes["none"] >= sum(values.nbytes for values in tensors.values())
    with pytest.raises(ModelError, match=r"dequantized.*--engine llama\.cpp"):
        require_fit("q4.gguf", needs, "none", FreeMemory(cpu=2 * file.stat().st_size))


def test_llama_31s_frequencies_are_recognized(tmp_path):
    metadata, tensors = random_model("llama", context_length=131_072)
    tensors["rope_freqs.weight"] = (frequencies() / llama31_frequencies()).numpy()
    model = load_model(write_gguf(tmp_path / "m.gguf", metadata, tensors), OPTIONS).model
    torch.testing.assert_close(model.model.rotary_emb.inv_freq, llama31_frequencies(), atol=0, rtol=1e-5)


@pytest.mark.parametrize(
    ("architecture", "keys", "tensors", "cause"),
    [
        ("mamba", {}, {}, "architecture 'mamba'"),
        ("clip", {}, {}, "vision projector"),
        ("llama", {"expert_count": 8}, {}, "experts"),
        ("llama", {"rope.scaling.type": "yarn"}, {}, "yarn"),
        ("llama", {"rope.dimension_count": 8}, {}, "part of each attention head"),
        ("llama", {}, {"rope_freqs.weight": np.full(HEAD_DIM // 2, 2, np.float32)}, "rope_freqs"),
        ("minicpm", {}, {"rope_factors_long.weight": np.ones(HEAD_DIM // 2, np.float32)}, "rope_factors_long"),
        ("llama", {}, {"blk.0.attn_q_norm.weight": np.ones(HEAD_DIM, np.float32)}, "q_norm"),
    ],
)
def test_what_would_run_wrongly_is_pointed_to_llama_cpp(tmp_path, architecture, keys, tensors, cause):
    metadata, usual = random_model(architecture, **keys)
    with pytest.raises(ModelError, match=rf"{cause}.*--engine llama\.cpp"):
        estimate(write_gguf(tmp_path / "m.gguf", metadata, usual | tensors), OPTIONS)


def test_a_file_cut_off_in_its_weights_is_refused_before_loading(tmp_path):
    file = write_gguf(tmp_path / "m.gguf", *random_model("llama"))
    os.truncate(file, file.stat().st_size - 100)
    with pytest.raises(ModelError, match=r"m\.gguf is cut off"):
        estimate(file, OPTIONS)


def test_a_file_without_a_template_gets_its_familys_and_says_so(tmp_path):
    file = write_gguf(tmp_path / "m.gguf", *random_model("minicpm"))
    (tmp_path / "mmproj-F16.gguf").touch()
    loaded = load_model(file, OPTIONS)
    assert loaded.tokenizer.apply_chat_template([{"role": "user", "content": "Hi"}], tokenize=False) == "<用户>Hi<AI>"
    assert "no chat template" in loaded.notices[0]
    assert "--engine llama.cpp" in loaded.notices[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "keys"),
    [
        ("llama", {}),
        ("llama", {"rope.scaling.type": "linear", "rope.scaling.factor": 4.0}),
        ("qwen2", {}),
        ("qwen3", {}),
        ("qwen35", {}),
        ("minicpm", SCALES),
        ("granite", SCALES | {"attention.scale": 0.4}),
        ("ernie4_5", {}),
    ],
)
def test_logits_equal_llama_cpps_on_the_same_file(tmp_path, architecture, keys):
    file = write_gguf(tmp_path / "m.gguf", *random_model(architecture, **keys))
    exact = ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32", "--threads", "1"]
    saving = ["--save-logits", "--logits-output-dir", tmp_path]
    subprocess.run([engine_program("llama-debug"), "-m", file, "-p", TEXT, *exact, *saving], check=True)
    theirs = torch.from_numpy(np.fromfile(tmp_path / "llamacpp-m.bin", np.float32))
    torch.testing.assert_close(logits_of(file), theirs, atol=2e-3, rtol=0)
